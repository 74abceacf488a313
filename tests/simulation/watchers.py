"""Watched jobs, and one subscriber to them.

Each change makes one event, and none comes twice. A run ends once, and only by its own finish or
after it has fallen silent. No alarm goes off at the end of a stall.
"""

import json
from collections import Counter
from dataclasses import dataclass

from tests.simulation.clients import Cell
from tests.support.driving import MEMBER, epoch_of, key_of, subscription_of
from tocsin.actors.keys import Beat, Delete
from tocsin.actors.notifications import messages
from tocsin.actors.notifications.names import digest, receipt_digits
from tocsin.actors.refusals import Refusal
from tocsin.actors.watches.announcer import all_watches
from tocsin.actors.watches.messages import Describe, Identity, Pause, Put, Remove, Resume
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import address

_KEYS = {"backup": key_of(100), "report": key_of(101)}
_SUBSCRIPTION = subscription_of(100)
_EXPIRE = 300


@dataclass
class _Run:
    name: str  # of its watch
    number: int  # also its exit code, which tells its entry from all others
    sent_at: int
    failed: bool
    finish_sent: bool = False
    started_in: str | None = None  # the id of the watch that has confirmed it
    ended_in: str | None = None

    @property
    def id(self):
        return f"{self.number:036}"  # as long as a UUID, and so spent for as long


class Watchers:
    """What must be compared is asked in one batch, which no timer can come into."""

    def __init__(self, clients, chance):
        self._clients, self._chance = clients, chance
        self._cells = {name: Cell(f"watch {name}") for name in _KEYS}
        self._newest_entries = {}  # by watch id
        self._start = None  # of the subscription's epoch, once that is sure
        self._revisions_at_start, self._positions, self._acks_sent = {}, {}, set()
        self._runs, self._stall_ends = [], set()
        self.moves = [self._signal, self._run] * 2 + [self._replace, self.audit, self.audit]

    def _to_watch(self, name, message):
        return self._clients.actors.watches, address("acme", name), message

    def _to_subscription(self, message):
        return self._clients.actors.subscriptions, _SUBSCRIPTION, message

    def _replace(self):
        if self._newest_entries and self._chance.random() < 0.7:
            return
        name, moment = self._chance.choice(list(_KEYS)), self._clients.tick()
        identity = Identity(f"watch_{moment:030}", _KEYS[name], f"status {moment}")
        put = Put("acme", name, Rules(expire_ms=_EXPIRE, retire_ms=900), None, identity)
        self._cells[name].sent(moment, identity.id)
        batch = [self._to_watch(name, Remove()), self._to_watch(name, put)]
        self._clients.send_all(batch, lambda _: self._cells[name].confirmed(moment))

    def _signal(self):
        name, code = self._chance.choice(list(_KEYS)), self._clients.tick()
        signal = self._chance.choice([Beat(), Beat(code), Delete(), Delete(True, code, b"oops")])
        message = self._clients.actors.keys, _KEYS[name], signal
        if self._chance.random() < 0.1:
            message = self._to_watch(name, self._chance.choice([Pause(), Resume(), Resume()]))
        self._ask([message], lambda *_: None)

    def _run(self):
        """A signal of a new run or of a recent one, whatever that has sent before."""
        clients, chance = self._clients, self._chance
        self._runs = [run for run in self._runs[-4:] if clients.now - run.sent_at < 60_000]
        if not self._runs or chance.random() < 0.3:
            name, failed = chance.choice(list(_KEYS)), chance.random() < 0.5
            self._runs.append(_Run(name, clients.tick(), clients.now, failed))
        run = chance.choice(self._runs)
        finish = Delete(run.failed, run.number, None, run.id)
        signal = chance.choice([Beat(2**62, None, run.id), Beat(None, 0, run.id), finish])
        run.finish_sent |= signal is finish

        def confirmed(watch, _):
            if isinstance(watch, Refusal):
                return
            if signal is finish:
                clients.tally.update(["retried finishes"] * (run.ended_in == watch.id))
                run.ended_in = watch.id
            else:
                clients.tally.update(["overlapping runs"] * (len(watch.status.runs) > 1))
                run.started_in = watch.id
            self._check_runs(watch)

        batch = [
            (clients.actors.keys, _KEYS[run.name], signal),
            self._to_watch(run.name, Describe()),
        ]
        self._ask(batch, confirmed)

    def _check_runs(self, watch):
        for run in self._runs:
            is_open = watch.status.run(run.id) is not None
            if run.ended_in == watch.id:
                assert not is_open, f"the end of run {run.number} is forgotten"
            elif run.started_in == watch.id and not run.finish_sent:
                may_be_dead = self._clients.now - run.sent_at >= _EXPIRE
                assert is_open or may_be_dead, f"open run {run.number} is forgotten"

    def _ask(self, batch, then):
        """The batch, and then a look at each watch."""
        moment = self._clients.tick()

        def answered(replies, settled):
            watches = {}
            for cell, watch in zip(self._cells.values(), replies[len(batch) :], strict=True):
                cell.seen(moment, None if isinstance(watch, Refusal) else watch.id, settled)
                if not isinstance(watch, Refusal):
                    self._check_history(watch, settled)
                    self._check_runs(watch)
                    watches[watch.id] = watch.status.revision
            if settled:
                then(replies[len(batch) - 1], watches)

        looks = [self._to_watch(name, Describe()) for name in _KEYS]
        self._clients.read(None, None, [*batch, *looks], answered)

    def _check_history(self, watch, settled):
        entries = [entry for entry, _ in watch.history.entries()]
        known = self._newest_entries.get(watch.id, entries[0])
        assert known in entries, f"watch {watch.name} has forgotten {known}"
        endings = Counter(entry.exit_code for entry in entries if entry.exit_code)
        assert max(endings.values(), default=1) == 1, f"a run has ended twice: {endings}"
        self._stall_ends.add(self._clients.stalled_until)
        alarms = {entry.time_ms for entry in entries if entry.cause == "expired"}
        assert not alarms & self._stall_ends, "an alarm went off at the end of a stall"
        if settled:
            self._newest_entries[watch.id] = entries[0]

    def _subscribe(self):
        self._start, start = None, epoch_of(self._clients.tick())
        subscribe = messages.Subscribe(MEMBER.owner, digest("watches"), all_watches("acme"), start)

        def subscribed(_, revisions):
            self._start, self._revisions_at_start = start, revisions
            self._positions, self._acks_sent = {}, set()

        batch = map(self._to_subscription, (messages.Unsubscribe(MEMBER), subscribe))
        self._ask(list(batch), subscribed)

    def audit(self):
        if not (start := self._start):
            return self._subscribe()

        def polled(handout, revisions):
            if start is not self._start:
                return
            if isinstance(handout, Refusal) or handout.state.epoch != start.epoch:
                self._start = None
                return
            held = set()
            for position, (_, text) in zip(handout.positions, handout.events, strict=True):
                data = json.loads(text)["data"]
                change = data["resource"], int(data["revision"])
                first = self._positions.setdefault(change, (position, text))
                assert first == (position, text), f"{change} was announced twice"
                assert change[1] <= revisions.get(change[0], change[1]), f"{change} never happened"
                held.add(change)
            for id, revision in revisions.items():
                changes = range(self._revisions_at_start.get(id, 0) + 1, revision + 1)
                gap = {(id, each) for each in changes} - held - self._acks_sent
                assert not gap, f"changes were not announced: {sorted(gap)}"
            self._clients.tally["watch events"] += len(held - self._acks_sent)
            self._acks_sent |= held
            receipts = [receipt_digits(start.secret, each) for each in handout.positions]
            ack = messages.Acknowledge(MEMBER, start.epoch, receipts)
            self._clients.send(*self._to_subscription(ack), lambda _: None)

        return self._ask([self._to_subscription(messages.Poll(MEMBER, 1_000, 0, 0))], polled)
