"""`pytest -m soak -s tests/simulation` runs 100,000 crashes, from SIMULATION_SEED on."""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.simulation.disk import SimulatedFile
from tests.simulation.world import CRASHES_PER_SEED, Violation, simulate
from tests.support.processes import environment
from tocsin.actors.notifications.delivery import Delivery
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.pump.intake import Intake
from tocsin.actors.runtime.hearing import Hearing
from tocsin.actors.runtime.journal import Commit, Journal
from tocsin.actors.streams import hub
from tocsin.actors.watches.runs import EndedRuns
from tocsin.persistence import manifest
from tocsin.persistence.store import Store

_FILES = {
    "log": ("create", "write", "sync", "synced", "read", "remove"),
    "snapshot": ("create", "write", "sync", "synced", "read", "remove"),
    "MANIFEST.new": ("create", "write", "sync", "synced", "rename"),
}
# A simulation that never met one of these would prove less than it seems to.
MUST_HAPPEN = {
    *(f"crash: {step} {file}" for file, steps in _FILES.items() for step in steps),
    *("crash: read MANIFEST", "crash: sync directory", "clean stops", "shard failures"),
    *("reset: backlog", "reset: retention", "reset: log gap", "refused", "delivered"),
    *("watch events", "inline commits", "offloaded commits", "stalls", "hung writes"),
    *("overlapping runs", "retried finishes", "carried acks"),
    *("streamed", "streamed after a restart"),
    *("stream reset: backlog", "stream reset: expired", "stream reset: log gap"),
}


def simulate_all(first_seed, crashes):
    seeds = range(first_seed, first_seed + crashes // CRASHES_PER_SEED)
    return sum(map(simulate, seeds), Counter())


def test_the_promises_hold_through_a_thousand_crashes():
    assert MUST_HAPPEN - simulate_all(0, 1_000).keys() == set()


@pytest.mark.soak
def test_the_promises_hold_through_a_hundred_thousand_crashes():
    first_seed = int(os.environ.get("SIMULATION_SEED") or int.from_bytes(os.urandom(4)))
    print(f"\nSIMULATION_SEED={first_seed}")
    tally = simulate_all(first_seed, 100_000)
    print(json.dumps(tally, indent=1, sort_keys=True))
    assert MUST_HAPPEN - tally.keys() == set()


def test_a_crash_at_each_step_in_turn_of_one_run_loses_nothing():
    tally = sum((simulate(6, 1, first_crash_after=step) for step in range(200)), Counter())
    assert {"crash: remove log", "crash: remove snapshot"} <= tally.keys()


def test_a_seed_replays_in_another_process():
    code = "from tests.simulation.world import simulate; print(sorted(simulate(3).items()))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=environment(PYTHONHASHSEED="1"), text=True
    )
    assert printed == f"{sorted(simulate(3).items())}\n"


@contextmanager
def replace_without_syncing_the_directory(disk, name):
    yield (file := disk.create(f"{name}.new"))
    file.sync()
    disk.rename(f"{name}.new", name)


def commit_without_syncing(store, frame):
    store._file.write(store._offset, frame)


def answer_at_once(journal, commit=Journal.commit, **options):
    while journal.next.replies:
        caller, reply = journal.next.replies.pop(0)
        caller.answer(reply)
    commit(journal, **options)


def never_too_far_behind(subscriptions, id, state, cause, lose=Subscriptions._lose):
    return () if cause in ("backlog", "retention") else lose(subscriptions, id, state, cause)


def settle_without_storing(delivery, state, part, now, settling=Delivery._settling):
    return settling(delivery, state, part, now)[0], []


async def ignore(*_):
    pass


async def attach_to_a_stream_that_seems_new(intake, stream, attach=Intake.attach):
    await attach(intake, stream)
    await intake._lose("log replaced", "")


def resume_at_the_end(stream, states):
    if not stream.last_id:
        raise hub.Lost(hub.NEW)
    return hub.Cursor.at_end(stream.channels, states)


def never_resume(stream, states):
    raise hub.Lost("expired" if stream.last_id else hub.NEW)


LOSS = "should be one of|silent gap|which it acknowledged|forgotten|not announced|no longer|Damage"
MUTATIONS = {
    "no sync of a commit": (Store, "_write", commit_without_syncing, LOSS),
    "no sync of a manifest or snapshot": (SimulatedFile, "sync", lambda _: None, "Damage"),
    "no directory sync": (manifest, "replacing", replace_without_syncing_the_directory, LOSS),
    "no gap check in a channel": (Subscriptions, "_lose", never_too_far_behind, "gap|actor failed"),
    "no gap check in the pump": (Intake, "_lose", ignore, "silent gap"),
    "a stream that skips what it missed": (hub, "_resumed", resume_at_the_end, "stream has a"),
    "a stream that is always reset": (hub, "_resumed", never_resume, "stream is reset without"),
    "replies before the commit": (Journal, "commit", answer_at_once, LOSS),
    "checks that wait for no commit": (Commit, "changes", lambda *_: False, LOSS),
    "trust in the page cache": (Store, "_secure_last_frame", lambda _: None, LOSS),
    "carried acks that are not stored": (Delivery, "_settling", settle_without_storing, LOSS),
    "deaf to stalls": (Hearing, "last_break", lambda _: 0, "end of a stall"),
    "no memory of ended runs": (EndedRuns, "ending", lambda *_: None, "end of run|ended twice"),
    "a reset at every start": (
        Intake,
        "attach",
        attach_to_a_stream_that_seems_new,
        "without cause",
    ),
}


@pytest.mark.parametrize("name", MUTATIONS)
def test_the_simulation_finds(name, monkeypatch):
    *mutation, symptom = MUTATIONS[name]
    monkeypatch.setattr(*mutation)
    with pytest.raises(Violation, match=symptom):
        simulate_all(0, 5_000)
