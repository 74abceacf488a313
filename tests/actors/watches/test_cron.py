from itertools import pairwise

import pytest

from tests.actors.watches.job import ms
from tocsin.actors.watches.cron import next_due


def slots(cron, zone, after, count):
    found = [ms(after)]
    for _ in range(count):
        found.append(next_due(cron, zone, found[-1]))
    return found[1:]


def test_a_skipped_time_is_due_at_the_jump():
    assert slots("30 3 * * *", "Europe/Helsinki", "2026-03-28T12:00", 2) == [
        ms("2026-03-29T04:00+03:00"),
        ms("2026-03-30T03:30+03:00"),
    ]


def test_two_skipped_times_are_one_slot():
    assert slots("15,45 3 * * *", "Europe/Helsinki", "2026-03-28T12:00", 2) == [
        ms("2026-03-29T04:00+03:00"),
        ms("2026-03-30T03:15+03:00"),
    ]


def test_a_repeated_time_is_due_once():
    assert slots("30 3 * * *", "Europe/Helsinki", "2026-10-24T12:00", 2) == [
        ms("2026-10-25T03:30+03:00"),
        ms("2026-10-26T03:30+02:00"),
    ]


def test_the_second_pass_of_a_repeated_hour_does_not_look_back():
    after = "2026-10-25T03:10+02:00"
    assert slots("30 3 * * *", "Europe/Helsinki", after, 1) == [ms("2026-10-26T03:30+02:00")]


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "America/Santiago"])
def test_a_year_has_one_daily_slot_for_each_day(zone):
    for cron in ("0 0 * * *", "15 2 * * *", "45 1 * * *"):
        found = slots(cron, zone, "2026-01-01T18:00", 366)
        assert found[-1] - found[0] == 365 * 86_400_000


@pytest.mark.parametrize("day", ["2026-03-28T12:00", "2026-10-24T12:00"])
def test_a_wildcard_schedule_keeps_its_pace_when_the_clocks_change(day):
    found = slots("*/20 * * * *", "Europe/Helsinki", day, 72)
    assert {later - earlier for earlier, later in pairwise(found)} == {20 * 60_000}
