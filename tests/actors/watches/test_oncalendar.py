"""systemd's calendars, against the package's own search, and schedules in words."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oncalendar import OnCalendar

from tests.actors.watches.job import Job, ms
from tocsin.actors.watches import oncalendar
from tocsin.actors.watches.rules import read_rules
from tocsin.actors.watches.wording import schedule_in_words
from tocsin.wire.watches import WatchRules

NOW = ms("2026-01-05T12:00:30")
LINES = st.tuples(
    st.sampled_from(["", "Mon", "Sat,Sun", "Mon..Fri"]),
    st.sampled_from(["*-*-*", "*-*-01", "*-02-29", "*-*~01", "*-03,10-25..31", "2026..27-*-*"]),
    st.sampled_from(["04:10:00", "02:30", "*:0/20", "1..3:15:10,40", "23:59:59"]),
    st.sampled_from(["", "", "Asia/Kolkata"]),
).map(lambda parts: " ".join(filter(None, parts)))
STARTS = st.sampled_from(["2026-03-28T23:00", "2026-10-24T22:00", "2027-12-31T20:00"])


@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(
    st.lists(LINES, min_size=1, max_size=2).map("\n".join),
    st.sampled_from(["UTC", "Europe/Berlin", "Australia/Lord_Howe"]),
    STARTS,
    st.integers(0, 5 * 3_600),
)
def test_the_next_time_is_the_packages(calendar, zone, start, seconds):
    after_ms = ms(start) + seconds * 1000
    times = OnCalendar(calendar, datetime.fromtimestamp(after_ms / 1000, ZoneInfo(zone)))
    later = (due for it in times if (due := it.timestamp() * 1000) > after_ms)
    assert oncalendar.next_due(calendar, zone, after_ms) == next(later, oncalendar.NEVER)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"oncalendar": " \n"}, "1 to 10 expressions"),
        ({"oncalendar": "daily\n" * 11}, "1 to 10 expressions"),
        ({"oncalendar": "*-*-* 25:00"}, "bad hour"),
        ({"oncalendar": "0 3 * * *"}, "cannot be read"),
        ({"oncalendar": "daily Mars/Olympus"}, "'Mars/Olympus' is unknown"),
        ({"oncalendar": "daily UTC", "timezone": "Mars"}, "'Mars' is unknown"),
        ({"oncalendar": "2020-*-*"}, "never due"),
        ({"oncalendar": "*-02-30,31"}, "never due"),
        ({"oncalendar": "Sun *-03~1..7 02:*:*", "timezone": "Europe/Berlin"}, "never due"),
        ({"oncalendar": "daily", "cron": "@daily"}, "cron or oncalendar, not both"),
    ],
)
def test_bad_calendars_are_refused_with_their_cause(body, cause):
    with pytest.raises(ValueError, match=cause):
        read_rules(WatchRules(**body), NOW)


def test_a_calendar_is_met_missed_and_at_last_over():
    job = Job(oncalendar="OnCalendar=2026-01-6,7  04:10:00\r\n", timezone="europe/oslo", grace=60)
    job.wait_until("2026-01-06T03:10:02")
    job.finish()
    job.wait_until("2026-01-07T03:11:00")
    assert job.state == "missed"
    job.finish()
    job.wait("3650d")
    assert job.events() == ["finished", "missed", "recovered"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"expire": 5}, None),
        ({"every": 5_400}, "Every 90m"),
        ({"every": "1d", "from_finish": True}, "1d after each finish"),
        ({"cron": "@daily", "timezone": "Europe/Oslo"}, "At 00:00 every day (Europe/Oslo)"),
        ({"cron": "*/5 * * * *"}, "Every fifth minute of every hour (UTC)"),
        ({"oncalendar": "*-*-* 04:10:00"}, "At 04:10 every day (UTC)"),
        ({"oncalendar": "*:0/15"}, "Every 15 minutes (UTC)"),
        ({"oncalendar": "hourly"}, "At minute 0 of every hour (UTC)"),
        (
            {"oncalendar": "Mon..Fri 8..17:05,35"},
            "At minutes 5 and 35 of hours 8 to 17 on Monday to Friday (UTC)",
        ),
        (
            {"oncalendar": "*-02~01 6:00\nSat *-*-1..7 1:2:3 asia/tokyo"},
            "At 06:00 on the last day of the month in February (UTC);"
            " at 01:02:03 on Saturday if it is day 1 to 7 of the month (Asia/Tokyo)",
        ),
    ],
)
def test_a_schedule_is_said_in_words(body, words):
    assert schedule_in_words(read_rules(WatchRules(**body), NOW)) == words


@pytest.mark.parametrize(("days", "first"), [("07/1", "2030-02-22"), ("04/2", "2030-02-25")])
def test_a_step_from_the_end_of_the_month_stops_at_its_last_day(days, first):
    now = ms("2030-01-31T12:00:00")
    rules = read_rules(WatchRules(oncalendar=f"*-*~{days} 00:00"), now)
    assert rules.slot_after(now) == ms(f"{first}T00:00:00")
    assert " 0 from" not in schedule_in_words(rules)
