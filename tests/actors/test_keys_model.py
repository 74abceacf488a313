"""Keys against a dictionary, across time, sweeps, snapshots, restarts and crashes."""

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from tests.support.stepping import ActorMachine, machine_settings
from tocsin.actors.keys import EXPIRED, MISSING, NORMAL, RETIRABLE, YEAR_ONE, Beat, Check, Delete
from tocsin.actors.runtime.clock import DAY, SECOND

RETENTION = 8 * DAY
IDS = [bytes([number]) * 16 for number in range(5)]  # on every shard, and two on one
ids = st.sampled_from(IDS)
timeouts = st.sampled_from([None, 0, SECOND, 60 * SECOND, 4 * DAY, 30 * DAY])


class Keys(ActorMachine):
    def __init__(self):
        super().__init__(key_retention=RETENTION)
        self.model = {}

    def ask(self, id, message):
        return self.call(self.actors.runtime.ask, self.actors.keys, id, message)

    def expected(self, id, expire=None, retire=None):
        if id not in self.model:
            return MISSING, 0, 0
        reset, refresh = self.model[id]
        if expire is not None and self.now - refresh >= expire:
            return EXPIRED, reset, refresh
        if retire is not None and self.now - reset >= retire:
            return RETIRABLE, reset, refresh
        return NORMAL, reset, refresh

    @rule(id=ids)
    def beat(self, id):
        self.ask(id, Beat())
        self.model[id] = self.model.get(id, [self.now])[0], self.now

    @rule(id=ids, ahead=st.sampled_from([-(10**15), -40 * DAY, -1, 0, 1, DAY]))
    def beat_with_reset(self, id, ahead):
        reset = max(self.now + ahead, YEAR_ONE)
        self.ask(id, Beat(reset))
        self.model[id] = min(reset, self.now), self.now

    @rule(id=ids)
    def delete(self, id):
        self.ask(id, Delete())
        self.model.pop(id, None)

    @rule(id=ids, expire=timeouts, retire=timeouts)
    def check(self, id, expire, retire):
        assert self.ask(id, Check(expire, retire)) == self.expected(id, expire, retire)

    @rule(seconds=st.sampled_from([0.5, 1, 59, 4 * 86_400, 8 * 86_400 - 1]))
    def wait(self, seconds):
        self.pass_time(seconds)
        oldest = self.now - RETENTION
        self.model = {id: times for id, times in self.model.items() if times[1] > oldest}

    @invariant()
    def every_key_agrees(self):
        checks = [(self.actors.keys, id, Check()) for id in IDS]
        assert self.call(self.actors.runtime.ask_all, checks) == list(map(self.expected, IDS))


TestKeys = Keys.TestCase
TestKeys.settings = machine_settings(examples=12, steps=30)
