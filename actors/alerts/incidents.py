"""For services that page: which incidents a notice opens, and which have come to an end.

A watch's incident has the watch's id as its key. A burst shares one, under its notice's id.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from tocsin.actors.alerts import news
from tocsin.actors.alerts.roster import Roster
from tocsin.actors.alerts.targets import Target
from tocsin.senders.notices import Notice

MOST_AT_ONCE = 10
MOST_OPEN = 100


async def triggers(
    target: Target, roster: Roster, notice: Notice, opened: Mapping[str, int]
) -> list[Notice]:
    """A trigger with the key of an open incident pages nobody again."""
    latest = {alert.id: alert for alert in notice.alerts}
    own = [
        replace(news.single(target.id, each, notice.time, each.since), incident=id)
        for id, each in latest.items()
    ]
    fresh = len(latest.keys() - opened.keys()) + notice.omitted
    shared = next((key for key in reversed(list(opened)) if not _is_own(key)), None)
    known = shared is not None and (
        all(alert.reminder for alert in notice.alerts)
        or (notice.occasion == "summary" and await _covers(target, roster, opened, shared))
    )
    room = 0 if known else max(min(MOST_AT_ONCE, MOST_OPEN - len(opened)), 0)
    if fresh <= room and not notice.omitted:
        return own
    key = shared if shared and (known or len(opened) >= MOST_OPEN) else notice.id
    # An incident counts as open from before its first trigger, which may never have arrived.
    again = [each for each in own if each.incident in opened and each.occasion != "reminder"]
    return [replace(notice, incident=key), *again]


async def _covers(target: Target, roster: Roster, opened: Mapping[str, int], shared: str) -> bool:
    """Whether no trouble is new since then: a flood of recoveries must not page."""
    async for watches in roster.troubled_for(target.name):
        if not all(
            each.id in opened or news.announced_by(each, opened[shared]) for each in watches
        ):
            return False
    return True


async def ended(target: Target, roster: Roster, opened: Mapping[str, int]) -> list[str]:
    """Judged by the watches as they are, so that no lost event or deleted watch leaves one open."""
    over = []
    for key in filter(_is_own, opened):
        watch = roster.troubled.get(key)
        if watch is None or not roster.routes(watch.rules, target.name):
            over.append(key)
    # A shared one lasts as long as any trouble of that time that has no incident of its own.
    shared = sorted((at, key) for key, at in opened.items() if not _is_own(key))
    if shared:
        async for watches in roster.troubled_for(target.name):
            for watch in watches:
                while shared and watch.id not in opened and news.announced_by(watch, shared[-1][0]):
                    shared.pop()
            if not shared:
                break
    return [*over, *(key for _, key in shared)]


def _is_own(key: str) -> bool:
    return key.startswith("watch_")
