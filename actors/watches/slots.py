"""Which slot of a schedule a signal meets."""

from msgspec.structs import replace

from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.status import Status

EARLY_MS = 60_000


def meet_slot(
    rules: Rules, status: Status, began_ms: int, now_ms: int, listening_ms: int
) -> Status:
    """A run meets the slot of the time when it began, so an old run meets no later one."""
    if status.slot_ms is None:
        return status
    slot_ms, missed_ms = slot_left(rules, status, status.slot_ms, began_ms, listening_ms), None
    if status.missed_ms is not None and slot_ms + rules.grace_ms <= now_ms:
        missed_ms = slot_ms
    met_ms = max(status.met_ms, began_ms)
    return replace(status, slot_ms=slot_ms, missed_ms=missed_ms, met_ms=met_ms)


def slot_left(rules: Rules, status: Status, slot_ms: int, began_ms: int, listening_ms: int) -> int:
    """The oldest open slot once a run has begun, where `slot_ms` was the oldest before."""
    # The signals for the slots that fell in a break were lost, so those count as met.
    settled_ms = listening_ms if slot_ms < listening_ms else 0
    if rules.every_ms:
        next_ms = (began_ms if began_ms > settled_ms else settled_ms) + rules.every_ms
        return next_ms if next_ms > slot_ms else slot_ms
    if began_ms < slot_ms - EARLY_MS:
        met_ms = slot_ms - 1
    elif settled_ms or status.missed_ms is not None or slot_ms + rules.grace_ms <= began_ms:
        # Working off old slots one by one would leave a healthy job on the edge of grace for ever.
        met_ms = _nearest_slot(rules, began_ms, status.skew_ms)
    else:
        met_ms = slot_ms
    return no_slot_before(rules, status, slot_ms, max(met_ms, settled_ms))


def no_slot_before(rules: Rules, status: Status, slot_ms: int, time_ms: int) -> int:
    """The oldest open slot, once all up to this time are settled."""
    return max(slot_ms, rules.slot_after(time_ms, status.skew_ms) or 0)


def excuse_slot(rules: Rules, status: Status, slot_ms: int, listening_ms: int) -> Status:
    """Wait for the next slot instead. All the slots that fell in a break count as this one."""
    following_ms = rules.slot_after(max(slot_ms, listening_ms), status.skew_ms)
    return replace(status, slot_ms=following_ms, excused=(*status.excused, slot_ms))


def slot_after_run(rules: Rules, began_ms: int, skew_ms: int) -> int | None:
    """The slot that follows the one for which a run began."""
    own_ms = _nearest_slot(rules, began_ms, skew_ms) if rules.by_calendar else began_ms
    return rules.slot_after(own_ms, skew_ms)


def _nearest_slot(rules: Rules, time_ms: int, skew_ms: int) -> int:
    """The coming slot, if a signal at this time is early for it. Otherwise the time itself."""
    coming_ms = rules.slot_after(time_ms, skew_ms)
    if coming_ms is None or coming_ms - time_ms > EARLY_MS:
        return time_ms
    is_nearer = rules.slot_after(2 * time_ms - coming_ms - 1, skew_ms) == coming_ms
    return coming_ms if is_nearer else time_ms
