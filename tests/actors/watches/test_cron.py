from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError
from hypothesis import given, settings
from hypothesis import strategies as st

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


def test_a_day_whose_midnight_is_skipped_keeps_its_other_times():
    after = "2026-09-05T12:00"
    assert slots("* 1-3 * * 0", "America/Santiago", after, 1) == [ms("2026-09-06T01:00-03:00")]
    assert slots("* 0 * * 0", "America/Santiago", after, 1) == [ms("2026-09-13T00:00-03:00")]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("0 12 1 * ?", "0 12 1 * *"),
        ("0 12 ? * MON", "0 12 * * 1"),
        ("0 12 * * fri-sun", "0 12 * * 5,6,0"),
        ("0 12 * * Mon-Sun", "0 12 * * *"),
        ("0 12 * * 7-2", "0 12 * * 0,1,2"),
        ("0 12 * * wed,sat-mon", "0 12 * * 3,6,0,1"),
        ("0 12 * * fri-tue/2", "0 12 * * 5,0,2"),
        ("0 12 * * Tues,thurs,Saturday", "0 12 * * 2,4,6"),
        ("0 12 * * FRIL,monday#2", "0 12 * * 5L,1#2"),
        ("0 22-4/3 * * *", "0 22,1,4 * * *"),
        ("58-1 0 * * *", "58,59,0,1 0 * * *"),
        ("0 0 30-2 november-FEB *", "0 0 30,31,1,2 11,12,1,2 *"),
        ("0 0 LW jul,sept *", "0 0 LW 7,9 *"),
    ],
)
def test_the_forms_of_other_schedulers_mean_what_they_do_there(written, plain):
    start = ("Europe/Oslo", "2026-01-01T00:00", 20)
    assert slots(written, *start) == slots(plain, *start)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    fields=st.tuples(
        st.sampled_from(["0", "*", "*/20", "15,45"]),
        st.sampled_from(["0", "2", "3", "23", "*", "*/6", "1-3"]),
        st.sampled_from(["*", "*", "1", "29", "31", "L", "LW", "*/7", "8-14"]),
        st.sampled_from(["*", "*", "2", "3,10", "4,9,11"]),
        st.sampled_from(["*", "*", "0", "7", "6", "1-5", "0L", "1#5", "0#2", "*/3"]),
    ),
    zone=st.sampled_from(["UTC", "Europe/Helsinki", "Asia/Kathmandu", "America/Nuuk"]),
    day=st.sampled_from(["2026-03-28", "2026-04-29", "2026-12-30", "2026-10-24", "2028-02-28"]),
    minutes=st.integers(0, 2 * 24 * 60),
)
def test_skipping_to_the_day_finds_what_a_search_day_by_day_does(fields, zone, day, minutes):
    cron, after = " ".join(fields), ms(f"{day}T00:00") + minutes * 60_000
    try:
        times = CronSim(cron, datetime.fromtimestamp(after / 1000, ZoneInfo(zone)))
        expected = next(due for it in times if (due := it.timestamp() * 1000) > after)
    except (CronSimError, StopIteration):
        with pytest.raises(ValueError, match=r"never due|bad day-of-month"):
            next_due(cron, zone, after)
    else:
        assert next_due(cron, zone, after) == expected


@pytest.mark.parametrize(
    ("cron", "due"),
    [
        ("0 0 */31 * 1#2", None),
        ("0 0 */15 * 5#2", None),
        ("* 2 * 3 0#2", None),  # the hour that New York skips
        ("0 0 * 2 1#5", "2044-02-29T00:00-05:00"),
        ("0 0 29 2 */7", "2032-02-29T00:00-05:00"),
    ],
)
def test_a_rare_or_impossible_schedule_is_not_searched_for_day_by_day(cron, due, monkeypatch):
    tried, match_day = [], CronSim.match_day
    monkeypatch.setattr(CronSim, "match_day", lambda *it: tried.append(it) or match_day(*it))
    if due is None:
        with pytest.raises(ValueError, match="never due"):
            slots(cron, "America/New_York", "2026-01-01T12:00", 1)
    else:
        assert slots(cron, "America/New_York", "2026-01-01T12:00", 1) == [ms(due)]
    assert len(tried) < 5
