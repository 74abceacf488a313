"""Keeps a tunnel open to whoever leads, which may be this member itself."""

import logging
import math
import os
from collections.abc import Awaitable, Callable

import trio

from tocsin.http.cluster.leader import Forwarder, Leader
from tocsin.http.cluster.tunnel import BROKEN, PULSE_SECONDS, Tunnel, connect, greet
from tocsin.persistence.cluster.standing import Standing

log = logging.getLogger(__name__)

_DIAL_SECONDS = 4
_REDIAL_SECONDS = 0.05
_LAST_ANSWERS_SECONDS = 0.02  # to read the old leader's last answers, once there is a new one

Use = Callable[[Tunnel], Awaitable[None]]


class Uplink:
    def __init__(self, standing: Standing, leader: Leader) -> None:
        self._standing, self._leader = standing, leader
        self.tunnel: Tunnel | None = None  # while it takes calls; `use` sets it
        self.reached_at = -math.inf  # when a leader was last within reach
        self._started = trio.current_time()
        self._complaint = ""

    @property
    def reaches_leader(self) -> bool:
        if self._standing.leader is None:
            return self._standing.leading
        return self.tunnel is not None and self.tunnel.heard

    def seconds_without_leader(self) -> float:
        return trio.current_time() - max(self.reached_at, self._started)

    async def keep(self, use: Use, awaits_answers: Callable[[], bool]) -> None:
        """Run `use` on one tunnel after another. It is cancelled when the leader changes."""
        while True:
            while not (self._leader.serves or self._standing.leader):
                with trio.move_on_after(PULSE_SECONDS):
                    await self._standing.changed()
            await self._work_with(self._standing.leader, use, awaits_answers)

    async def _work_with(
        self, url: str | None, use: Use, awaits_answers: Callable[[], bool]
    ) -> None:
        """Until there is another leader, or a moment after the tunnel has ended."""
        standing, term = self._standing, self._standing.term
        async with trio.open_nursery() as nursery:

            async def use_a_tunnel() -> None:
                await (self._call(url, use) if url else self._call_self(use))
                await trio.sleep(_REDIAL_SECONDS)
                nursery.cancel_scope.cancel()

            nursery.start_soon(use_a_tunnel)
            # Keep the tunnel while no leader is heard: this one may be waiting for the broker.
            while standing.term == term and standing.leader in (url, None):
                await standing.changed()
            self.tunnel = None
            grace = _LAST_ANSWERS_SECONDS if awaits_answers() else 0
            nursery.cancel_scope.deadline = trio.current_time() + grace

    async def _call(self, url: str, use: Use) -> None:
        stream = tunnel = None
        try:
            with trio.fail_after(_DIAL_SECONDS):
                stream = await connect(url)
                tunnel = await greet(stream, url, self._standing.member_key)
        except (*BROKEN, trio.TooSlowError) as error:
            cause = str(error.__cause__ or error) or "it does not answer"
            self._complain(url, cause, "check its --advertise")
        else:
            await use(tunnel)
            if not tunnel.heard:
                advice = "check its version, and any proxy in between"
                self._complain(url, "nothing readable follows its greeting", advice)
        finally:
            if tunnel and tunnel.heard:
                self._complaint = ""
            if stream:
                await trio.aclose_forcefully(stream)

    def _complain(self, url: str, cause: str, advice: str) -> None:
        """Warn once, and only of a lasting failure: a leader that has died is soon replaced."""
        lasting = self.seconds_without_leader() > _DIAL_SECONDS
        if lasting and self._complaint != url and self._standing.leader == url:
            self._complaint = url
            log.warning("cannot reach the leader at %s (%s); %s", url, cause, advice)

    async def _call_self(self, use: Use) -> None:
        ours, theirs = map(trio.SocketStream, trio.socket.socketpair())
        secret = os.urandom(32)
        async with trio.open_nursery() as nursery, ours:

            async def serve() -> None:
                async with theirs:
                    await Forwarder(self._leader, Tunnel(theirs, secret, calling=False)).run()

            nursery.start_soon(serve)
            await use(Tunnel(ours, secret, calling=True))
