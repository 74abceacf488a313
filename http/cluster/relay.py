"""Takes each request to whoever leads.

The leader carries out its own clients' requests as a single server does. Any other request becomes
an errand: it waits for a channel to the leader, and is sent again on the next channel if this one
ends first. A member that becomes the leader serves its waiting errands on a channel to itself.

A request that must not be carried out twice names its earlier attempts, and the leader looks up
what became of them (`actors/progress.py`).
"""

import logging
import math
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count

import trio

from tocsin.actors.progress import Begin
from tocsin.actors.refusals import LeaderLost, NotLeader, Refusal, Unavailable
from tocsin.actors.runtime.clock import SECOND
from tocsin.http.access.gate import Vouched
from tocsin.http.cluster.channel import BROKEN, PULSE_SECONDS, Channel, connect, greet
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
from tocsin.http.exchange import JSON_BYTES, Api, Outcome, Request, Route
from tocsin.http.front.heads import HeaderLines
from tocsin.http.replies import Head, NotCaughtUp, Response
from tocsin.persistence.cluster.standing import Standing

log = logging.getLogger(__name__)

_WAIT_SECONDS = 10
_TAKEOVER_SECONDS = 3  # without a leader for this long, a member is still ready
_OUTAGE_SECONDS = 30  # without a leader for this long, it is no takeover, and nothing waits
_MOST_ERRANDS = 200_000
_MOST_LARGE_BODIES = 256  # of over 64 KiB, and 1 MiB at most
_DIAL_SECONDS = 4
_REDIAL_SECONDS = 0.05
_LAST_ANSWERS_SECONDS = 0.02  # they may lie unread when the news of the next leader comes
_SETTLE_SECONDS = 0.5
_STALE_SECONDS = 0.5  # longer than a handover: some clients stop sending, and still read the reply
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
    gone = False  # it is the caller of its own `Begin`

    def __init__(self, api: Api, standing: Standing, routes: Sequence[Route]) -> None:
        self._api, self._standing, self._runtime = api, standing, api.actors.runtime
        self.leader = Leader(api, standing, routes)
        self._routes = {route: self._wrapped(route) for route in routes}
        self._channel: Channel | None = None  # while it takes calls
        self._started, self._reached_at = trio.current_time(), -math.inf  # a leader, last
        self._trouble: tuple[str, str] | None = None
        self._numbers = count(1)
        self._unanswered: dict[Request, Errand] = {}
        self._waiting: dict[Errand, None] = {}  # in order of arrival
        self._sent: dict[int, Errand] = {}
        self._large: set[Errand] = set()
        self._own_id = os.urandom(16)  # in place of a channel's, for what is carried out here
        self._own_tasks = 0
        self._reported_break = self._runtime.hearing.breaks
        self._complaint = ""
        self._stopping = False
        self._forwarded = self._repeated = self._refused = 0

    def routed(self, route: Route) -> Route:
        return self._routes[route]

    @property
    def is_current(self) -> bool:
        return self._standing.leading

    @property
    def reaches_leader(self) -> bool:
        if self._standing.leader is None:
            return self._standing.leading
        return self._channel is not None and self._channel.heard

    def _seconds_without_leader(self) -> float:
        return trio.current_time() - max(self._reached_at, self._started)

    def check_ready(self, *, keys_only: bool) -> None:
        """A takeover does not count, or a load balancer would drop every member at once."""
        if not self.reaches_leader and trio.current_time() - self._reached_at > _TAKEOVER_SECONDS:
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

        async def for_holder(api: Api, request: Request) -> Response:
            if self.reaches_leader:
                with suppress(Unavailable):
                    await api.admit_here(route, request.headers)
            outcome = operation(api, request)
            assert outcome is not None
            return await outcome

        if route.own:
            return replace(route, operation=for_holder) if route.access.needs_token else route
        return replace(route, operation=operate, rescue=self._rescue)

    def _begin(self) -> list[Attempt]:
        id, number = self._own_id, next(self._numbers)
        self._runtime.send_ahead([(self._api.actors.progress, id, Begin(number, False))], self)
        return [(id, number)]

    def answer(self, reply: object) -> None:
        """A later number must not cast doubt on requests whose commit has failed."""
        if isinstance(reply, Refusal):
            self._own_id = os.urandom(16)

    async def _counted(self, outcome: Awaitable[Response]) -> Response:
        self._own_tasks += 1
        try:
            return await outcome
        finally:
            self._own_tasks -= 1

    def _rescue(self, request: Request, refusal: Refusal) -> bool:
        """For a request that was caught here when this member stopped leading."""
        if not (hasattr(request, "trace") and self.leader.in_the_way(refusal)):
            return False
        arrived, attempts = request.trace
        arrived = trio.current_time() if arrived is None else arrived
        if self._is_stale(request, arrived):
            return False
        self._forward(request, request.route.name, arrived, attempts)
        return True

    def _is_stale(self, request: Request, arrived: float) -> bool:
        """A client that has given up may since have sent a newer request, which this would undo."""
        if not request.gone or request.route.name in self.leader.untraced:
            return False
        return trio.current_time() - arrived > _STALE_SECONDS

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
        elif self._channel:
            self._send(self._channel, errand, now)
        elif self._seconds_without_leader() > _OUTAGE_SECONDS and not self._standing.leading:
            self._refuse(errand, self._no_leader())
        else:
            self._waiting[errand] = None

    def _send(self, channel: Channel, errand: Errand, now: float) -> None:
        call, request, capacity = errand.call, errand.request, self._api.capacity
        call.number = next(self._numbers)
        call.gone = errand.rest is None and request.gone
        if request.route.parks:
            call.gone |= self._stopping
            call.waited = int((now - errand.arrived) * SECOND)
        if len(capacity.clients) > capacity.few:
            call.connection = id(request.connection())
        self._sent[call.number] = errand
        channel.send(call)

    def _send_the_waiting(self) -> None:
        if channel := self._channel:
            waiting, self._waiting, now = self._waiting, {}, trio.current_time()
            for errand in waiting:
                if self._is_stale(errand.request, errand.arrived):
                    self._refuse(errand, LeaderLost())
                else:
                    self._send(channel, errand, now)

    def _take_back(self, errand: Errand, channel: Channel) -> None:
        """The leader will not answer it."""
        call, request, rest = errand.call, errand.request, errand.rest
        if rest is not None and not rest.goes_on:
            rest.end(None)
            return
        if request.route.parks:
            errand.deadline = trio.current_time() + _WAIT_SECONDS
        if call.route not in self.leader.untraced:
            call.attempts = [*call.attempts, (channel.id, call.number)]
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
        errand = self._unanswered.get(request)
        if errand and request.route.parks and self._channel and errand.call.number in self._sent:
            self._channel.send(Leave(errand.call.number))

    def _tell(self, errand: Errand, message: Credit | Stop) -> None:
        if self._channel and message.number in self._sent:
            self._channel.send(message)
        if type(message) is Stop:
            self._sent.pop(message.number, None)
            self._waiting.pop(errand, None)

    def _on_frame(self, channel: Channel, frame: list[FromLeader]) -> None:
        sent = self._sent
        for message in frame:
            if type(message) is Answer:
                if errand := sent.get(message.number):
                    self._forget(errand)
                    if not errand.answer(message, self._tell):
                        sent.pop(message.number, None)
                else:
                    channel.send(Stop(message.number))
            elif type(message) is Piece:
                if (errand := sent.get(message.number)) and errand.rest:
                    errand.rest.add(message.body)
            elif type(message) is End:
                if (errand := sent.pop(message.number, None)) and errand.rest:
                    errand.rest.end(message.last)
            elif type(message) is Pulse:
                self._trouble = message.trouble
            else:
                self._channel = None
                channel.close()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_time)
            nursery.start_soon(self._follow_own_lead)
            while True:
                while not (self.leader.serves or self._standing.leader):
                    with trio.move_on_after(PULSE_SECONDS):
                        await self._standing.changed()
                await self._work_with(self._standing.leader, self._standing.term)

    async def _work_with(self, url: str | None, term: int) -> None:
        """Until there is another leader, or a moment after the channel has ended."""
        standing = self._standing
        async with trio.open_nursery() as nursery:

            async def use_a_channel() -> None:
                await (self._call(url) if url else self._call_self())
                await trio.sleep(_REDIAL_SECONDS)
                nursery.cancel_scope.cancel()

            nursery.start_soon(use_a_channel)
            # A leader that is only not heard keeps its channel: it may be waiting for the broker.
            while standing.term == term and standing.leader in (url, None):
                await standing.changed()
            self._channel = None
            grace = _LAST_ANSWERS_SECONDS if self._sent else 0
            nursery.cancel_scope.deadline = trio.current_time() + grace

    async def _call(self, url: str) -> None:
        stream = None
        try:
            with trio.fail_after(_DIAL_SECONDS):
                stream = await connect(url)
                channel = await greet(stream, url, self._standing.member_key)
        except (*BROKEN, trio.TooSlowError) as error:
            self._complain(url, error)
        else:
            self._complaint = ""
            await self._use(channel)
        finally:
            if stream:
                await trio.aclose_forcefully(stream)

    def _complain(self, url: str, error: Exception) -> None:
        """Not at once: a leader that has died is soon replaced."""
        lasting = self._seconds_without_leader() > _DIAL_SECONDS
        if lasting and self._complaint != url and self._standing.leader == url:
            self._complaint = url
            cause = str(error.__cause__ or error) or "it does not answer"
            log.warning("cannot reach the leader at %s (%s); check its --advertise", url, cause)

    async def _call_self(self) -> None:
        ours, theirs = map(trio.SocketStream, trio.socket.socketpair())
        secret = os.urandom(32)
        async with trio.open_nursery() as nursery, ours:

            async def serve() -> None:
                async with theirs:
                    await self.leader.serve(Channel(theirs, secret, calling=False))

            nursery.start_soon(serve)
            await self._use(Channel(ours, secret, calling=True))

    async def _use(self, channel: Channel) -> None:
        def on_pulse() -> None:
            breaks, reported = self._runtime.hearing.breaks, self._reported_break
            self._reported_break = breaks
            is_news = breaks != reported and not self._standing.leading
            channel.send(Pulse(is_news, self._api.capacity.most))

        def on_frame(frame: list[FromLeader]) -> None:
            self._on_frame(channel, frame)

        on_pulse()
        self._channel = channel
        self._send_the_waiting()
        try:
            await channel.run(FromLeader, on_frame, on_pulse)
        finally:
            self._channel = None
            sent, self._sent = self._sent, {}
            for errand in sent.values():
                self._take_back(errand, channel)
            self._waiting = dict.fromkeys(sorted(self._waiting, key=lambda each: each.arrived))

    async def _keep_time(self) -> None:
        while True:
            await trio.sleep(PULSE_SECONDS)
            now = trio.current_time()
            if self.reaches_leader:
                self._reached_at = now
            self._give_up([errand for errand in self._waiting if errand.deadline <= now])

    def _give_up(self, errands: list[Errand]) -> None:
        for errand in errands:
            del self._waiting[errand]
            self._refuse(errand, LeaderLost() if errand.call.attempts else self._no_leader())

    async def _follow_own_lead(self) -> None:
        standing = self._standing
        while True:
            if not standing.leading:
                self._own_id = os.urandom(16)
                self.leader.retire_guests()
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
        if channel := self._channel:
            with trio.move_on_after(_CATCH_UP_SECONDS):
                progress = self._api.actors.progress
                while not ((it := progress.get(channel.id)) and it.begun >= errand.call.number):
                    await trio.sleep(0.002)
                return
        raise NotCaughtUp

    @asynccontextmanager
    async def settled(self) -> AsyncIterator[None]:
        leader, jetstream = self.leader, self._api.actors.jetstream
        leader.handing_over = True
        try:
            leader.retire_guests()
            with trio.move_on_after(_SETTLE_SECONDS), suppress(Refusal):
                while self._standing.leading:
                    await self._runtime.read(lambda: None)
                    if not (
                        self._own_tasks
                        or any(shard.mailbox for shard in self._runtime.shards)
                        or any(guest.busy for guest in leader.guests.values())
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
        if (channel := self._channel) and self._runtime.hearing.breaks == self._reported_break:
            channel.send(Goodbye())
            with trio.move_on_after(PULSE_SECONDS):
                while self._channel is channel:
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
