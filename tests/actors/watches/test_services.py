"""Watches without a schedule."""

import pytest

from tests.actors.watches.job import Job


def test_a_service_that_never_starts_expires_from_its_creation():
    job = Job(expire=60)
    job.wait(59.999)
    assert (job.state, job.events()) == ("new", [])
    job.wait(0.001)
    assert (job.state, job.events()) == ("expired", ["expired"])
    job.wait("400d")
    assert (job.state, job.events(), job.deadline) == ("expired", [], None)


def test_the_first_beat_opens_a_run_and_the_rest_raise_nothing():
    job = Job(expire=60)
    for _ in range(10):
        job.beat()
        job.wait(59)
    assert (job.state, job.events()) == ("running", ["started"])
    assert [entry.cause for entry in job.entries] == ["created", "started"]
    job.wait(1)
    assert job.events() == ["expired"]


@pytest.mark.parametrize(
    ("signal", "state"), [("beat", "running"), ("start", "running"), ("finish", "idle")]
)
def test_any_good_signal_ends_expired_with_one_event(signal, state):
    job = Job(expire=60)
    job.beat()
    job.wait(60)
    getattr(job, signal)()
    assert (job.state, job.events()) == (state, ["started", "expired", "recovered"])


@pytest.mark.parametrize("runs", [["a", "b", "c"], ["", "", ""]])
def test_a_service_that_keeps_failing_recovers_only_by_staying_alive(runs):
    job = Job(expire=60)
    for run in runs:
        job.start(run)
        job.keep_beating(run, every=10, times=5)
        job.fail(run)
    job.start(runs[0], ago="1h")
    job.keep_beating(runs[0], every=10, times=5)
    assert job.events() == ["started", "failed"] * 3 + ["started"]
    job.keep_beating(runs[0], every=10, times=1)
    assert (job.state, job.events()) == ("running", ["recovered"])


def test_a_start_that_silence_follows_does_not_end_failed():
    job = Job(expire=60)
    job.fail()
    job.start()
    job.wait("1h")
    job.beat()
    assert (job.state, job.events()) == ("failed", ["failed", "started"])


@pytest.mark.parametrize("rules", [{"expire": 60, "on_demand": True}, {"retire": "1h"}])
def test_only_a_success_ends_failed_for_a_job_that_is_meant_to_finish(rules):
    job = Job(**rules)
    job.fail()
    job.start()
    job.keep_beating(every=30, times=10)
    assert job.state == "failed"
    job.finish()
    assert job.events() == ["failed", "started", "recovered"]


def test_a_service_that_finishes_and_stays_away_expires():
    job = Job(expire=60)
    job.start()
    job.wait(10)
    job.finish()
    job.wait(59)
    assert job.state == "idle"
    job.wait(1)
    assert job.events() == ["started", "finished", "expired"]


def test_on_demand_silence_counts_only_during_a_run():
    job = Job(expire=60, on_demand=True)
    job.wait("1d")
    job.start()
    job.finish()
    job.wait("1d")
    job.beat()
    assert job.events() == ["started", "finished", "started"]
    job.wait(60)
    assert job.events() == ["expired"]


def test_a_repeated_finish_is_no_change():
    job = Job(expire=60)
    job.finish()
    job.wait(30)
    job.finish()
    assert (job.events(), job.deadline) == (["finished"], job.now + 60_000)


def test_overlapping_starts_do_not_put_off_retirement():
    job = Job(retire=100)
    for _ in range(2):
        job.start()
        job.wait(50)
    assert job.events() == ["started", "overdue"]
    job.start()
    job.beat()
    assert (job.state, job.events()) == ("overdue", [])
    job.finish()
    assert (job.state, job.events()) == ("idle", ["recovered"])


def test_a_run_counts_from_the_time_that_its_start_names():
    job = Job(retire=100)
    job.start(ago="1h")
    job.wait(0)
    assert job.events() == ["started", "overdue"]
    job.finish()
    assert job.entries[-1].duration_ms == 3_600_000


def test_lesser_trouble_shows_when_the_greater_ends():
    job = Job(expire=60, retire=100)
    job.start()
    job.wait(200)
    assert job.events() == ["started", "expired"]
    job.beat()
    assert (job.state, job.events()) == ("overdue", ["overdue"])


def test_each_failure_is_an_event_but_the_trouble_dates_from_the_first():
    job = Job(expire=60)
    job.fail()
    first = job.now
    job.wait(100)
    job.fail()
    assert (job.state, job.events(), job.status.since_ms) == ("failed", ["failed"] * 2, first)
