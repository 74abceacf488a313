"""Subscriptions against a plain model, in which each has its own list of what it is owed."""

from dataclasses import dataclass, field
from functools import partial

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from tests.actors.notifications.tenant import Tenant
from tests.support.stepping import ActorMachine, machine_settings
from tocsin.actors.refusals import Conflict, NotFound
from tocsin.actors.runtime.clock import SECOND

BACKLOG, UNACKNOWLEDGED, RETENTION = 12, 5, 100 * SECOND
# Two on one channel, one on another; each on its own shard.
CHANNEL_OF = {b"%030d" % number: number // 2 for number in range(3)}
ids = st.sampled_from(list(CHANNEL_OF))
picks = st.lists(st.integers(0, 50), min_size=1, max_size=3)


@dataclass
class Model:
    owed: dict = field(default_factory=dict)  # revision -> when it was published
    leases: dict = field(default_factory=dict)  # revision -> until when
    receipts: dict = field(default_factory=dict)  # all of this epoch, acknowledged or not
    reconciling: bool = True
    lost: bool = False

    def lose(self):
        self.owed, self.leases, self.reconciling, self.lost = {}, {}, True, True

    def ready(self, now):
        due = [each for each in self.owed if self.leases.get(each, now + 1) <= now]
        fresh = [each for each in self.owed if each not in self.leases]
        return due + fresh[: UNACKNOWLEDGED - len(self.leases)]


class Subscriptions(ActorMachine):
    def __init__(self):
        super().__init__(
            max_backlog=BACKLOG, max_unacknowledged=UNACKNOWLEDGED, event_retention=RETENTION
        )
        self.models, self.published, self.stale = {}, 0, []
        self.restarted()

    def restarted(self):
        self.tenant = Tenant(self.actors)
        for model in self.models.values():
            model.leases = dict.fromkeys(model.leases, 0)

    @initialize()
    def begin(self):
        for id, channel in CHANNEL_OF.items():
            self.call(self.tenant.subscribe, channel, id)
            self.models[id] = Model()
        self.publish(channel=0, count=4)

    @rule(id=ids)
    def subscribe_again(self, id):
        self.call(self.tenant.unsubscribe, id)
        with pytest.raises(NotFound):
            self.call(self.tenant.state, id)
        self.call(self.tenant.subscribe, CHANNEL_OF[id], id)
        self.begin_epoch(id)

    @rule(id=ids)
    def reset(self, id):
        self.call(self.tenant.reset, id)
        self.begin_epoch(id)

    def begin_epoch(self, id):
        self.stale += self.models[id].receipts.values()
        self.models[id] = Model()

    @rule(id=ids)
    def reconcile(self, id):
        if not self.refused(id, self.tenant.reconcile):
            self.call(self.tenant.reconcile, id)
            self.models[id].reconciling = False

    def refused(self, id, operation):
        if self.models[id].lost:
            with pytest.raises(Conflict, match="reset_required"):
                self.call(operation, id)
        return self.models[id].lost

    @rule(channel=st.sampled_from([0, 0, 1]), count=st.sampled_from([1, 2, 4, 8]))
    def publish(self, channel, count):
        revisions = range(self.published, self.published + count)
        self.published += count
        self.call(partial(self.tenant.publish, *revisions, channel=channel))
        for id, model in self.models.items():
            if CHANNEL_OF[id] == channel and not model.lost:
                model.owed |= dict.fromkeys(revisions, self.now)
                if len(model.owed) > BACKLOG:
                    model.lose()

    @rule(id=ids, most=st.sampled_from([16, 2, 1]), lease=st.sampled_from([1, 30]))
    def poll(self, id, most, lease):
        if self.refused(id, self.tenant.poll):
            return
        model = self.models[id]
        receipts = self.call(self.tenant.poll, id, most, lease * SECOND)
        assert list(receipts) == model.ready(self.now)[:most]
        for revision, receipt in receipts.items():
            assert model.receipts.setdefault(revision, receipt) == receipt
            model.leases[revision] = self.now + lease * SECOND

    @rule(id=ids, picks=picks)
    def acknowledge(self, id, picks):
        """In any order, more than once, and long after the lease."""
        model = self.models[id]
        if self.refused(id, self.tenant.ack) or not model.receipts:
            return
        latest = sorted(model.receipts, reverse=True)[:UNACKNOWLEDGED]
        revisions = [latest[pick % len(latest)] for pick in picks]
        assert all(self.call(self.tenant.ack, id, *map(model.receipts.get, revisions)))
        for revision in revisions:
            model.owed.pop(revision, None)
            model.leases.pop(revision, None)

    @rule(id=ids, picks=picks)
    def work_a_little(self, id, picks):
        """Makes stragglers common: some are acknowledged, then the channel is reviewed."""
        self.poll(id, 16, 30)
        self.acknowledge(id, picks)
        self.wait(1)

    @rule(id=ids, over=st.sampled_from([0, 1]))
    def fill_to_the_cap(self, id, over):
        self.publish(CHANNEL_OF[id], BACKLOG + over - len(self.models[id].owed))

    @rule()
    def crash_after_handing_out(self):
        """Puts stragglers and leases into a snapshot."""
        for id in CHANNEL_OF:
            self.poll(id, 2, 30)
        self.wait(1)
        self.snapshot()
        self.crash()

    @precondition(lambda self: self.stale)
    @rule(id=ids)
    def acknowledge_in_vain(self, id):
        if not self.models[id].lost:
            assert not any(self.call(self.tenant.ack, id, *self.stale))

    @rule(seconds=st.sampled_from([1, 29, 30, 69]))
    def wait(self, seconds):
        self.pass_time(seconds)
        for model in self.models.values():
            if any(self.now - at >= RETENTION for at in model.owed.values()):
                model.lose()
        for channel in set(CHANNEL_OF.values()):
            ids = [id for id in CHANNEL_OF if CHANNEL_OF[id] == channel]
            held = self.actors.channels.get(self.call(self.tenant.state, ids[0]).channel).held
            owed = set().union(*(self.models[id].owed for id in ids))
            assert held == len(owed), "a channel keeps one copy of what is owed, and no more"

    @invariant()
    def every_subscription_agrees(self):
        async def states():
            return [await self.tenant.state(id) for id in self.models]

        for model, state in zip(self.models.values(), self.call(states), strict=True):
            backlog = state.backlog(self.actors.channels.end(state.channel))
            found = bool(state.lost), state.reconciling, backlog
            assert found == (model.lost, model.reconciling, len(model.owed))


TestSubscriptions = Subscriptions.TestCase
TestSubscriptions.settings = machine_settings(examples=30, steps=50)
