"""A status of format 1, which had one run and one pause, goes on under the present rules."""

import pytest

from tests.actors.watches.job import Job
from tocsin.actors.format_1.watches import PARTS, RECORDS
from tocsin.actors.runtime.kind import from_plain
from tocsin.actors.watches.state import Stepped, Watch


def carried_over(job, *, run=None, slot=None, trouble=None, paused_until=None):
    flags = [trouble == name for name in ("failed", "expired", "overdue", "missed")]
    pause = [paused_until is not None, paused_until]
    status = [job.now, job.now, job.now, run, run, slot, *flags, *pause, [], trouble, 7]
    entry = [job.now, "failed", "failed", "failed", 7, None, 1]
    event = RECORDS["watch.stepped"](["watch.stepped", job.now, status, entry, "Ошибка"])
    stepped = from_plain(event, Stepped)
    assert stepped.output == "Ошибка".encode()
    job.status = stepped.status


@pytest.mark.parametrize("trouble", ["failed", "expired", "overdue"])
def test_an_open_run_keeps_its_trouble_and_its_duration(trouble):
    job = Job(expire=60, retire=100)
    carried_over(job, run=job.now - 200_000, trouble=trouble)
    assert job.state == trouble
    job.finish()
    last = job.entries[-1]
    assert (last.event, last.revision, last.duration_ms) == ("recovered", 8, 200_000)


def test_a_missed_slot_and_a_timed_pause_stay():
    job = Job(every="1h")
    carried_over(job, slot=job.now - 600_000, trouble="missed", paused_until=job.now + 5_000)
    assert job.state == "paused"
    job.wait(5)
    assert (job.state, job.events()) == ("missed", [])


def test_packed_entries_keep_their_meaning_and_their_output():
    records = b"".join(bytes(8) + bytes([n, n % 8, n % 8]) + bytes(24) for n in range(11))
    status = [0, 0, *[None] * 4, *[False] * 5, None, [], None, 0]
    old = ["acme", "job", "id", b"key", "status", 0, 0, [1000], status, [records, ["x" * 10_000]]]
    [[_, converted]] = PARTS["watch"]([[b"address", old]])
    history = from_plain(converted, Watch).history
    entries = [entry for entry, _ in history.entries()]
    assert " ".join(entry.cause for entry in entries) == (
        "created changed paused resumed started beat finished failed expired overdue missed"
    )
    assert " ".join(f"{entry.state}/{entry.event}" for entry in entries[:8]) == (
        "paused/None failed/started expired/finished overdue/failed missed/expired "
        "running/overdue idle/missed new/recovered"
    )
    [(failure, output)] = history.failures()
    assert (failure.cut, output, history.ping_count) == (True, b"x" * 10_000, 3)
