"""Keeps a channel open to whoever leads, which may be this member itself."""

import logging
import math
import os
from collections.abc import Awaitable, Callable

import trio

from tocsin.http.cluster.channel import BROKEN, PULSE_SECONDS, Channel, connect, greet
from tocsin.http.cluster.leader import Leader
from tocsin.persistence.cluster.standing import Standing

log = logging.getLogger(__name__)

_DIAL_SECONDS = 4
_REDIAL_SECONDS = 0.05
_LAST_ANSWERS_SECONDS = 0.02  # they may lie unread when the news of the next leader comes

Use = Callable[[Channel], Awaitable[None]]


class Uplink:
    def __init__(self, standing: Standing, leader: Leader) -> None:
        self._standing, self._leader = standing, leader
        self.channel: Channel | None = None  # while it takes calls; `use` sets it
        self.reached_at = -math.inf  # when a leader was last within reach
        self._started = trio.current_time()
        self._complaint = ""

    @property
    def reaches_leader(self) -> bool:
        if self._standing.leader is None:
            return self._standing.leading
        return self.channel is not None and self.channel.heard

    def seconds_without_leader(self) -> float:
        return trio.current_time() - max(self.reached_at, self._started)

    async def keep(self, use: Use, awaits_answers: Callable[[], bool]) -> None:
        """Run `use` on one channel after another. It is cancelled when the leader changes."""
        while True:
            while not (self._leader.serves or self._standing.leader):
                with trio.move_on_after(PULSE_SECONDS):
                    await self._standing.changed()
            await self._work_with(self._standing.leader, use, awaits_answers)

    async def _work_with(
        self, url: str | None, use: Use, awaits_answers: Callable[[], bool]
    ) -> None:
        """Until there is another leader, or a moment after the channel has ended."""
        standing, term = self._standing, self._standing.term
        async with trio.open_nursery() as nursery:

            async def use_a_channel() -> None:
                await (self._call(url, use) if url else self._call_self(use))
                await trio.sleep(_REDIAL_SECONDS)
                nursery.cancel_scope.cancel()

            nursery.start_soon(use_a_channel)
            # A leader that is only not heard keeps its channel: it may be waiting for the broker.
            while standing.term == term and standing.leader in (url, None):
                await standing.changed()
            self.channel = None
            grace = _LAST_ANSWERS_SECONDS if awaits_answers() else 0
            nursery.cancel_scope.deadline = trio.current_time() + grace

    async def _call(self, url: str, use: Use) -> None:
        stream = None
        try:
            with trio.fail_after(_DIAL_SECONDS):
                stream = await connect(url)
                channel = await greet(stream, url, self._standing.member_key)
        except (*BROKEN, trio.TooSlowError) as error:
            self._complain(url, error)
        else:
            self._complaint = ""
            await use(channel)
        finally:
            if stream:
                await trio.aclose_forcefully(stream)

    def _complain(self, url: str, error: Exception) -> None:
        """Warn once, and only of a lasting failure: a leader that has died is soon replaced."""
        lasting = self.seconds_without_leader() > _DIAL_SECONDS
        if lasting and self._complaint != url and self._standing.leader == url:
            self._complaint = url
            cause = str(error.__cause__ or error) or "it does not answer"
            log.warning("cannot reach the leader at %s (%s); check its --advertise", url, cause)

    async def _call_self(self, use: Use) -> None:
        ours, theirs = map(trio.SocketStream, trio.socket.socketpair())
        secret = os.urandom(32)
        async with trio.open_nursery() as nursery, ours:

            async def serve() -> None:
                async with theirs:
                    await self._leader.serve(Channel(theirs, secret, calling=False))

            nursery.start_soon(serve)
            await use(Channel(ours, secret, calling=True))
