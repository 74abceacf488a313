"""The rules that tolerate, that wait, that count from a finish, and that a signal ends."""

import pytest

from tests.actors.watches.job import Job, span
from tocsin.actors.watches import machine


def test_failures_and_missed_slots_count_together_until_a_success():
    job = Job(cron="0 * * * *", grace="1m", tolerate=2)
    for _ in range(2):
        job.fail()
        job.wait("61m")
        assert (job.state, job.status.setbacks) == ("idle", 2)
        job.finish()
    assert job.events() == ["finished", "finished"]
    assert [it.cause for it in job.entries[1:4]] == ["failed", "missed", "finished"]
    job.wait("2h")
    job.fail()
    assert (job.state, job.events()) == ("failed", ["failed"])


def test_the_third_missed_slot_is_trouble_at_its_own_deadline():
    job = Job(every="1h", grace="1m", tolerate=2)
    job.wait(span("3h1m") / 1000 - 1)
    assert job.state == "new"
    job.wait(1)
    assert job.events() == ["missed"]


def test_the_slots_of_an_outage_count_as_one():
    job = Job(cron="*/10 * * * *", grace="1m", tolerate=1)
    job.down_for("1h")
    job.wait("5m")
    assert (job.state, job.status.setbacks) == ("new", 1)
    job.wait("6m")
    assert job.state == "missed"


def test_a_failure_never_ends_trouble():
    job = Job(retire=10, tolerate=5)
    job.start()
    job.wait(10)
    job.fail()
    assert job.events() == ["started", "overdue", "failed"]


def test_a_service_that_stays_alive_is_forgiven():
    job = Job(expire=60, tolerate=1)
    for _ in range(2):
        job.fail()
        job.keep_beating(every=20, times=5)
    assert (job.state, job.status.setbacks, job.status.steady_run) == ("running", 0, "")


@pytest.mark.parametrize("schedule", [{"every": "1h"}, {"cron": "0 * * * *"}])
def test_a_slot_that_a_wrong_clock_excused_is_open_again(schedule):
    job = Job(**schedule, grace="1m", tolerate=1)
    slot_ms = job.status.slot_ms
    job.restart_on_a_clock_ahead_by("5h")
    job.wait("2m")
    assert job.status.setbacks == 1
    job.put_the_clock_right()
    assert (job.status.setbacks, job.status.slot_ms) == (0, slot_ms)


@pytest.mark.parametrize(("seconds", "state"), [(59.999, "failed"), (60, "idle")])
def test_a_run_that_succeeds_too_soon_has_failed(seconds, state):
    job = Job(every="1d", min_duration="1m")
    job.start()
    job.wait(seconds)
    job.finish()
    assert (job.state, job.entries[-1].too_short) == (state, state == "failed")


def test_a_run_of_unknown_length_is_never_too_short():
    job = Job(every="1d", min_duration="1m")
    job.finish()
    assert job.state == "idle"


@pytest.mark.parametrize(("from_finish", "missed"), [(True, False), (False, True)])
def test_the_period_may_count_from_the_finish(from_finish, missed):
    job = Job(every=2, grace=3, retire=3, from_finish=from_finish)
    for _ in range(3):
        job.start()
        job.wait(2)
        job.finish()
        job.wait(4)
    assert ("missed" in job.events()) == missed
    job.wait(1)
    assert job.state == "missed"


def test_no_slot_is_due_while_such_a_run_is_open_unless_it_is_outlived():
    job = Job(cron="* * * * *", grace=10, retire="1d", from_finish=True)
    job.start("a")
    job.wait("10m")
    assert job.state == "running"
    job.finish("b")
    job.wait(70)
    assert job.state == "missed"


@pytest.mark.parametrize(("rule", "trouble"), [("every", "missed"), ("expire", "expired")])
def test_a_watch_may_wait_for_its_first_signal(rule, trouble):
    job = Job(**{rule: 60}, grace=1, wait_for_first_signal=True)
    job.wait("30d")
    assert (job.state, job.deadline) == ("new", None)
    job.change(**{rule: 60}, grace=1)
    job.wait(59)
    assert job.state == "new"
    job.wait(2)
    job.change(**{rule: 60}, grace=1, wait_for_first_signal=True)
    job.finish()
    job.wait(61)
    assert job.events() == [trouble, "recovered", "finished", trouble]


@pytest.mark.parametrize("signal", ["beat", "start", "finish", "fail"])
def test_a_signal_ends_only_the_pauses_that_wait_for_one(signal):
    job = Job(expire=60, resume_on_signal=True)
    job.beat()
    job.pause()
    job.wait("1d")
    getattr(job, signal)()
    assert job.state == {"finish": "idle", "fail": "failed"}.get(signal, "running")
    job.pause(tag="db")
    getattr(job, signal)()
    assert job.state == "paused"


def test_a_pause_follows_its_rule_or_its_own_wish():
    job = Job(every=60, resume_on_signal=True)
    job.pause()
    job.change(every=60)
    job.finish()
    assert job.state == "paused"
    job.pause(until_signal=True)
    job.fail()
    assert (job.state, job.events()) == ("failed", ["failed"])


def test_resuming_afresh_forgets_the_trouble_and_the_last_signal():
    job = Job(every=60, wait_for_first_signal=True)
    job.fail()
    job.pause()
    status, entry = machine.resume_afresh(job.rules, job.status, job.now)
    assert (status.state, entry.event, entry.revision) == ("new", "recovered", 2)
