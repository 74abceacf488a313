"""Takes each request to whoever leads.

The leader carries out its own clients' requests as a single server does. Any other request becomes
an errand: it waits for a tunnel to the leader, and is sent again on the next tunnel if this one
ends first. A member that becomes the leader serves its waiting errands on a tunnel to itself.

A request that must not be carried out twice names its earlier attempts, and the leader looks up
what became of them (`actors/progress.py`).
"""

import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import trio

from tocsin.actors.progress import KEPT, Begin
from tocsin.actors.refusals import LeaderLost, NotLeader, Refusal, Unavailable
from tocsin.actors.runtime.clock import SECOND
from tocsin.http.access.gate import Vouched
from tocsin.http.cluster.errands import Errand
from tocsin.http.cluster.leader import Leader
from tocsin.http.cluster.messages import (
    Answer,
    Attempt,
    Call,
    Credit,
    End,
    FromLeader,
    Goodbye,
    Leave,
    Piece,
    Pulse,
    Stop,
)
from tocsin.http.cluster.tunnel import PULSE_SECONDS, Tunnel
from tocsin.http.cluster.uplink import Uplink
from tocsin.http.exchange import JSON_BYTES, Api, Outcome, Request, Route
from tocsin.http.front.heads import HeaderLines
from tocsin.http.replies import Head, NotCaughtUp, Response
from tocsin.persistence.cluster.standing import Standing

_WAIT_SECONDS = 10
_TAKEOVER_SECONDS = 3  # a member stays ready for this long without a leader
_OUTAGE_SECONDS = 30  # after this long without a leader, requests are refused at once
_MOST_ERRANDS = 200_000
_MOST_LARGE_BODIES = 256  # of over 64 KiB, and 1 MiB at most
_SETTLE_SECONDS = 0.5
# Longer than a handover, because some clients stop sending and still read the reply.
_STALE_SECONDS = 0.5
_CATCH_UP_SECONDS = 1
_UNTRACED = None, ()


@dataclass(frozen=True)
class RelayStatistics:
    reaches_leader: bool
    waiting: int
    forwarded: int
    repeated: int
    refused: int


class Relay:
    gone = False  # with `answer`, this makes it the Caller of the `Begin` messages that it sends

    def __init__(self, api: Api, standing: Standing, routes: Sequence[Route]) -> None:
        self._api, self._standing, self._runtime = api, standing, api.actors.runtime
        self.leader = Leader(api, standing, routes)
        self._routes = {route: self._wrapped(route) for route in routes}
        self._uplink = Uplink(standing, self.leader)
        self._trouble: tuple[str, str] | None = None
        self._numbers = count(1)
        self._unanswered: dict[Request, Errand] = {}
        self._waiting: dict[Errand, None] = {}  # in order of arrival
        self._sent: dict[int, Errand] = {}
        self._large: set[Errand] = set()
        self._own_id = os.urandom(16)  # in place of a tunnel's, for what is carried out here
        self._own_tasks = 0  # async operations that are under way here
        self._reported_break = self._runtime.hearing.breaks
        self._stopping = False
        self._forwarded = self._repeated = self._refused = 0

    def routed(self, route: Route) -> Route:
        return self._routes[route]

    @property
    def is_current(self) -> bool:
        return self._standing.leading

    @property
    def reaches_leader(self) -> bool:
        return self._uplink.reaches_leader

    def check_ready(self, *, keys_only: bool) -> None:
        """A member stays ready through a takeover, or a load balancer would drop all at once."""
        since_reached = trio.current_time() - self._uplink.reached_at
        if not self.reaches_leader and since_reached > _TAKEOVER_SECONDS:
            raise self._no_leader()
        if not self._standing.caught_up:
            raise NotCaughtUp
        if self._trouble and not keys_only:
            raise Unavailable(*self._trouble)

    def _no_leader(self) -> Refusal:
        if self._standing.leader is None:
            return NotLeader()
        return Unavailable("leader_unreachable", "this member cannot reach the leader; try another")

    def _wrapped(self, route: Route) -> Route:
        name, operation, leader = route.name, route.operation, self.leader
        is_traced = route.parks or not route.repeatable

        def operate(api: Api, request: Request) -> Outcome:
            if self._waiting or not leader.serves:
                self._forward(request, name, trio.current_time(), ())
                return None
            request.trace = _UNTRACED
            if is_traced:
                request.trace = trio.current_time(), () if route.repeatable else self._begin()
            outcome = operation(api, request)
            return outcome and self._counted(outcome)

        async def operate_here(api: Api, request: Request) -> Response:
            if self.reaches_leader:
                with suppress(Unavailable):  # go by the tokens that this member knows
                    await api.admit_here(route, request.headers)
            outcome = operation(api, request)
            assert outcome is not None
            return await outcome

        if route.own:
            return replace(route, operation=operate_here) if route.access.needs_token else route
        return replace(route, operation=operate, rescue=self._rescue)

    def _begin(self) -> list[Attempt]:
        id, number = self._own_id, next(self._numbers)
        self._runtime.send_ahead([(self._api.actors.progress, id, Begin(number, False))], self)
        return [(id, number)]

    def answer(self, reply: object) -> None:
        """The reply to a `Begin`. If its commit failed, go on under a new id.

        Under the old one, a later number would make the undone requests look begun.
        """
        if isinstance(reply, Refusal):
            self._own_id = os.urandom(16)

    async def _counted(self, outcome: Awaitable[Response]) -> Response:
        self._own_tasks += 1
        try:
            return await outcome
        finally:
            self._own_tasks -= 1

    def _rescue(self, request: Request, refusal: Refusal) -> bool:
        """Forward a request that was under way here when this member stopped leading."""
        if not (hasattr(request, "trace") and self.leader.is_due_to_takeover(refusal)):
            return False
        arrived, attempts = request.trace
        arrived = trio.current_time() if arrived is None else arrived
        if self._is_stale(request, arrived):
            return False
        self._forward(request, request.route.name, arrived, attempts)
        return True

    def _is_stale(self, request: Request, arrived: float) -> bool:
        """Whether it is too late to send a request that is not safe to repeat.

        A client that has given up may since have sent a newer request, which this would undo. And
        after a long pause of this member, the leader has forgotten whether it was carried out.
        """
        limit = _STALE_SECONDS if request.gone else KEPT / SECOND / 2
        is_late = trio.current_time() - arrived > limit
        return is_late and request.route.name not in self.leader.safe_to_repeat

    def _forward(
        self, request: Request, name: str, arrived: float, attempts: Sequence[Attempt]
    ) -> None:
        route, headers, body = request.route, request.headers, request.body
        call = Call(
            0,
            name,
            request.method,
            request.values,
            request.query,
            headers.copy() if type(headers) is HeaderLines else headers,
            b"" if body and route.drops_body else body,
            request.address,
            request.scheme,
            headers.principal.subject if type(headers) is Vouched else None,
            attempts,
        )
        now = trio.current_time() if attempts or route.parks else arrived
        errand = Errand(request, call, arrived, now + _WAIT_SECONDS)
        if call.body and len(call.body) > JSON_BYTES:
            self._large.add(errand)
        self._unanswered[request] = errand
        self._forwarded += 1
        if len(self._unanswered) > _MOST_ERRANDS or len(self._large) > _MOST_LARGE_BODIES:
            self._refuse(errand, Unavailable("overloaded", "too much waits for the leader"))
        elif tunnel := self._uplink.tunnel:
            self._send(tunnel, errand, now)
        elif self._uplink.seconds_without_leader() > _OUTAGE_SECONDS and not self._standing.leading:
            self._refuse(errand, self._no_leader())
        else:
            self._waiting[errand] = None

    def _send(self, tunnel: Tunnel, errand: Errand, now: float) -> None:
        call, request, capacity = errand.call, errand.request, self._api.capacity
        call.number = next(self._numbers)
        call.gone = errand.rest is None and request.gone
        if request.route.parks:
            call.gone |= self._stopping
            call.waited = int((now - errand.arrived) * SECOND)
        if len(capacity.clients) > capacity.few:
            call.connection = id(request.connection())
        self._sent[call.number] = errand
        tunnel.send(call)

    def _send_the_waiting(self) -> None:
        if tunnel := self._uplink.tunnel:
            waiting, self._waiting, now = self._waiting, {}, trio.current_time()
            for errand in waiting:
                if self._is_stale(errand.request, errand.arrived):
                    self._refuse(errand, LeaderLost())
                else:
                    self._send(tunnel, errand, now)

    def _take_back(self, errand: Errand, tunnel: Tunnel) -> None:
        """Let an errand whose tunnel has ended wait for the next one."""
        call, request, rest = errand.call, errand.request, errand.rest
        if rest is not None and not rest.goes_on:
            rest.end(None)
            return
        if request.route.parks:
            errand.deadline = trio.current_time() + _WAIT_SECONDS
        if call.route not in self.leader.safe_to_repeat:
            call.attempts = [*call.attempts, (tunnel.id, call.number)]
        self._waiting[errand] = None
        self._repeated += 1

    def _refuse(self, errand: Errand, refusal: Refusal) -> None:
        self._forget(errand)
        self._refused += 1
        self._runtime.turned_away()
        errand.refuse(refusal)

    def _forget(self, errand: Errand) -> None:
        if errand.rest is None:
            del self._unanswered[errand.request]
            if self._large:
                self._large.discard(errand)

    def abandon(self, request: Request) -> None:
        errand, tunnel = self._unanswered.get(request), self._uplink.tunnel
        if errand and request.route.parks and tunnel and errand.call.number in self._sent:
            tunnel.send(Leave(errand.call.number))

    def _tell(self, errand: Errand, message: Credit | Stop) -> None:
        if self._uplink.tunnel and message.number in self._sent:
            self._uplink.tunnel.send(message)
        if type(message) is Stop:
            self._sent.pop(message.number, None)
            self._waiting.pop(errand, None)

    def _on_frame(self, tunnel: Tunnel, frame: list[FromLeader]) -> None:
        sent = self._sent
        for message in frame:
            if type(message) is Answer:
                if errand := sent.get(message.number):
                    self._forget(errand)
                    if not errand.answer(message, self._tell):
                        sent.pop(message.number, None)
                else:
                    tunnel.send(Stop(message.number))
            elif type(message) is Piece:
                if (errand := sent.get(message.number)) and errand.rest:
                    errand.rest.add(message.body)
            elif type(message) is End:
                if (errand := sent.pop(message.number, None)) and errand.rest:
                    errand.rest.end(message.last)
            elif type(message) is Pulse:
                self._trouble = message.trouble
            else:
                self._uplink.tunnel = None
                tunnel.close()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_time)
            nursery.start_soon(self._retire_when_deposed)
            await self._uplink.keep(self._use, awaits_answers=lambda: bool(self._sent))

    async def _use(self, tunnel: Tunnel) -> None:
        def on_pulse() -> None:
            breaks, reported = self._runtime.hearing.breaks, self._reported_break
            self._reported_break = breaks
            is_news = breaks != reported and not self._standing.leading
            tunnel.send(Pulse(is_news, self._api.capacity.most))

        on_pulse()
        self._uplink.tunnel = tunnel
        self._send_the_waiting()
        try:
            await tunnel.run(FromLeader, partial(self._on_frame, tunnel), on_pulse)
        finally:
            self._uplink.tunnel = None
            sent, self._sent = self._sent, {}
            for errand in sent.values():
                self._take_back(errand, tunnel)
            self._waiting = dict.fromkeys(sorted(self._waiting, key=lambda each: each.arrived))

    async def _keep_time(self) -> None:
        while True:
            await trio.sleep(PULSE_SECONDS)
            now = trio.current_time()
            if self.reaches_leader:
                self._uplink.reached_at = now
            self._give_up([errand for errand in self._waiting if errand.deadline <= now])

    def _give_up(self, errands: list[Errand]) -> None:
        for errand in errands:
            del self._waiting[errand]
            self._refuse(errand, LeaderLost() if errand.call.attempts else self._no_leader())

    async def _retire_when_deposed(self) -> None:
        standing = self._standing
        while True:
            if not standing.leading:
                self._own_id = os.urandom(16)
                self.leader.retire_forwarders()
            await standing.changed()

    async def catch_up(self) -> None:
        if self.is_current:
            return
        probe = _Probe(next(iter(self._routes)))
        call = Call(0, "", "", (), b"", {}, b"", "", "", None, ())
        now = trio.current_time()
        errand = self._unanswered[probe] = Errand(probe, call, now, now + _WAIT_SECONDS)
        self._waiting[errand] = None
        self._send_the_waiting()
        await probe.answered.wait()
        if probe.status != 204:
            raise self._no_leader()
        if tunnel := self._uplink.tunnel:
            with trio.move_on_after(_CATCH_UP_SECONDS):
                progress = self._api.actors.progress
                while not ((it := progress.get(tunnel.id)) and it.begun >= errand.call.number):
                    await trio.sleep(0.002)
                return
        raise NotCaughtUp

    @asynccontextmanager
    async def settled(self) -> AsyncIterator[None]:
        leader, jetstream = self.leader, self._api.actors.jetstream
        leader.handing_over = True
        try:
            leader.retire_forwarders()
            with trio.move_on_after(_SETTLE_SECONDS), suppress(Refusal):
                while self._standing.leading:
                    await self._runtime.read(lambda: None)
                    if not (
                        self._own_tasks
                        or any(shard.mailbox for shard in self._runtime.shards)
                        or any(forwarder.busy for forwarder in leader.forwarders.values())
                        or (jetstream and jetstream.statistics().waiting_publishes)
                    ):
                        break
                    await trio.sleep(0.002)
            yield
        finally:
            leader.handing_over = False
            self._standing.announce_change()  # it may still lead, for want of a successor

    def stop_parking(self) -> None:
        """End the polls and streams that were forwarded, as a single server ends its own."""
        self._stopping = True
        for errand in [*self._sent.values(), *self._waiting]:
            if errand.rest is None:
                self.abandon(errand.request)
            elif errand.rest.goes_on:
                errand.rest.stop()
                errand.refuse(Unavailable("stopping", ""))

    async def leave(self) -> None:
        """Refuse what still waits, and tell the leader that no signal was lost here."""
        async with self.settled():
            self._give_up(waiting := list(self._waiting))
        if waiting:
            await trio.sleep(0.05)  # for Quart to send the refusals
        tunnel = self._uplink.tunnel
        if tunnel and self._runtime.hearing.breaks == self._reported_break:
            tunnel.send(Goodbye())
            with trio.move_on_after(PULSE_SECONDS):
                while self._uplink.tunnel is tunnel:
                    await trio.sleep(0.002)

    def statistics(self) -> RelayStatistics:
        return RelayStatistics(
            self.reaches_leader,
            len(self._waiting),
            self._forwarded,
            self._repeated,
            self._refused,
        )


class _Probe(Request):
    """A call that does nothing, but whose number comes back to this member through the log."""

    def __init__(self, any_route: Route) -> None:
        self.route = replace(any_route, parks=False, repeatable=True, answered=defaultdict(int))
        self.gone, self.status, self.answered = False, 0, trio.Event()

    def respond(self, head: Head, body: bytes) -> None:
        self.status = head.status
        self.answered.set()
