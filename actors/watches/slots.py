"""Which slot of a schedule a signal meets."""

from msgspec.structs import replace

from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.status import Status

EARLY_MS = 60_000


def meet_slot(
    rules: Rules, status: Status, began_ms: int, now_ms: int, listening_ms: int
) -> Status:
    """It goes by when the run began, so that an old run cannot stand in for those after it."""
    if status.slot_ms is None:
        return status
    slot_ms, missed_ms = slot_left(rules, status, status.slot_ms, began_ms, listening_ms), None
    if status.missed_ms is not None and slot_ms + rules.grace_ms <= now_ms:
        missed_ms = slot_ms
    met_ms = max(status.met_ms, began_ms)
    return replace(status, slot_ms=slot_ms, missed_ms=missed_ms, met_ms=met_ms)


def slot_left(rules: Rules, status: Status, slot_ms: int, began_ms: int, listening_ms: int) -> int:
    """The oldest slot that is still open after a run has begun, if `slot_ms` was before."""
    missed_ms = status.missed_ms
    if not rules.by_calendar:
        settled_ms = began_ms
    elif began_ms < slot_ms - EARLY_MS:
        settled_ms = slot_ms - 1
    elif missed_ms is not None or slot_ms + rules.grace_ms <= began_ms or slot_ms < listening_ms:
        # Working off old slots one by one would leave a healthy job on the edge of grace for ever.
        settled_ms = _nearest_slot(rules, began_ms, status.skew_ms)
    else:
        settled_ms = slot_ms
    if slot_ms < listening_ms:
        settled_ms = max(settled_ms, listening_ms)  # the signals for the slots up to then were lost
    return max(slot_ms, rules.slot_after(settled_ms, status.skew_ms) or slot_ms)


def counted_from_finish(rules: Rules, status: Status, now_ms: int) -> Status:
    """The slots that came while the run was open were never due."""
    slot_ms = max(status.slot_ms or 0, rules.slot_after(now_ms, status.skew_ms) or 0)
    return replace(status, slot_ms=slot_ms, missed_ms=None, met_ms=now_ms)


def excuse_slot(rules: Rules, status: Status, slot_ms: int, listening_ms: int) -> Status:
    """Wait for the next slot instead. All the slots that fell in a break count as this one."""
    following_ms = rules.slot_after(max(slot_ms, listening_ms), status.skew_ms)
    return replace(status, slot_ms=following_ms, excused=(*status.excused, slot_ms))


def slot_after_run(rules: Rules, began_ms: int, skew_ms: int) -> int | None:
    """The slot that follows the one for which a run began."""
    own_ms = _nearest_slot(rules, began_ms, skew_ms) if rules.by_calendar else began_ms
    return rules.slot_after(own_ms, skew_ms)


def _nearest_slot(rules: Rules, time_ms: int, skew_ms: int) -> int:
    """The coming slot if a signal is more likely meant for it than for the last; else its time."""
    coming_ms = rules.slot_after(time_ms, skew_ms)
    if coming_ms is None or coming_ms - time_ms > EARLY_MS:
        return time_ms
    is_nearer = rules.slot_after(2 * time_ms - coming_ms - 1, skew_ms) == coming_ms
    return coming_ms if is_nearer else time_ms
