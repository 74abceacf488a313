"""Subscribers. Each gets every event or is told to reset, and is never told so without cause."""

import math

from tests.simulation.clients import Cell
from tests.support.driving import MEMBER, epoch_of, revisions_of, subscription_of
from tocsin.actors.notifications import messages
from tocsin.actors.notifications.names import digest, receipt_digits
from tocsin.actors.refusals import Conflict, NotFound, Refusal


class Epoch:
    """Events are known by their revision, which is the moment at which they were first sent."""

    def __init__(self, start, sent, topic, limits):
        self.start, self.sent, self.confirmed = start, sent, math.inf
        self.positions = {}
        self.owed, self.acks_sent, self.acked = set(), set(), set()
        self.carried = {}  # for the acks that a poll carried, the moment of its reply
        self.maybe_held = {each: topic.events[each] for each in topic.in_flight}
        self.lost = self.excused = False
        self._limits = limits

    def receipt(self, revision):
        return receipt_digits(self.start.secret, self.positions[revision])

    def look_for_cause(self, now):
        oldest = min((event.at for event in self.maybe_held.values()), default=math.inf)
        too_old = oldest + self._limits.event_retention <= now
        self.excused |= too_old or len(self.maybe_held) > self._limits.max_backlog


class Subscriber:
    """It keeps one subscription id, which it deletes and makes again."""

    def __init__(self, clients, chance, number, topic):
        self._clients, self._chance, self._topic = clients, chance, topic
        self._id, self._name = subscription_of(number), f"subscription {number}"
        self._cell = Cell(self._name)
        self.epochs = {}  # those that it may be in
        self._epoch = None  # the one that it last saw
        self.moves = [self._poll] * 3 + [self._acknowledge] * 3 + [self._describe, self._renew]
        self.moves += [self._poll_with_acks] * 2
        topic.subscribers.append(self)

    def _send(self, message, on_reply):
        self._clients.send(self._clients.actors.subscriptions, self._id, message, on_reply)

    def _read(self, message, on_reply):
        self._clients.read(self._clients.actors.subscriptions, self._id, message, on_reply)

    def _renew(self):
        known, moment = self._epoch, self._clients.tick()
        if known and not known.lost and self._chance.random() < 0.85:
            return
        start = epoch_of(moment)
        if known is None:  # with the key of any earlier try, so this one may change nothing
            message = messages.Subscribe(MEMBER.owner, digest(self._id), self._topic.scope, start)
        elif self._chance.random() < 0.7:
            message = messages.Reset(MEMBER, known.start.epoch, start)
        else:
            message, start = messages.Unsubscribe(MEMBER), None
        if start:
            limits = self._clients.actors.limits
            self.epochs[start.epoch] = Epoch(start, moment, self._topic, limits)
        self._cell.sent(moment, start and start.epoch)

        def answered(reply):
            state = reply[1] if isinstance(reply, tuple) else reply
            if isinstance(reply, Refusal) or (start and state.epoch != start.epoch):
                self._cell.declined(moment)
                self._describe()
            else:
                self._cell.confirmed(moment)
                self._learn(state and state.epoch, moment, settled=True)

        self._send(message, answered)

    def _learn(self, name, moment, settled):
        self._epoch = epoch = name and self.epochs[name]
        if settled:
            self.epochs = {
                key: each for key, each in self.epochs.items() if key == name or each.sent > moment
            }
            if epoch:
                epoch.confirmed = min(epoch.confirmed, self._clients.tick())
        return epoch

    def _describe(self):
        moment = self._clients.tick()

        def answered(state, settled):
            name = None if isinstance(state, NotFound) else state.epoch
            self._cell.seen(moment, name, settled)
            if epoch := self._learn(name, moment, settled):
                self._check_loss(epoch, state.lost, settled)

        self._read(messages.Describe(MEMBER), answered)

    def _check_loss(self, epoch, cause, settled):
        assert cause or not epoch.lost, f"{self._name} no longer has to reset"
        if cause:
            epoch.look_for_cause(self._clients.now)
            assert epoch.excused, f"{self._name} must reset without cause: {cause}"
            self._clients.tally[f"reset: {cause}"] += not epoch.lost
            epoch.lost |= settled

    def _poll(self, most=None):
        """With no lease, a poll that has room shows all that is unacknowledged."""
        clients = self._clients
        wait = 0 if most else self._chance.choice((0, 0, 50))
        moment, most = clients.tick(), most or self._chance.choice((1, 2, 1_000))
        owed = {name: set(epoch.owed) for name, epoch in self.epochs.items()}

        def answered(handout, settled):
            if isinstance(handout, Refusal):
                return self._describe()
            epoch = self.epochs.get(handout.state.epoch)
            if wait and not handout.positions:  # it may have been sent in another epoch
                return None
            assert epoch, f"{self._name} is back in an old epoch"
            self._check_loss(epoch, handout.state.lost, settled)
            revisions = revisions_of(handout)
            for revision, position in zip(revisions, handout.positions, strict=True):
                self._check_delivery(epoch, revision, position, settled, moment)
            if len(revisions) < most:
                gap = owed.get(handout.state.epoch, set()) - epoch.acks_sent - set(revisions)
                assert not gap, f"{self._name} has a silent gap: {sorted(gap)}"
                if settled:
                    self._forget_what_never_came(epoch, revisions, moment)
            return None

        self._read(messages.Poll(MEMBER, most, 0, clients.now + wait), answered)

    def _check_delivery(self, epoch, revision, position, settled, sent):
        """The reply to a poll that waited may overtake those of polls that were decided first."""
        event = self._topic.events.get(revision)
        assert event, f"{self._name} got {revision}, of another scope"
        assert event.confirmed > epoch.sent, f"{self._name} got {revision}, from before it began"
        acked = revision in epoch.acked and epoch.carried.get(revision, 0) < sent
        assert not acked, f"{self._name} got {revision}, which it acknowledged"
        if settled:
            first = epoch.positions.setdefault(revision, position)
            assert first == position, f"{self._name} got {revision} as two events"
            epoch.owed.add(revision)
        self._clients.tally["delivered"] += 1

    def _forget_what_never_came(self, epoch, revisions, moment):
        epoch.look_for_cause(self._clients.now)
        epoch.maybe_held = {
            revision: event
            for revision, event in epoch.maybe_held.items()
            if revision in revisions or event.ended > moment
        }

    def _choose_acks(self):
        epoch = self._epoch
        due = sorted(epoch.positions.keys() - epoch.acked) if epoch else []
        chosen = [each for each in due if self._chance.random() < 0.8]
        if chosen:
            epoch.acks_sent.update(chosen)
        return {each: epoch.receipt(each) for each in chosen}

    def _confirm_acks(self, epoch, revisions):
        epoch.look_for_cause(self._clients.now)
        epoch.acked.update(revisions)
        for revision in revisions:
            epoch.maybe_held.pop(revision, None)

    def _acknowledge(self):
        epoch, acks = self._epoch, self._choose_acks()

        def answered(reply):
            if not isinstance(reply, Conflict | NotFound):
                assert all(reply), f"{self._name} refuses its own receipt"
                self._confirm_acks(epoch, acks)

        if acks:
            self._send(messages.Acknowledge(MEMBER, epoch.start.epoch, [*acks.values()]), answered)

    def _poll_with_acks(self):
        """Over all of the topic's subscriptions, giving back what it does not acknowledge."""
        clients, epoch, acks = self._clients, self._epoch, self._choose_acks()
        if epoch is None:
            return
        nacks = [
            (epoch.receipt(each), 0) for each in sorted(epoch.positions.keys() - epoch.acks_sent)
        ]
        parts = [messages.Polling(self._id, epoch.start.epoch, [*acks.values()], nacks)]
        parts += [
            messages.Polling(other._id, other._epoch.start.epoch)
            for other in self._topic.subscribers
            if other is not self and other._epoch
        ]
        self._chance.shuffle(parts)
        most, owed = self._chance.choice((0, 2, 1_000)), set(epoch.owed)
        moment, wait = clients.tick(), self._chance.choice((0, 50)) if most else 0

        def answered(outcomes, settled):
            if outcomes is None or isinstance(own := outcomes.get(self._id), Refusal):
                return self._describe()
            epoch.carried |= dict.fromkeys(acks.keys() - epoch.acked, clients.tick())
            self._confirm_acks(epoch, acks)
            clients.tally["carried acks"] += len(acks)
            revisions = revisions_of(own) if own else []
            assert acks.keys().isdisjoint(revisions), f"{self._name} got one which it acknowledged"
            for revision, position in zip(revisions, own.positions if own else [], strict=True):
                self._check_delivery(epoch, revision, position, settled, moment)
            gap = owed - epoch.acks_sent - set(revisions)
            assert most < 1_000 or not gap, f"{self._name} has a silent gap: {sorted(gap)}"
            return None

        poll = messages.PollMany(MEMBER, parts, most, 0, clients.now + wait)
        clients.read(clients.actors.subscriptions, parts[0].id, poll, answered)

    def audit(self):
        self._describe()
        self._poll(most=1_000)
