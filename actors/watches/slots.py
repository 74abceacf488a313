"""Which slot of a schedule a signal meets."""

from msgspec.structs import replace

from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.status import Status

EARLY_MS = 60_000


def meet_slot(
    rules: Rules, status: Status, began_ms: int, now_ms: int, listening_ms: int
) -> Status:
    """It goes by when the run began, so that an old run cannot stand in for those after it."""
    slot_ms = status.slot_ms
    if slot_ms is None:
        return status
    if rules.cron is None:
        met_ms = began_ms
    elif began_ms < slot_ms - EARLY_MS:
        met_ms = slot_ms - 1
    elif status.missed or slot_ms + rules.grace_ms <= began_ms or slot_ms < listening_ms:
        # Working off old slots one by one would leave a healthy job on the edge of grace for ever.
        met_ms = _nearest_slot(rules, began_ms)
    else:
        met_ms = slot_ms
    if slot_ms < listening_ms:
        met_ms = max(met_ms, listening_ms)  # the signals for the slots up to then were lost
    slot_ms = max(slot_ms, rules.slot_after(met_ms) or slot_ms)
    still_missed = status.missed and slot_ms + rules.grace_ms <= now_ms
    return replace(status, slot_ms=slot_ms, missed=still_missed)


def _nearest_slot(rules: Rules, time_ms: int) -> int:
    """The coming slot if a signal is more likely meant for it than for the last; else its time."""
    coming_ms = rules.slot_after(time_ms)
    if coming_ms is None or coming_ms - time_ms > EARLY_MS:
        return time_ms
    return coming_ms if rules.slot_after(2 * time_ms - coming_ms - 1) == coming_ms else time_ms
