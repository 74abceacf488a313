"""The leader's side: carries out the calls that other members forward.

A call is never passed on. A member that does not lead says goodbye instead, and the caller looks
for the leader itself; so there are no loops.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import replace
from typing import Literal

import trio

from tocsin.actors.progress import Begin
from tocsin.actors.refusals import LeaderLost, NotFound, NotLeader, Refusal, Unavailable
from tocsin.http.access.gate import Vouched
from tocsin.http.api.server.health import broker_trouble
from tocsin.http.capacity import Capacity, Seat
from tocsin.http.cluster import messages
from tocsin.http.cluster.feeds import DownloadFeed, Feed, StreamFeed
from tocsin.http.cluster.messages import Call, Credit, Goodbye, Leave, Pulse, Rest, Stop, ToLeader
from tocsin.http.cluster.tunnel import PULSE_SECONDS, Tunnel, greeting_in, welcome
from tocsin.http.exchange import SEND_SECONDS, Api, Postponed, Request, Route
from tocsin.http.replies import NO_CONTENT, Download, Head, Live, Response, as_json
from tocsin.persistence.cluster.standing import Standing

MOST_TUNNELS = 32
_GREETING_SECONDS = 3
_STALLED_PULSES = 3
_DOWNLOAD_PULSES = 2  # the time that a download gets to end before a goodbye
_RETIRING_PULSES = 9.5 / PULSE_SECONDS  # a commit that is under way is tried for 9 s


class Leader:
    def __init__(self, api: Api, standing: Standing, routes: Sequence[Route]) -> None:
        self.api, self.standing = api, standing
        # A request is counted where its client is, so these have counters that nobody reads.
        self.routes = {
            route.name: replace(route, answered=defaultdict(int), rescue=self._rescue)
            for route in routes
        }
        self.safe_to_repeat = {it.name for it in routes if it.repeatable and not it.recalls}
        self.forwarders: dict[bytes, Forwarder] = {}  # by tunnel, oldest first
        self.handing_over = False

    @property
    def serves(self) -> bool:
        return self.standing.leading and not self.handing_over

    def admit(self, first_bytes: bytes) -> Callable[[trio.abc.Stream], Awaitable[None]] | None:
        """What serves the connection, if it is another member's."""
        if not (nonce := greeting_in(first_bytes, self.standing.member_key)):
            return None

        async def serve(stream: trio.abc.Stream) -> None:
            with trio.move_on_after(_GREETING_SECONDS):
                while not self.serves:  # standbys learn of a new leader just before it leads
                    with trio.move_on_after(PULSE_SECONDS):
                        await self.standing.changed()
            if self.serves:
                await Forwarder(self, await welcome(stream, nonce, self.standing.member_key)).run()

        return serve

    def is_due_to_takeover(self, refusal: Refusal) -> bool:
        """Whether a change of leader caused the refusal, so that the request is tried again."""
        if isinstance(refusal, NotLeader | LeaderLost):
            return True
        return isinstance(refusal, Unavailable) and not self.standing.leading

    def _rescue(self, request: Request, refusal: Refusal) -> bool:
        assert isinstance(request, _Forwarded)
        if rescued := self.is_due_to_takeover(refusal):
            request.forwarder.leave_unanswered(request)
        return rescued

    def retire_forwarders(self) -> None:
        for forwarder in self.forwarders.values():
            forwarder.retire()


_NO_ROUTE = as_json(NotFound("no_such_route", "the leader has no such route; check its version"))


class _Forwarded(Request):
    """A call that is under way."""

    __slots__ = ("call", "carried_out", "forwarder", "waited")

    def __init__(self, forwarder: "Forwarder", route: Route, call: Call) -> None:
        self.forwarder, self.route, self.call, self.seat = forwarder, route, call, None
        self.method, self.values, self.query = call.method, call.values, call.query
        self.headers = call.headers if call.user is None else Vouched(call.user, call.headers)
        self.body, self.gone, self.waited = call.body, call.gone, call.waited
        self.carried_out = False

    @property
    def address(self) -> str:
        return self.call.address

    @property
    def scheme(self) -> str:
        return self.call.scheme

    def connection(self) -> Hashable:
        return self.call.connection

    def respond(self, head: Head, body: bytes) -> None:
        self.forwarder.respond(self, head, body)


class Forwarder:
    """Another member, for the length of one tunnel."""

    gone = False  # with `answer`, this makes it the Caller of the `Begin` messages that it sends

    def __init__(self, leader: Leader, tunnel: Tunnel) -> None:
        self.tunnel = tunnel
        self.under_way: dict[int, _Forwarded] = {}
        self.feeds: dict[int, Feed] = {}
        self._leader, self._runtime = leader, leader.api.actors.runtime
        self._term = leader.standing.term
        self._retired_pulses: int | None = None  # since `retire`; None before it
        self._said_goodbye = self._left_in_order = False
        self._set_capacity(0)

    def _set_capacity(self, connections: int) -> None:
        """Its clients' shares are of the forwarder's limit on connections, not of the leader's."""
        self.capacity = Capacity(connections)
        self.capacity.few = -1  # always enforce them: `_quiet_api` is for when there are few
        self._crowded_api = replace(self._leader.api, capacity=self.capacity)
        self._quiet_api = replace(self._leader.api, capacity=Capacity())

    async def run(self) -> None:
        forwarders = self._leader.forwarders
        try:
            async with trio.open_nursery() as self._tasks:
                await self.tunnel.run(ToLeader, self._on_frame, self._on_pulse)
                self._let_go()
                # What has begun runs its course, as it does when any client leaves.
                self._tasks.cancel_scope.deadline = trio.current_time() + SEND_SECONDS
        finally:
            self._let_go()
            if forwarders.pop(self.tunnel.id, None) and not self._left_in_order:
                self._runtime.turned_away()  # it may have died with signals in its hands

    def _let_go(self) -> None:
        self._said_goodbye = True
        self.retire()
        for request in list(self.under_way.values()):
            self._runtime.abandon(request)
        for feed in list(self.feeds.values()):
            feed.stop()

    def retire(self) -> None:
        """Begin no more calls, and say goodbye once those that do not park are answered."""
        if self._retired_pulses is None:
            self._retired_pulses = 0
        if not self._said_goodbye and (self._retired_pulses > _RETIRING_PULSES or not self.busy):
            self._said_goodbye = self._left_in_order = True
            self.tunnel.send(Goodbye())
            self.tunnel.close(after_seconds=1)

    @property
    def busy(self) -> bool:
        if any(not request.route.parks for request in self.under_way.values()):
            return True
        has_time = (self._retired_pulses or 0) < _DOWNLOAD_PULSES
        return has_time and any(type(feed) is DownloadFeed for feed in self.feeds.values())

    def is_served(self) -> bool:
        """Whether its calls are still taken. Once they are not, it is retired for good."""
        leader = self._leader
        if self._retired_pulses is None and leader.serves and leader.standing.term == self._term:
            return True
        self.retire()
        return False

    def _on_pulse(self) -> None:
        if not self.tunnel.heard:
            return
        self.tunnel.send(Pulse(trouble=broker_trouble(self._leader.api)))
        if self._retired_pulses is not None:
            self._retired_pulses += 1
        if self.is_served() and self.tunnel.silent_pulses >= _STALLED_PULSES:
            self._runtime.turned_away()  # signals may be lying unread in its sockets
        for feed in [feed for feed in self.feeds.values() if feed.is_overdue()]:
            feed.close()

    def _on_frame(self, frame: list[ToLeader]) -> None:
        forwarders = self._leader.forwarders
        if self.tunnel.id not in forwarders:
            forwarders[self.tunnel.id] = self
            for oldest in list(forwarders.values())[:-MOST_TUNNELS]:
                oldest.tunnel.close()
            self._on_pulse()
        self._runtime.round_after(lambda: self._take(frame))

    def _take(self, frame: list[ToLeader]) -> None:
        may_begin = self.is_served() and self._note_progress(frame)
        for message in frame:
            if type(message) is Call:
                if may_begin:
                    self._begin(message)
            elif type(message) is Leave:
                if request := self.under_way.get(message.number):
                    self._runtime.abandon(request)
            elif type(message) is Credit:
                if feed := self.feeds.get(message.number):
                    feed.credit(message.size)
            elif type(message) is Stop:
                if feed := self.feeds.get(message.number):
                    feed.stop()
            elif type(message) is Pulse:
                if message.turned_away:
                    self._runtime.turned_away()
                if message.connections != self.capacity.most:
                    self._set_capacity(message.connections)
            else:
                self._left_in_order = True
                self.tunnel.close()

    def _note_progress(self, frame: list[ToLeader]) -> bool:
        """Record the number of the frame's last call that is not safe to repeat.

        That comes before any of their turns. Gives whether the calls may begin.
        """
        for call in reversed(frame):
            if type(call) is Call and call.route not in self._leader.safe_to_repeat:
                begin = Begin(call.number, self._runtime.next_round_takes(len(frame)))
                try:
                    self._runtime.send_ahead(
                        [(self._leader.api.actors.progress, self.tunnel.id, begin)], self
                    )
                except Refusal:
                    self.retire()
                return self._retired_pulses is None
        return True

    def answer(self, reply: object) -> None:
        """The reply to a `Begin`. If its commit failed, take no more calls on this tunnel.

        A later number would make the undone calls look carried out.
        """
        if isinstance(reply, Refusal):
            self.retire()

    def _begin(self, call: Call) -> None:
        route = self._leader.routes.get(call.route)
        if route is None:
            head, body = _NO_ROUTE if call.route else NO_CONTENT
            self.tunnel.send(messages.Answer(call.number, head.wire, body))
            return
        request = self.under_way[call.number] = _Forwarded(self, route, call)
        if call.attempts and (reached := self._progress_with(call)):
            request.carried_out = route.recalls and reached == "done"
            if not (request.carried_out or route.repeatable):
                request.respond(*route.explain(LeaderLost()))
                return
        self._operate(request)

    def _progress_with(self, call: Call) -> Literal["begun", "done"] | None:
        """What became of its earlier attempts. None if it is certain that they did nothing."""
        for tunnel, number in call.attempts:
            if earlier := self._leader.forwarders.get(tunnel):
                earlier.retire()  # or that attempt might yet arrive
            reached = self._leader.api.actors.progress.get(tunnel)
            if reached and number <= reached.begun:
                return "done" if number <= reached.done else "begun"
        return None

    def _operate(self, request: _Forwarded) -> None:
        api = self._crowded_api if request.call.connection else self._quiet_api
        try:
            if (outcome := request.route.operation(api, request)) is not None:
                self._tasks.start_soon(self._finish, request, outcome)
        except Exception as error:
            self._handle(request, error)

    async def _finish(self, request: _Forwarded, outcome: Awaitable[Response]) -> None:
        try:
            response = await outcome
        except Exception as error:
            self._handle(request, error)
        else:
            request.respond(*response)

    def _handle(self, request: _Forwarded, error: Exception) -> None:
        if isinstance(error, Postponed):
            self._tasks.start_soon(self._operate_later, request, error)
        else:
            request.answer(error if isinstance(error, Refusal) else request.failure())

    async def _operate_later(self, request: _Forwarded, postponed: Postponed) -> None:
        await postponed.wait()
        if self.is_served():
            self._operate(request)
        else:
            self.leave_unanswered(request)

    def leave_unanswered(self, request: _Forwarded) -> None:
        """After the goodbye, its member takes it to the next leader."""
        self._end(request)
        self.retire()

    def respond(self, request: _Forwarded, head: Head, body: bytes) -> None:
        number, rest = request.call.number, Rest.NOTHING
        if type(head) is Live and not self._said_goodbye:
            rest, self.feeds[number] = Rest.STREAM, StreamFeed(self, number, request, head.stream)
        elif type(head) is Download and not self._said_goodbye:
            feed = self.feeds[number] = DownloadFeed(self, number, request)
            rest = Rest.DOWNLOAD
            self._tasks.start_soon(feed.run, head)
        self._end(request)
        if not self._said_goodbye:
            self.tunnel.send(messages.Answer(number, head.wire, body, rest))
            if self._retired_pulses is not None:
                self.retire()

    def forget(self, number: int, seat: Seat | None) -> None:
        if self.feeds.pop(number, None) and seat:
            self.capacity.release(seat)
        if self._retired_pulses is not None:
            self.retire()

    def _end(self, request: _Forwarded) -> None:
        del self.under_way[request.call.number]
        if request.seat:
            self.capacity.release(request.seat)
