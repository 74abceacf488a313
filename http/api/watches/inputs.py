"""Who may use the watch API, and its requests as messages."""

from uuid import UUID

import msgspec

from tocsin.actors.access.audit import Author
from tocsin.actors.refusals import Invalid
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.watches.messages import Identity, Put
from tocsin.actors.watches.rules import read_duration, read_rules
from tocsin.http.access.gate import Member
from tocsin.http.exchange import Request
from tocsin.http.routing import in_organization
from tocsin.wire import watches as wire
from tocsin.wire.times import YEAR_10_000, parse_time

WRITER = in_organization("watch", source=wire.WATCH_SOURCE)
READER = in_organization("watch", "inspect", source=wire.WATCH_SOURCE)


def sees_secrets(member: Member) -> bool:
    """Keys, and the output of failures, which may hold anything."""
    return "watch" in member.permissions


def watch_name(request: Request) -> str:
    try:
        name: str = msgspec.convert(request.values[0].decode(), wire.WatchName)
    except msgspec.ValidationError:
        raise Invalid("name_invalid", f"give {wire.NAME_FORM}") from None
    return name


def put_message(
    organization: str, name: str, body: wire.WatchRules, now: int, by: Author | None = None
) -> Put:
    try:
        rules = read_rules(body, now)
    except ValueError as error:
        raise Invalid("invalid_rules", str(error)) from None
    key = None if body.key is None else UUID(body.key).bytes
    return Put(organization, name, rules, key, Identity.random(), by)


def pause_end(body: wire.Pause, clock: Clock) -> int | None:
    """In the server's time; None is until resumed."""
    try:
        duration = read_duration("duration", body.duration)
    except ValueError as error:
        raise Invalid("invalid_pause", str(error)) from None
    if body.until is None:
        return None if duration is None else clock.now() + duration
    if duration is not None:
        raise Invalid("invalid_pause", "give until or duration, not both")
    until = parse_time(body.until)
    if until is None or not clock.wall() < until < YEAR_10_000:
        raise Invalid(
            "invalid_pause", "until must be a future time with a zone, as in 2040-01-31T12:00:00Z"
        )
    return clock.from_wall(until)
