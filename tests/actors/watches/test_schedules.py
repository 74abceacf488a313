"""Watches with `cron` or `every`."""

import random

import pytest

from tests.actors.watches.job import Job, ms

HOURLY = "0 * * * *"


@pytest.mark.parametrize("rules", [{"cron": HOURLY}, {"every": "1h"}])
def test_a_slot_is_missed_when_its_grace_ends(rules):
    job = Job("2026-01-05T12:00", **rules)
    job.wait_until("2026-01-05T13:04:59.999")
    assert job.state == "new"
    job.wait("3d")
    assert (job.events(), job.status.since_ms) == (["missed"], ms("2026-01-05T13:05"))


@pytest.mark.parametrize(
    ("signal", "event"),
    [("start", "started"), ("beat", "finished"), ("finish", "finished"), ("fail", "failed")],
)
def test_each_signal_meets_a_slot_when_no_run_is_open(signal, event):
    job = Job(cron=HOURLY)
    job.wait_until("2026-01-05T13:04")
    getattr(job, signal)()
    assert (job.events(), job.status.slot_ms) == ([event], ms("2026-01-05T14:00"))


@pytest.mark.parametrize(("time", "slot"), [("12:58:59.999", "13:00"), ("12:59:00", "14:00")])
def test_a_signal_may_be_a_minute_early(time, slot):
    job = Job(cron=HOURLY)
    job.wait_until(f"2026-01-05T{time}")
    job.finish()
    assert job.status.slot_ms == ms(f"2026-01-05T{slot}")


def test_one_signal_meets_one_slot_so_half_the_runs_are_not_enough():
    job = Job(cron="* * * * *")
    for _ in range(6):
        job.wait("2m")
        job.finish()
    assert "missed" in job.events()


def test_the_signal_that_ends_missed_settles_all_earlier_slots():
    job = Job(cron="* * * * *")
    job.wait_until("2026-01-05T15:00:01")
    job.finish()
    assert (job.events(), job.status.slot_ms) == (["missed", "recovered"], ms("2026-01-05T15:01"))


def test_an_early_signal_after_a_miss_meets_the_coming_slot():
    job = Job(cron="@daily")
    job.wait_until("2026-01-06T23:59:58")
    job.finish()
    job.wait("1h")
    assert job.events() == ["missed", "recovered"]


def test_beats_and_the_finish_of_a_long_run_meet_no_slot():
    job = Job(cron=HOURLY, retire="3h")
    job.wait_until("2026-01-05T13:00")
    job.start()
    job.wait_until("2026-01-05T14:01")
    job.beat()
    job.finish()
    job.wait("4m")
    assert job.events() == ["started", "finished", "missed"]


def test_a_start_that_is_sent_again_meets_no_second_slot():
    job = Job(cron=HOURLY, retire="3h")
    job.wait_until("2026-01-05T13:00")
    job.start()
    job.wait("1h")
    job.start(ago="1h")
    job.wait("5m")
    assert job.events() == ["started", "missed"]


def test_without_retire_grace_limits_a_runs_silence():
    job = Job(every="1d", grace=90)
    job.start()
    job.keep_beating(every=89, times=10)
    job.wait(89.999)
    assert job.state == "running"
    job.wait(0.001)
    job.beat()
    assert job.events() == ["started", "overdue", "recovered"]


@pytest.mark.parametrize("rules", [{"cron": HOURLY}, {"every": "1h"}])
def test_without_retire_a_run_may_last_until_the_next_slots_deadline(rules):
    job = Job("2026-01-05T12:00", **rules)
    job.wait("1h")
    job.start("long")
    job.keep_beating("long", every=30, times=120)
    job.start("next")
    job.finish("next")
    job.keep_beating("long", every=30, times=20)
    assert (job.state, job.status.since_ms) == ("overdue", ms("2026-01-05T14:05"))


def test_with_retire_a_run_may_be_silent_for_all_of_it():
    job = Job(every="1d", grace=90, retire="1h")
    job.start()
    assert job.deadline == job.now + 3_600_000


def test_runs_without_ids_that_keep_dying_stay_overdue_until_one_finishes():
    job = Job(every="1h")
    for _ in range(3):
        job.start()
        job.keep_beating(every=10, times=3)
        job.wait(3_570)
    job.finish()
    assert job.events() == ["started", "overdue", "recovered"]


def test_expire_counts_only_during_a_run():
    job = Job(every="1d", expire=30)
    job.wait("1h")
    job.start()
    job.wait(30)
    job.finish()
    job.wait("1h")
    assert job.events() == ["started", "expired", "recovered"]


def test_only_a_success_clears_a_failure():
    job = Job(every="1h")
    job.fail()
    job.wait("2h")
    job.start()
    job.beat()
    assert (job.state, job.events()) == ("failed", ["failed", "started"])
    job.finish()
    assert (job.state, job.events()) == ("idle", ["recovered"])


def test_every_counts_from_the_last_run_however_early_it_came():
    job = Job(every="1h")
    job.wait("10m")
    job.beat()
    assert job.deadline == job.now + 65 * 60_000


@pytest.mark.parametrize(
    ("cron", "first", "second"),
    [
        ("@monthly", "2026-02-01", "2026-03-01"),
        ("@YEARLY", "2027-01-01", "2028-01-01"),
        ("0 0 29 2 *", "2028-02-29", "2032-02-29"),
        ("0 0 L * *", "2026-01-31", "2026-02-28"),
    ],
)
def test_long_schedules(cron, first, second):
    job = Job(cron=cron)
    job.wait_until(f"{first}T00:01")
    job.finish()
    job.wait_until(f"{second}T00:04")
    assert job.events() == ["finished"]
    job.wait("1m")
    assert job.events() == ["missed"]


def test_a_signal_that_overtakes_a_late_tick_settles_all_earlier_slots():
    job = Job(cron="* * * * *", grace=1)
    job.now = ms("2026-01-05T12:02:00.500")
    job.finish()
    job.wait(30)
    assert job.events() == ["finished"]


@pytest.mark.parametrize("rules", [{"cron": HOURLY}, {"every": "1h"}])
def test_two_hung_runs_that_repeat_their_start_times_meet_no_more_slots(rules):
    job = Job("2026-01-05T12:00", retire="1d", **rules)
    for _ in range(2):
        job.wait("1h")
        job.start()
    for minutes in range(1, 120):
        job.wait("1m")
        job.start(ago=f"{minutes + 60}m")
        job.start(ago=f"{minutes}m")
    assert (job.events(), job.status.since_ms) == (["started", "missed"], ms("2026-01-05T15:05"))


def test_a_start_that_arrives_late_meets_its_own_slot_and_not_the_next():
    job = Job(cron=HOURLY, retire="3h")
    job.wait_until("2026-01-05T13:59:30")
    job.start(ago=3570)
    job.wait("6m")
    assert job.events() == ["missed", "recovered", "missed"]


@pytest.mark.parametrize("day", ["2026-03-28T20:00:30", "2026-10-24T20:00:30"])
@pytest.mark.parametrize("cron", ["* * * * *", "*/20 * * * *", HOURLY, "30 3 * * *", "0 2-5 * * *"])
def test_an_unpunctual_job_is_well_through_a_change_of_the_clocks_until_it_dies(day, cron):
    job, chance = Job(day, cron=cron, timezone="Europe/Helsinki", grace=30), random.Random(day)
    slot_ms, end_ms = job.status.slot_ms, job.now + 8 * 3_600_000
    while slot_ms < end_ms:
        job.wait((slot_ms + chance.randrange(-20_000, 20_000) - job.now) / 1000)
        job.start()
        job.wait(5)
        job.finish()
        if chance.random() < 0.2:
            job.down_for(1)
        slot_ms = job.rules.slot_after(slot_ms)
    assert set(job.events()) == {"started", "finished"}
    job.wait("2d")
    assert (job.events(), job.status.since_ms) == (["missed"], slot_ms + 30_000)
