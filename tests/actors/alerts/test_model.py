"""What each kind of target knows, after any mix of trouble, silences, parents and restarts."""

import json
import random
from contextlib import AsyncExitStack

import pytest
import trio

from tests.actors.alerts.desk import ALERTMANAGER, HOOK, PAGER
from tocsin.actors.keys import Beat
from tocsin.actors.watches.messages import Pause, Resume
from tocsin.wire.watches import TROUBLE

# What a step sets off is over before the next: silences end halfway, and runs expire sooner.
STEP_SECONDS = 20
COMMON = {"expire": 3, "on_demand": True, "remind": 7.003}  # never just as a step begins
RULES = {
    "net": {},
    "host": {"depends_on": ("net",), "tags": ("db",), "tolerate": 1},
    "job": {"depends_on": ("host",), "tags": ("db",), "min_duration": 1},
}
ANCESTORS = {"net": [], "host": ["net"], "job": ["host", "net"]}
MOVES = ["fail", "succeed"] * 4 + ["start", "silence", "acknowledge"] * 2
MOVES += ["unsilence", "unacknowledge", "pause", "resume", "resume", "resume", "restart", "wait"]


class Model:
    """The watches' states are taken as they come. What follows from them is worked out anew."""

    def __init__(self, desk, chance):
        self.desk, self.chance, self.name = desk, chance, "job"
        self.silences, self.acknowledged, self.known = {}, {}, dict.fromkeys(RULES)

    def trouble(self, name):
        return self.desk.watch(name).status.announced

    def may_alert(self, name):
        status, now = self.desk.watch(name).status, trio.current_time()
        silenced = any(name in names and now < end for names, end in self.silences.values())
        behind = any(self.desk.watch(each).status.state in TROUBLE for each in ANCESTORS[name])
        return not (status.paused or silenced or behind)

    def may_remind(self, name):
        return bool(self.trouble(name)) and self.may_alert(name) and name not in self.acknowledged

    async def move(self, move):
        desk, pick = self.desk, self.chance.choice
        name = self.name = pick([*RULES, *[self.name] * 3])  # stories take several steps
        if move in ("fail", "succeed"):
            await getattr(desk, move)(name)
        elif message := {"start": Beat(2**60), "pause": Pause(), "resume": Resume()}.get(move):
            await desk.tell(name, message)
        elif move == "silence":
            seconds = STEP_SECONDS * pick([0.5, 2.5, 6.5])
            subject, names = pick([({"watch": name}, [name]), ({"tag": "db"}, ["host", "job"])])
            end = trio.current_time() + seconds
            self.silences[await desk.silence(seconds, **subject)] = names, end
        elif move == "unsilence":
            for id, (_, end) in list(self.silences.items()):
                if end > trio.current_time():
                    await desk.unsilence(id)
                del self.silences[id]
        elif move == "acknowledge" and self.trouble(name):
            await desk.acknowledge(name)
            self.acknowledged[name] = self.trouble(name)
        elif move == "unacknowledge":
            await desk.acknowledge(name, None)
            self.acknowledged.pop(name, None)
        self.forget_acknowledgements()

    def forget_acknowledgements(self):
        acknowledged = self.acknowledged.items()
        self.acknowledged = {name: it for name, it in acknowledged if it == self.trouble(name)}

    async def settle_and_check(self):
        before = {name: (self.may_alert(name), self.may_remind(name)) for name in RULES}
        await trio.sleep(STEP_SECONDS)
        self.forget_acknowledgements()
        notices, self.desk[HOOK].notices = self.desk[HOOK].notices, []
        for name, (could_alert, could_remind) in before.items():
            heard = [alert for each in notices for alert in each.alerts if alert.name == name]
            for alert in heard:
                state = None if alert.state == "recovered" else alert.state
                assert (state == self.known[name]) == alert.reminder, f"{name}: a repeat"
                assert not state or could_alert or self.may_alert(name), (
                    f"{name} should wait: {alert}"
                )
                self.known[name] = state
            if self.may_alert(name) or not self.trouble(name):
                assert self.known[name] == self.trouble(name)
            if self.trouble(name) and could_remind == self.may_remind(name):
                assert any(each.reminder for each in heard) == could_remind, f"{name}: reminders"
            handling = self.desk.actors.handlings.of(self.desk.watch(name).id)
            assert bool(handling.acknowledgement) == (name in self.acknowledged)
        alerted = {self.desk.watch(name).id for name, trouble in self.known.items() if trouble}
        assert self.open_incidents() == self.firing() == alerted

    def open_incidents(self):
        last = {each.incident: each for each in self.desk[PAGER].notices}
        return {key for key, notice in last.items() if not notice.resolves}

    def firing(self):
        keys = set()
        for notice in self.desk[ALERTMANAGER].notices:
            keys = (keys | {*notice.firing}) - {*notice.ended}
        return {json.loads(key)["watch_id"] for key in keys}


SEEDS = [*range(3), *(pytest.param(each, marks=pytest.mark.soak) for each in range(3, 40))]


@pytest.mark.parametrize("seed", SEEDS)
async def test_targets_know_just_what_they_should(desk, autojump_clock, seed):
    chance, targets = random.Random(seed), (HOOK, PAGER, ALERTMANAGER)
    model = Model(desk, chance)
    async with AsyncExitStack() as server:
        await server.enter_async_context(desk.open(*targets))
        for name, rules in RULES.items():
            await desk.put(name, **COMMON, **rules)
        for move in chance.choices(MOVES, k=70):
            if move == "restart":
                await server.aclose()
                await server.enter_async_context(desk.open(*targets))
            await model.move(move)
            await model.settle_and_check()
