"""The key actor's two functions, with no runtime around them."""

import pytest

from tocsin.actors.keys import (
    EXPIRED,
    MISSING,
    NORMAL,
    RETIRABLE,
    YEAR_ONE,
    Beat,
    Check,
    Delete,
    Keys,
)
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Forbidden
from tocsin.actors.runtime.clock import DAY
from tocsin.actors.runtime.kind import Shift, Sweep

ID, START, RETENTION = bytes(16), 1_900_000_000_000, 35 * DAY
KEYS = Keys(Limits())


def after(*steps):
    """The state after each message, at its number of milliseconds from the start."""
    state = None
    for at, message in steps:
        for event in KEYS.decide(ID, state, message, START + at)[0]:
            state = KEYS.evolve(state, event)
    return state


def check(state, at, **timeouts):
    events, (found, reset, refresh) = KEYS.decide(ID, state, Check(**timeouts), START + at)
    assert not events
    return found if found == MISSING else (found, reset - START, refresh - START)


@pytest.mark.parametrize(
    ("timeouts", "found"),
    [
        ({}, NORMAL),
        ({"expire": 301, "retire": 1001}, NORMAL),
        ({"expire": 300}, EXPIRED),
        ({"retire": 1000}, RETIRABLE),
        ({"expire": 300, "retire": 1000}, EXPIRED),
    ],
)
def test_a_timer_is_due_at_its_very_millisecond(timeouts, found):
    assert check(after((0, Beat()), (700, Beat())), 1000, **timeouts) == (found, 0, 700)


def test_zero_is_always_due():
    state = after((0, Beat()))
    assert (check(state, 0, expire=0)[0], check(state, 0, retire=0)[0]) == (EXPIRED, RETIRABLE)


@pytest.mark.parametrize(
    ("asked", "kept"), [(START - 5, START - 5), (START + 10, START + 9), (YEAR_ONE, YEAR_ONE)]
)
def test_a_reset_is_taken_as_given_unless_it_is_in_the_future(asked, kept):
    assert check(after((0, Beat()), (9, Beat(asked))), 20) == (NORMAL, kept - START, 9)


def test_past_the_retention_a_key_is_missing_though_not_swept():
    state = after((0, Beat()), (DAY, Beat()))
    assert check(state, DAY + RETENTION - 1) == (NORMAL, 0, DAY)
    assert check(state, DAY + RETENTION, expire=1) == MISSING


def test_a_beat_past_the_retention_or_after_a_delete_begins_a_new_key():
    assert after((0, Beat()), (RETENTION, Beat())) == after((RETENTION, Beat()))
    assert after((0, Beat()), (1, Delete()), (2, Beat())) == after((2, Beat()))


def test_deleting_a_missing_key_writes_nothing():
    assert not KEYS.decide(ID, None, Delete(), START)[0]


def test_a_sweep_spares_a_key_that_has_been_heard_from_since():
    assert after((5, Beat()), (9, Sweep(START + 5))) == after((5, Beat()))
    assert after((5, Beat()), (9, Sweep(START + 6))) is None


@pytest.mark.parametrize(("reset", "corrected"), [(None, 7), (START - 5, -5), (START + DAY, 9)])
def test_a_correction_of_the_clock_moves_only_the_stamps_that_were_wrong(reset, corrected):
    state = after((365 * DAY + 7, Beat(reset)), (9, Shift(START + 365 * DAY, -365 * DAY)))
    assert check(state, 66, expire=60) == (NORMAL, corrected, 7)
    assert check(state, 67, expire=60)[0] == EXPIRED


@pytest.mark.parametrize("signal", [Beat(), Beat(START), Delete()])
def test_a_server_for_watched_keys_only_refuses_the_others(signal):
    keys = Keys(Limits(watched_keys_only=True))
    for state in (None, after((0, Beat()))):
        with pytest.raises(Forbidden, match="key_not_watched"):
            keys.decide(ID, state, signal, START)
