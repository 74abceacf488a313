"""Who may use the watch API, and its requests as messages."""

import re
from uuid import uuid4

import msgspec

from tocsin.actors.access.audit import Author
from tocsin.actors.assembly import Actors
from tocsin.actors.refusals import Invalid
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.watches.machine import Past
from tocsin.actors.watches.messages import Condition, Identity, Patch, Put
from tocsin.actors.watches.output import key_of
from tocsin.actors.watches.rules import read_duration, read_rules
from tocsin.http.access.gate import Member
from tocsin.http.decoding import path_text
from tocsin.http.exchange import Request
from tocsin.http.routing import in_organization
from tocsin.wire import watches as wire
from tocsin.wire.output import one_line
from tocsin.wire.times import read_time

WRITER = in_organization("watch", source=wire.WATCH_SOURCE)
READER = in_organization("watch", "inspect", source=wire.WATCH_SOURCE)

# A proxy that compresses a reply may weaken its tag, or add the coding's name to it.
_ETAG = re.compile(r'(?:W/)?"?([^"]*?)(?:-(?:gzip|zstd|br))?"?')


def sees_secrets(member: Member) -> bool:
    """Keys, origins, and output, which may hold anything."""
    return "watch" in member.permissions


def remark(actors: Actors, organization: str, text: str) -> str:
    """A reason or a note, as one line that may go to the log and to anyone who may inspect."""
    return actors.watches.without_keys(organization, one_line(text))


def watch_name(request: Request) -> str:
    return path_text(request, wire.WatchName, "name_invalid", wire.NAME_FORM)


def condition_of(request: Request) -> Condition | None:
    if_match, if_none_match = (request.headers.get(it) for it in (b"if-match", b"if-none-match"))
    return read_condition(
        None if if_match is None else if_match.decode("latin-1"),
        None if if_none_match is None else if_none_match.decode("latin-1"),
    )


def read_condition(if_match: str | None, if_none_match: str | None = None) -> Condition | None:
    """A condition that cannot be read must not pass for none."""
    if if_none_match is not None and if_none_match.strip() != "*":
        raise Invalid("condition_invalid", "If-None-Match takes only *, for a watch that is new")
    if if_match is None:
        return None if if_none_match is None else Condition(None, True)
    found = [_ETAG.fullmatch(text) for text in if_match.replace(",", " ").split()]
    etags = tuple("*" if it[0] == "*" else f'"{it[1]}"' for it in found if it)
    if not etags:
        raise Invalid("condition_invalid", "If-Match needs the watch's ETag, or *")
    return Condition(etags, if_none_match is not None)


def put_message(
    organization: str,
    name: str,
    body: wire.WatchRules,
    now: int,
    by: Author | None = None,
    condition: Condition | None = None,
) -> Put:
    try:
        rules = read_rules(body, now)
        past = _past(body.initial) if body.initial else None
    except ValueError as error:
        raise Invalid("invalid_rules", str(error)) from None
    key = None if body.key is None else key_of(body.key)
    pings = body.initial.pings if body.initial else 0
    identity = Identity.random(key)
    return Put(
        organization, name, rules, key, identity, by, condition, body.depends_on, past, pings
    )


def _past(initial: wire.Initial) -> Past:
    def stamp(field: str, text: str | None) -> int | None:
        return None if text is None else read_time(field, text)

    finished = stamp("last_signal", initial.last_signal)
    started = stamp("run_started_at", initial.run_started_at)
    return Past(finished, started, initial.down, initial.paused, initial.until_signal)


def patch_message(
    body: wire.WatchPatch, by: Author | None = None, condition: Condition | None = None
) -> Patch:
    if body.key is msgspec.UNSET:
        return Patch(body, None, by, condition)
    return Patch(body, uuid4().bytes if body.key is None else key_of(body.key), by, condition)


def pause_end(body: wire.Pause, clock: Clock) -> int | None:
    """In the server's time; None is until resumed."""
    try:
        duration = read_duration("duration", body.duration)
        until = None if body.until is None else read_time("until", body.until)
    except ValueError as error:
        raise Invalid("invalid_pause", str(error)) from None
    if until is None:
        return None if duration is None else clock.now() + duration
    if duration is not None:
        raise Invalid("invalid_pause", "give until or duration, not both")
    if until <= clock.wall():
        raise Invalid("invalid_pause", "until must be a future time")
    return clock.from_wall(until)
