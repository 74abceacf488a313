"""A system clock that is wrong for a while, or at a start."""

import pytest

from tests.actors.watches.job import Job, ms

HOUR, YEAR = 3_600, 365 * 86_400


def met_today(**rules):
    job = Job("2026-01-05T01:00", cron="0 2 * * *", **rules)
    job.wait_until("2026-01-05T02:00:05")
    job.finish()
    job.wait("30m")
    job.events()
    return job


@pytest.mark.parametrize("error", [HOUR, -HOUR, 25 * HOUR, -25 * HOUR, YEAR, -YEAR])
def test_a_clock_that_is_wrong_for_seconds_changes_nothing(error):
    job = met_today()
    job.set_system_clock(error)
    job.wait(3)
    job.set_system_clock(0)
    job.wait("1h")
    assert (job.events(), job.deadline) == ([], ms("2026-01-06T02:05"))


def test_slots_follow_a_clock_that_stays_changed():
    job = met_today()
    job.set_system_clock(HOUR)
    assert job.deadline == ms("2026-01-06T01:05")


@pytest.mark.parametrize("error", [25 * HOUR, YEAR])
def test_a_miss_by_a_fast_clock_is_withdrawn(error):
    job = met_today()
    job.set_system_clock(error)
    job.wait("10m")
    job.set_system_clock(0)
    assert (job.events(), job.deadline) == (["missed", "recovered"], ms("2026-01-06T02:05"))


def test_a_slot_that_was_met_by_a_fast_clock_is_open_again():
    job = met_today()
    job.set_system_clock(YEAR)
    job.finish()
    job.set_system_clock(0)
    assert job.deadline == ms("2026-01-06T02:05")


def test_a_run_that_a_slow_clock_took_for_early_meets_its_slot_after_all():
    job = Job("2026-01-05T01:00", cron="0 2 * * *")
    job.set_system_clock(-HOUR)
    job.wait("1h")
    job.finish()
    job.wait("10m")
    job.set_system_clock(0)
    job.wait("1h")
    assert (job.events(), job.deadline) == (["finished"], ms("2026-01-06T02:05"))


@pytest.mark.parametrize("error", [HOUR, -HOUR, YEAR, -YEAR])
def test_a_true_miss_outlasts_a_wrong_clock(error):
    job = met_today()
    job.wait("1d")
    job.set_system_clock(error)
    job.wait("10m")
    job.set_system_clock(0)
    assert (job.state, job.events()) == ("missed", ["missed"])


RULES = [{"cron": "@monthly"}, {"every": "30d"}, {"expire": "1d"}]


@pytest.mark.parametrize("rules", [*RULES, {"retire": "1d"}])
@pytest.mark.parametrize("running", [False, True])
def test_a_start_a_year_ahead_leaves_no_verdict(rules, running):
    job = Job(grace="1h", **rules)
    job.start("a") if running else job.finish()
    before = job.state, job.deadline
    job.restart_on_a_clock_ahead_by("365d")
    job.wait("10m")
    job.put_the_clock_right()
    assert (job.state, job.deadline, job.status.announced) == (*before, None)


@pytest.mark.parametrize("rules", RULES)
def test_signals_under_a_wrong_clock_count_at_their_true_times(rules):
    job, twin = Job(**rules), Job(**rules)
    job.restart_on_a_clock_ahead_by("365d")
    for each in (job, twin):
        each.wait(60)
        each.finish()
        each.wait(60)
    job.put_the_clock_right()
    assert (job.deadline, job.status.signal_ms) == (twin.deadline, twin.status.signal_ms)


@pytest.mark.parametrize("rules", RULES)
def test_a_timed_pause_that_a_wrong_clock_ended_comes_back(rules):
    job = Job(**rules)
    job.pause("2h")
    until = job.status.paused_until_ms
    job.restart_on_a_clock_ahead_by("365d")
    job.wait("10m")
    job.put_the_clock_right()
    assert (job.state, job.status.paused_until_ms) == ("paused", until)
    assert job.events()[1:] == ["recovered"]
    job.wait("3h")
    assert (job.state, job.events()) == ("new", [])


def test_a_pause_that_began_under_a_wrong_clock_keeps_its_length():
    job = Job(expire="1d")
    job.restart_on_a_clock_ahead_by("365d")
    job.pause("2h")
    job.put_the_clock_right()
    assert job.status.paused_until_ms == job.now + 2 * 3_600_000


def test_trouble_from_before_the_wrong_start_stays():
    job = Job(every="1h", retire=60)
    job.start("a")
    job.wait("2h")
    job.restart_on_a_clock_ahead_by("365d")
    job.put_the_clock_right()
    assert job.state == "overdue"
    job.finish("a")
    assert job.state == "missed"
