"""Silences and acknowledgements, as the API takes and shows them."""

from functools import partial

from tocsin.actors.alerts.handling import Acknowledgement
from tocsin.actors.alerts.silences import Silence
from tocsin.actors.assembly import Actors
from tocsin.actors.watches.state import Watch
from tocsin.wire import watches as wire
from tocsin.wire.output import one_line
from tocsin.wire.times import format_optional_time, format_time


def remark(actors: Actors, organization: str, text: str) -> str:
    """A reason or a note, as one line that may go to the log and to anyone who may inspect."""
    return actors.watches.without_keys(organization, one_line(text))


def alerting_view(actors: Actors, watch: Watch) -> wire.Alerting:
    handling = actors.handlings.of(watch.id)
    obstacles = actors.handlings.obstacles(watch, actors.runtime.clock.now())
    taken = handling.acknowledgement
    shown = partial(actors.watches.without_keys, watch.organization)
    return wire.Alerting(
        targets=tuple(each.name for each in actors.targets.told_of(watch)),
        acknowledged=_acknowledgement(taken) if taken else None,
        silences=tuple(silence_view(actors, each) for each in obstacles.silences),
        waiting_on=tuple(shown(each.name) for each in obstacles.parents),
        withheld=handling.wait is not None and handling.wait.alerted != watch.status.announced,
    )


def _acknowledgement(taken: Acknowledgement) -> wire.Acknowledgement:
    return wire.Acknowledgement(taken.by.subject, format_time(taken.at), taken.note or None)


def silence_view(actors: Actors, silence: Silence) -> wire.Silence:
    terms, again, wall = silence.terms, silence.terms.recurrence, actors.runtime.clock.wall()
    watch = actors.watches.with_id(terms.watch or "")
    opens, closes = terms.window(wall) or (None, None)
    shown = partial(actors.watches.without_keys, silence.organization)
    return wire.Silence(
        id=silence.id,
        tag=terms.tag and shown(terms.tag),
        watch=shown(watch.name) if watch else None,
        start=format_time(terms.start or silence.created_at),
        until=format_optional_time(terms.end),
        cron=again.cron if again else None,
        timezone=again.timezone if again else None,
        duration=again.duration_ms / 1000 if again else None,
        reason=terms.reason,
        author=silence.by.subject,
        created_at=format_time(silence.created_at),
        active=opens is not None and opens <= wall,
        opens_at=None if opens is None else format_time(opens or silence.created_at),
        closes_at=format_optional_time(closes),
    )
