"""Runs that have ids, and overlap."""

import pytest

from tests.actors.watches.job import Job
from tocsin.actors.watches.runs import MOST_ENDED, MOST_OPEN, EndedRuns, Ending

A_UUID = "0b9f6c1e-7a52-4d0b-9a57-0e6f1c2d8b34"


def overlapping(*runs, **rules):
    job = Job(**rules)
    for run in runs:
        job.start(run)
        job.wait(10)
    job.events()
    return job


@pytest.mark.parametrize(
    ("ended", "hung", "took", "due"), [("a", "b", 20, 90), ("b", "a", 10, 80), ("", "a", None, 80)]
)
def test_a_finish_closes_only_its_own_run(ended, hung, took, due):
    job = overlapping("a", "b", retire=100)
    job.finish(ended)
    assert hung in job.open
    assert ended not in job.open
    assert job.entries[-1].duration_ms == (took and took * 1000)
    job.wait(due - 0.001)
    assert job.state == "running"
    job.wait(0.001)
    assert job.events() == ["finished", "overdue"]


def test_short_runs_never_clear_the_overdue_of_one_that_is_alive():
    job = overlapping("hung", retire=30)
    for number in range(20):
        job.keep_beating("hung", every=20, times=1)
        job.start(f"short{number}")
        job.finish(f"short{number}")
        assert job.state == "overdue"
    job.finish("hung")
    assert (job.state, job.events().count("recovered")) == ("idle", 1)


def test_the_beats_of_one_run_do_not_hide_the_silence_of_another():
    job = overlapping("a", "b", expire=60, on_demand=True)
    job.keep_beating("b", every=10, times=30)
    assert (job.state, job.events()) == ("expired", ["expired"])
    job.beat("a")
    assert job.events() == ["recovered"]


def test_a_steady_runs_beats_still_count_once_another_has_begun():
    job = overlapping("a", expire=60)
    job.keep_beating("a", every=50, times=3)
    job.wait(30)
    job.start("b")
    assert job.deadline == job.now + 30_000


@pytest.mark.parametrize("rules", [{"every": "1d"}, {"retire": 90}, {"expire": 60, "every": "1d"}])
def test_a_dead_run_is_given_up_when_a_later_one_succeeds(rules):
    job = overlapping("dead", **rules)
    job.wait("1h")
    job.start("next")
    job.fail("next")
    assert job.open == ["dead"]
    job.start("last")
    job.finish("last")
    assert (job.state, job.open) == ("idle", [])


def test_the_success_of_an_earlier_run_gives_up_no_later_one():
    job = overlapping("early", "dead", every="1d")
    job.keep_beating("early", every=50, times=20)
    job.finish("early")
    job.wait("1h")
    assert (job.state, job.open) == ("overdue", ["dead"])


def test_a_death_that_a_success_has_overtaken_still_raises_its_alarm_for_a_while():
    job = overlapping("dead", "next", retire="1h")
    job.finish("next")
    job.wait("1h")
    assert job.events() == ["finished", "overdue"]
    job.wait(60)
    assert (job.state, job.events()) == ("idle", ["recovered"])


def test_a_run_whose_finish_an_outage_may_have_lost_is_given_up_quietly():
    job = overlapping("lost", retire="1h")
    job.down_for("2m")
    job.start("next")
    job.finish("next")
    job.wait("1d")
    assert job.events() == ["started", "finished"]


def test_a_restarted_service_outlives_the_run_that_was_killed():
    job = overlapping("killed", expire=60)
    job.wait("5m")
    job.start("new")
    job.keep_beating("new", every=10, times=6)
    assert (job.open, job.events()) == (["new"], ["expired", "started", "recovered"])


def test_a_start_that_is_sent_again_changes_neither_limit_nor_slot():
    job = overlapping("a", cron="* * * * *", retire=100)
    before = job.deadline, job.status.slot_ms
    job.start("a")
    assert (job.deadline, job.status.slot_ms, job.events()) == (*before, [])


def test_a_beat_whose_start_was_lost_opens_its_run_and_is_no_success():
    job = Job(every="1d", retire=100)
    job.fail()
    job.wait(100)
    job.beat("a", running=40)
    assert (job.state, job.open, job.deadline) == ("failed", ["a"], job.now + 60_000)


def test_a_jobs_own_plain_beats_go_to_its_run():
    job = Job(expire=60)
    job.beat()
    job.start("a")
    job.keep_beating(every=50, times=5)
    assert (job.state, job.open) == ("running", ["a"])


def test_more_runs_than_the_limit_lose_neither_a_failure_nor_an_alarm():
    job = overlapping("hung", retire=30, expire="1d")
    job.wait(20)
    for number in range(MOST_OPEN + 50):
        job.start(f"run{number}")
        assert job.state == "overdue"
    assert (len(job.open), job.open[-1]) == (MOST_OPEN, f"run{MOST_OPEN + 49}")
    assert "run0" not in job.open
    job.beat("run0", running=1)
    job.fail("run0")
    assert (job.state, len(job.open)) == ("failed", MOST_OPEN)


@pytest.mark.parametrize(("run", "window"), [("nightly", 30_000), (A_UUID, 600_000)])
def test_an_ended_runs_id_is_spent_for_a_while(run, window):
    ended = EndedRuns().adding(Ending(run, True), 0).adding(Ending("other", False), 1)
    assert ended.ending(run, window - 1) == Ending(run, True)
    assert ended.ending(run, window) is None
    fresh = EndedRuns().adding(Ending("last", False), window + 30_000)
    assert ended.adding(Ending("last", False), window + 30_000) == fresh


def test_only_so_many_ended_runs_are_remembered():
    ended = EndedRuns()
    for number in range(MOST_ENDED + 1):
        ended = ended.adding(Ending(str(number), False), 0)
    assert (ended.ending("0", 0), ended.ending("1", 0)) == (None, Ending("1", False))
