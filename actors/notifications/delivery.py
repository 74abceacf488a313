"""How subscriptions hand events out and take them back: the deciding of polls, acks and nacks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tocsin.actors.limits import Limits
from tocsin.actors.notifications import subscription_state as changes
from tocsin.actors.notifications.channel_state import Channel
from tocsin.actors.notifications.checks import (
    foreign_receipt,
    readable,
    require_intact,
    reset_required,
)
from tocsin.actors.notifications.messages import (
    Acknowledge,
    Apply,
    GiveBack,
    Handout,
    Nack,
    Poll,
    Polling,
    PollMany,
)
from tocsin.actors.notifications.names import OWN_ISSUER, receipt_position
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Conflict, Forbidden, NotFound, Refusal, Unavailable
from tocsin.actors.runtime.clock import HOUR, MINUTE, SECOND
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.runtime.kind import Decision, Effect, Park, Tell, Wake
from tocsin.actors.runtime.stash import MOST_PARKED_PER_ACTOR, too_many_polls
from tocsin.actors.runtime.system import Runtime

if TYPE_CHECKING:
    from tocsin.actors.notifications.subscriptions import Subscriptions

_Outcomes = dict[bytes, Handout | Refusal]


def use_noted_every(ttl: int) -> int:
    """While a poll waits, its subscription's last activity is never older than this."""
    return min(max(ttl // 10, SECOND), MINUTE)


class Delivery:
    def __init__(self, limits: Limits, runtime: Runtime, subscriptions: "Subscriptions") -> None:
        self._limits, self._runtime = limits, runtime
        self._subscriptions, self._channels = subscriptions, subscriptions.channels
        self._seen_every = min(HOUR, limits.subscription_retention // 24)

    def poll(self, state: Subscription, poll: Poll, now: int) -> Decision:
        if poll.epoch is not None and poll.epoch != state.epoch:
            return (), Handout(state, [], [])
        if state.lost:
            raise reset_required(state)
        channel, positions = self._due(state, poll.most, now)
        if positions:
            if self._must_withhold(state):
                raise storage_fault()
            effects = self._handing(state, positions, now + poll.lease, state.served, now)
            return effects, Handout(state, positions, channel.events(positions))
        subscriptions = self._subscriptions
        if subscriptions.outage and subscriptions.cut_off(state):
            raise Unavailable("log_unavailable", subscriptions.outage)
        effects, empty = self._idling(state, now), Handout(state, [], [])
        if now >= poll.until:
            return effects, empty
        waiting = Poll(poll.by, poll.most, poll.lease, poll.until, state.epoch)
        return effects, Park(waiting, _next_look(state, poll.until, now), state.channel, empty)

    def poll_many(self, id: bytes, poll: PollMany, now: int) -> Decision:
        """A subscription that is refused changes nothing, and the others go on."""
        subscriptions, by = self._subscriptions, poll.by
        outcomes: _Outcomes = {}
        effects: dict[bytes, list[Effect]] = {}
        idle: list[tuple[bytes, Subscription]] = []
        ready: list[tuple[int, bytes, Subscription, Channel, list[int]]] = []
        for part in poll.parts:
            try:
                state = readable(subscriptions.get(part.id), by, now)
                require_intact(state, part.epoch)
                if part.acks or part.nacks:
                    state, effects[part.id] = self._settling(state, part, now)
            except (NotFound, Forbidden, Conflict) as refusal:
                outcomes[part.id] = refusal.with_traceback(None)
                continue
            channel, positions = self._due(state, poll.most, now)
            if positions and self._must_withhold(state):
                outcomes[part.id] = storage_fault()
            elif positions:
                ready.append((state.served, part.id, state, channel, positions))
            elif subscriptions.outage and poll.most and subscriptions.cut_off(state):
                outcomes[part.id] = Unavailable("log_unavailable", subscriptions.outage)
            else:
                idle.append((part.id, state))

        ready.sort()
        served = ready[-1][0] if ready else 0
        if len(ready) > 1:
            _share_out([positions for *_, positions in ready], poll.most)
            ready.sort(key=lambda entry: len(entry[-1]))  # whoever got most is last next time
        for _, each, state, channel, positions in ready:
            if positions:
                served += 1
                handing = self._handing(state, positions, now + poll.lease, served, now)
                effects.setdefault(each, []).extend(handing)
                outcomes[each] = Handout(state, positions, channel.events(positions))
            else:
                idle.append((each, state))
        for each, state in idle:
            if now - state.polled_at >= SECOND:
                effects.setdefault(each, []).extend(self._idling(state, now))

        reply = outcomes if outcomes or now >= poll.until else self._wait(poll, idle, now)
        own = effects.pop(id, [])
        if effects:
            own += [Tell(subscriptions, each, Apply(its)) for each, its in effects.items()]
        return own, reply

    def _wait(
        self, poll: PollMany, idle: list[tuple[bytes, Subscription]], now: int
    ) -> Park | _Outcomes:
        """The acks wait with it. If a storage fault undoes them, its next turn repeats them."""
        until = min([_next_look(state, poll.until, now) for _, state in idle])
        if poll.waiting:
            return Park(poll, until, idle[0][1].channel, None)
        parked_at = self._runtime.parked_at
        if full := [id for id, _ in idle if parked_at(id) >= MOST_PARKED_PER_ACTOR]:
            return dict.fromkeys(full, too_many_polls())
        parts = [Polling(it.id, it.epoch, it.acks) if it.nacks else it for it in poll.parts]
        waiting = PollMany(poll.by, parts, poll.most, poll.lease, poll.until, True)
        topics = [topic for id, state in idle for topic in (id, state.channel)]
        return Park(waiting, until, idle[0][1].channel, None, topics)

    def _settling(
        self, state: Subscription, part: Polling, now: int
    ) -> tuple[Subscription, list[Effect]]:
        """The effects of its acks and nacks, and the state that they will leave."""
        effects: list[Effect] = []
        positions = [_position(state, receipt) for receipt in part.acks]
        if owed := list(filter(state.owes, positions)):
            acknowledged = changes.Acknowledged(now, owed)
            effects = self._acknowledging(part.id, state, acknowledged)
            state = changes.acknowledged(state, acknowledged)
        if part.nacks and (given_back := _giving_back(state, part.nacks, now)).leases:
            effects += given_back, Wake(part.id)
            state = changes.given_back(state, given_back)
        return state, effects

    def acknowledge(self, id: bytes, state: Subscription, ack: Acknowledge, now: int) -> Decision:
        require_intact(state, ack.epoch)
        positions = [receipt_position(state.secret, receipt) for receipt in ack.receipts]
        genuine = [position is not None for position in positions]
        owed = [each for each in positions if each is not None and state.owes(each)]
        if not owed:
            return (), genuine
        return self._acknowledging(id, state, changes.Acknowledged(now, owed)), genuine

    def give_back(self, id: bytes, state: Subscription, message: GiveBack, now: int) -> Decision:
        require_intact(state, message.epoch)
        given_back = _giving_back(state, [message.nack], now)
        for _, attempts in given_back.leases.values():
            return (given_back, Wake(id)), attempts
        return (), 0

    def _acknowledging(
        self, id: bytes, state: Subscription, acknowledged: changes.Acknowledged
    ) -> list[Effect]:
        effects = [acknowledged, *self._channels.released(state.channel)]
        if len(state.leases) >= self._limits.max_unacknowledged:
            effects.append(Wake(id))
        return effects

    def _due(self, state: Subscription, most: int, now: int) -> tuple[Channel, list[int]]:
        """The positions to hand out: those whose leases have ended, and then new ones."""
        channel = self._channels.get(state.channel)
        assert channel is not None
        leases, first = state.leases, state.handed
        positions = []
        if leases and min(leases.values()) <= now:
            positions = [position for position, until in leases.items() if until <= now][:most]
        if first < channel.queue.end:
            room = most - len(positions)
            # An alert target must see new trouble behind any number of alerts yet to be sent.
            if state.owner.issuer != OWN_ISSUER:
                room = min(room, self._limits.max_unacknowledged - len(leases))
            positions += range(first, min(first + room, channel.queue.end))
        return channel, positions

    def _must_withhold(self, state: Subscription) -> bool:
        """Alerts still go out: their receipts do not outlive the process."""
        return self._runtime.may_lose_last_commit and state.owner.issuer != OWN_ISSUER

    def _handing(
        self, state: Subscription, positions: list[int], until: int, served: int, now: int
    ) -> list[Effect]:
        handed = state.handed
        again = [each for each in positions if each < handed] if positions[0] < handed else []
        polled = changes.Polled(now, again, handed + len(positions) - len(again), until, served)
        return [polled] if now - state.seen_at < self._seen_every else self._seen(polled, now)

    def _idling(self, state: Subscription, now: int) -> list[Effect]:
        if now - state.active_at < SECOND and now - state.seen_at < self._seen_every:
            return []
        polled = changes.Polled(now, [], state.handed, 0, state.served)
        return [polled] if now - state.seen_at < self._seen_every else self._seen(polled, now)

    def _seen(self, polled: changes.Polled, now: int) -> list[Effect]:
        """A subscriber that only ever polls must not be taken for gone after a restart."""
        return [polled] if self._runtime.writable_since is None else [changes.Seen(now), polled]


def _next_look(state: Subscription, until: int, now: int) -> int:
    """When a waiting poll is decided again: a lease ends, or the `ttl` needs a sign of use."""
    if state.leases:
        until = min(until, *state.leases.values())
    if state.ttl:
        noted_at = state.active_at if now - state.active_at < SECOND else now
        until = min(until, noted_at + use_noted_every(state.ttl))
    return until


def _position(state: Subscription, receipt: bytes) -> int:
    if (position := receipt_position(state.secret, receipt)) is None:
        raise foreign_receipt()
    return position


def _giving_back(state: Subscription, nacks: Sequence[Nack], now: int) -> changes.GivenBack:
    """A receipt proves one attempt, also if a restart has forgotten the lease."""
    leases = {
        position: (now + delay, max(state.times_handed(position), 1))
        for receipt, delay in nacks
        if state.owes(position := _position(state, receipt))
    }
    return changes.GivenBack(now, leases)


def _share_out(wanted: list[list[int]], most: int) -> None:
    """Cut the lists to even shares of `most`. What does not divide goes to the first ones."""
    shares = [0] * len(wanted)
    while most and (short := [n for n, each in enumerate(wanted) if shares[n] < len(each)]):
        step = max(most // len(short), 1)
        for n in short:
            more = min(step, len(wanted[n]) - shares[n], most)
            shares[n] += more
            most -= more
    for each, share in zip(wanted, shares, strict=True):
        del each[share:]
