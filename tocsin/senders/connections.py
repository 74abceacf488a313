"""Bounds the connections that senders hold, so that receivers that hang starve nobody.

Whether a request may begin depends on its rank and on how many connections are in use, in all
and by its organization. A lower rank has lower limits, which leaves room for the higher ones.
"""

from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import trio

from tocsin.senders.notices import NotDelivered

MOST_CONNECTIONS = 60
# By rank: how many may be in use in all, and by the request's own organization.
_FIRST = (MOST_CONNECTIONS, 40)  # a target's only request
_FURTHER = (40, 24)  # one beside others to the same target
_RETRY = (24, 12)  # to a target whose last request failed
_PATIENCE_SECONDS = 2


@dataclass(eq=False)
class _Request:
    share: "Share"
    cut: trio.CancelScope | None  # None if it cannot be cut short
    admitted: trio.Event = field(default_factory=trio.Event)
    began: float = 0


class Connections:
    def __init__(self) -> None:
        self._waiting: dict[_Request, None] = {}
        self._open: dict[_Request, None] = {}  # oldest first
        self._by_organization: Counter[str] = Counter()

    async def acquire(self, request: _Request) -> None:
        self._waiting[request] = None
        self._admit(request)
        try:
            while not request.admitted.is_set():
                with trio.move_on_after(_PATIENCE_SECONDS) as patience:
                    await request.admitted.wait()
                if patience.cancelled_caught and request.share.rank is _FIRST:
                    self._cut_one_short(request.share.organization)
        except BaseException:
            self.release(request)
            raise

    def release(self, request: _Request) -> None:
        self._waiting.pop(request, None)
        if request in self._open:
            del self._open[request]
            request.share.in_use -= 1
            self._by_organization[request.share.organization] -= 1
            # Stable, so the longest wait decides between organizations that hold equally many.
            for each in sorted(self._waiting, key=self._held_by_its_organization):
                self._admit(each)

    def _held_by_its_organization(self, request: _Request) -> int:
        return self._by_organization[request.share.organization]

    def _admit(self, request: _Request) -> None:
        in_all, by_organization = request.share.rank
        if len(self._open) < in_all and self._held_by_its_organization(request) < by_organization:
            del self._waiting[request]
            self._open[request], request.began = None, trio.current_time()
            request.share.in_use += 1
            self._by_organization[request.share.organization] += 1
            request.admitted.set()

    def _cut_one_short(self, organization: str) -> None:
        """End the oldest slow first attempt. A retry is spared, or it might never succeed."""
        at_its_limit = self._by_organization[organization] >= _FIRST[1]
        overdue = trio.current_time() - _PATIENCE_SECONDS
        for each in self._open:
            in_the_way = not at_its_limit or each.share.organization == organization
            slow = each.began <= overdue and not each.share.failing
            if in_the_way and slow and each.cut and not each.cut.cancel_called:
                each.cut.cancel()
                return


class Share:
    """One sender's use of the connections. It is also a limiter for `trio.to_thread`."""

    def __init__(self, connections: Connections, organization: str) -> None:
        self.organization, self.in_use, self.failing = organization, 0, False
        self._connections = connections
        self._thread = trio.Semaphore(1)
        self._threads_request: _Request | None = None

    @property
    def rank(self) -> tuple[int, int]:
        if self.failing:
            return _RETRY
        return _FURTHER if self.in_use else _FIRST

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[None]:
        cut = trio.CancelScope()
        request = _Request(self, cut)
        await self._connections.acquire(request)
        try:
            with self.noting_failure():
                with cut:
                    yield
                if cut.cancelled_caught:
                    raise NotDelivered("it was slow to answer while other targets waited")
        finally:
            self._connections.release(request)

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except NotDelivered:
            self.failing = True
            raise
        self.failing = False

    async def acquire_on_behalf_of(self, _: Hashable) -> None:
        """Held until the thread ends, even if abandoned: a hung service ties up only one thread."""
        await self._thread.acquire()
        self._threads_request = _Request(self, None)
        try:
            await self._connections.acquire(self._threads_request)
        except BaseException:
            self._thread.release()
            raise

    def release_on_behalf_of(self, _: Hashable) -> None:
        assert self._threads_request is not None
        self._connections.release(self._threads_request)
        self._thread.release()
