"""What a history keeps, for how long, and the uptime that follows from its flips."""

import random

import pytest
from msgspec.structs import replace

from tocsin.actors.keys import Origin
from tocsin.actors.watches.entries import HistoryEntry
from tocsin.actors.watches.flips import DAY_MS, MOST_FLIPS, Flips
from tocsin.actors.watches.history import MOST_ENTRIES, MOST_FAILURES, History

HOUR_MS = 3_600_000


def failure(time_ms):
    return HistoryEntry(time_ms, "failed", "failed", "failed", 1, 0, -1)


def success(time_ms):
    return HistoryEntry(time_ms, "finished", "idle", "finished", 2, 5)


def test_the_newest_entries_are_kept_with_their_numbers_and_outputs():
    history = History()
    for number in range(1, 151):
        history = history.adding(failure(number), b"output %d" % number)
    expected = [(replace(failure(n), number=n), b"output %d" % n) for n in range(150, 0, -1)]
    assert list(history.entries()) == expected[:MOST_ENTRIES]
    assert list(history.failures()) == list(history.runs()) == expected[:MOST_FAILURES]
    assert len(history.failure_outputs) == MOST_FAILURES


def test_a_failure_outlasts_any_successes_for_90_days_and_the_latest_for_good():
    history = History().adding(failure(0), b"first").adding(failure(DAY_MS), b"second")
    for hour in range(25, 90 * 24 + 1):
        history = history.adding(success(hour * HOUR_MS), b"fine")
    outputs = [output for _, output in history.runs()]
    assert outputs == [*[b"fine"] * MOST_ENTRIES, b"second", b"first"]
    history = history.adding(success(400 * DAY_MS), None)
    assert [output for _, output in history.failures()] == [b"second"]
    assert history.output_bytes == 99 * 204 + 206


def test_output_goes_in_the_order_of_its_worth():
    history = History().adding(failure(1), b"a").adding(success(2), b"b").adding(failure(3), b"c")
    worths = []
    while worth := history.output_worth:
        worths.append(worth)
        history = history.with_less_output()
    assert worths == [(0, 2), (1, 1), (2, 3)]


def test_each_ping_keeps_its_address_and_the_latest_keep_their_agents():
    origins = [Origin(f"10.0.0.{n}", "POST", f"agent {n // 2}", "http") for n in range(20)]
    history = History()
    for origin in origins:
        history = history.adding(replace(success(0), origin=origin), None)
    kept = [entry.origin for entry, _ in history.pings()][::-1]
    assert kept == [Origin(it.address, "", "", "") for it in origins[:4]] + origins[4:]


def test_the_largest_entry_fits():
    origin = Origin("ffff:" * 6 + "255.255.255.255", "DELETE", "🔔" * 200, "https")
    entry = HistoryEntry(2**62, "failed", "failed", "failed", 2**62, 2**62, -(10**10), True, True)
    entry = replace(entry, run="r" * 64, origin=origin, number=2**53 + 1)
    assert list(History(ping_count=2**53).adding(entry, None).entries()) == [(entry, None)]


def flips_of(changes):
    flips = Flips()
    for time_ms, state in changes:
        flips = flips.following(state, time_ms)
    return flips


def counted(changes, since_ms, now_ms):
    spent = dict.fromkeys(("idle", "failed", "paused"), 0)
    for (began, state), (ended, _) in zip(changes, [*changes[1:], (now_ms, None)], strict=True):
        spent[state] += max(0, ended - max(began, since_ms))
    return spent["idle"], spent["failed"]


def random_changes(count, seed):
    chance = random.Random(seed)
    times = sorted(chance.sample(range(120 * DAY_MS), count))
    return [(time, chance.choice(["idle", "idle", "failed", "paused"])) for time in times]


@pytest.mark.parametrize("seed", range(5))
def test_uptime_is_exact_to_the_millisecond(seed):
    changes, now_ms = random_changes(700, seed), 120 * DAY_MS
    for days in 7, 30, 90:
        since_ms = now_ms - days * DAY_MS
        assert flips_of(changes).spent(since_ms, now_ms) == counted(changes, since_ms, now_ms)


def test_of_endless_flapping_only_the_windows_first_hours_are_estimated():
    changes, now_ms = random_changes(8_000, 0), 120 * DAY_MS
    flips = flips_of(changes)
    assert len(list(flips.newest_first())) == MOST_FLIPS
    assert len(flips.records) < 31_000
    for days in 7, 30, 90:
        since_ms = now_ms - days * DAY_MS - 1 * HOUR_MS * (days < 90)
        exact = counted(changes, since_ms, now_ms)
        assert flips.spent(since_ms, now_ms) == pytest.approx(exact, abs=2 * HOUR_MS)


def test_a_burst_of_flips_is_not_smeared_over_the_quiet_weeks_after_it():
    burst = [(n * 1000, "idle" if n % 2 else "failed") for n in range(2_000)]
    later = [(40 * DAY_MS + time, state) for time, state in burst]
    flips = flips_of(burst + later)
    assert flips.spent(11 * DAY_MS, 41 * DAY_MS)[1] == 1_000_000


def test_time_that_never_passed_is_not_downtime():
    flips = flips_of([(0, "idle"), (10 * DAY_MS + 100, "missed"), (10 * DAY_MS + 150, "idle")])
    moved = flips.moved(lambda time: time - 10 * DAY_MS if time > DAY_MS else time)
    assert moved.spent(0, 200) == (150, 50)
