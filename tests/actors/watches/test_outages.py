"""Alarms around a time when the server was down or refusing writes."""

import pytest

from tests.actors.watches.job import Job, ms


def test_a_deadline_long_after_the_outage_stands():
    job = Job(expire="1h")
    job.beat()
    job.down_for("55m")
    job.wait(299.999)
    assert job.state == "running"
    job.wait(0.001)
    assert job.state == "expired"


def test_a_deadline_just_after_a_stall_waits_for_the_beat_after_the_lost_one():
    job = Job(expire=60)
    job.beat()
    job.wait(45)
    job.down_for(10)
    job.wait(45)
    job.beat()
    job.wait(59.999)
    assert job.events() == ["started"]
    job.wait(0.001)
    assert job.events() == ["expired"]


def test_a_second_outage_does_not_use_up_the_wait_after_the_first():
    job = Job(expire=60)
    job.beat()
    for _ in range(3):
        job.down_for("1d")
        job.wait(1)
    job.wait(55)
    job.beat()
    assert job.events() == ["started"]


def test_a_server_that_never_listens_for_long_still_raises_the_alarm_in_the_end():
    job = Job(expire=2)
    for _ in range(3_550):
        job.down_for(0.25)
    assert job.events() == []
    for _ in range(100):
        job.down_for(0.25)
    assert job.events() == ["expired"]


@pytest.mark.parametrize(
    ("rules", "trouble", "wait"),
    [
        ({"expire": 60}, "expired", 60),
        ({"expire": "1h"}, "expired", 300),
        ({"retire": 90}, "overdue", 90),
        ({"every": "1h", "grace": 20, "retire": "9d"}, "missed", 20),
    ],
)
def test_an_alarm_that_fell_due_meanwhile_waits_for_its_own_timeout(rules, trouble, wait):
    job = Job(**rules)
    job.start()
    job.down_for("1d")
    job.wait(wait - 0.001)
    assert job.events() == ["started"]
    job.wait(0.001)
    assert job.events() == [trouble]


def test_a_job_that_lived_through_each_outage_raises_nothing():
    job = Job(expire=60)
    job.beat()
    for _ in range(3):
        job.down_for("1h")
        job.wait(59)
        job.beat()
    assert job.events() == ["started"]


@pytest.mark.parametrize(("up", "down"), [(5, 5), (20, 1), (16, 600), (59, 0.5), (3, 1)])
def test_between_repeated_stalls_the_alarm_waits_until_the_server_has_listened_enough(up, down):
    job, listened = Job(expire=60), 0
    job.down_for("1h")
    while job.state == "new":
        job.wait(up)
        job.down_for(down)
        listened += up
    assert 60 <= listened <= 900


def test_an_alarm_is_not_raised_again_after_a_restart():
    job = Job(expire=60)
    job.wait(60)
    job.down_for("1h")
    job.wait("1h")
    assert job.events() == ["expired"]


def test_a_change_of_tags_neither_ends_nor_extends_the_wait():
    job = Job(expire=60)
    job.down_for("1h")
    job.wait(30)
    job.change(expire=60, tags=("db",))
    assert job.deadline == job.now + 30_000


def test_one_signal_settles_the_slots_whose_signals_the_outage_lost():
    job = Job(cron="* * * * *")
    job.down_for("3m")
    job.wait_until("2026-01-05T12:04:01")
    job.finish()
    assert job.status.slot_ms == ms("2026-01-05T12:05")


@pytest.mark.parametrize("rules", [{"cron": "@hourly"}, {"every": "1h"}])
def test_a_start_that_the_outage_held_up_settles_the_slots_that_it_covered(rules):
    job = Job("2026-01-05T12:00", retire="1d", **rules)
    job.down_for("210m")
    job.start(ago="150m")
    job.wait("30m")
    assert job.events() == ["started"]


def test_a_slot_after_the_end_of_a_pause_is_not_forgiven_for_an_outage():
    job = Job(cron="@daily")
    job.pause("1h")
    job.down_for("1d")
    job.wait(299.999)
    assert job.state == "new"
    job.wait(0.001)
    assert job.events() == ["missed"]
