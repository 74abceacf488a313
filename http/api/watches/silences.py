"""Silences: maintenance windows in which alerts wait."""

import secrets
from operator import attrgetter

from tocsin.actors.access.audit import Author
from tocsin.actors.alerts.silences import Put, Recurrence, Remove, Silence, SilenceTerms
from tocsin.actors.assembly import Actors
from tocsin.actors.notifications.names import digest
from tocsin.actors.refusals import Invalid
from tocsin.actors.runtime.kind import Addressed
from tocsin.actors.watches.cron import read_schedule
from tocsin.actors.watches.rules import read_duration
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.notifications.events import idempotency_key
from tocsin.http.api.watches.inputs import READER, WRITER, remark
from tocsin.http.api.watches.views import silence_view
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_CREATED, JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import alerts as wire
from tocsin.wire.notifications import IdempotencyKey
from tocsin.wire.times import read_time
from tocsin.wire.watches import Silence as ShownSilence

ROUTES = Routes()

_LATEST = 32_503_680_000_000  # the year 3000, so that no window ends too late to be written
_TERMS = JsonBody(wire.SilenceTerms)
_RETRY = doc.Parameter(
    "Idempotency-Key", "header", IdempotencyKey, "Makes a retry find the first silence.", False
)


@ROUTES.add(
    "POST /v1/silences",
    "createSilence",
    WRITER,
    parameters=[_RETRY],
    body=_TERMS,
    replies={
        201: doc.json(ShownSilence, "Created."),
        200: doc.json(ShownSilence, "An earlier request with this key and body created it."),
        404: doc.error("The organization has no such watch."),
        429: doc.error("The organization is at its limit of silences."),
    },
)
async def create(api: Api, request: Request, member: Member) -> Response:
    """Silence a watch, or all that have a tag.

    Give `tag` or `watch`, and `duration` or `until`; `from` is now if left out. With `cron`, a
    window of `duration` opens at each of its times, and `from` and `until` may bound them.
    """
    actors, owner, body = api.actors, member.owner, _TERMS.of(request)
    retried = b"idempotency-key" in request.headers
    id = _id(owner, body, idempotency_key(request) if retried else secrets.token_hex())
    wanted = _wanted(actors, id, owner.organization, body, member.author)
    if wanted.terms.window(wanted.created_at) is None:
        raise Invalid("invalid_silence", "it would be over already; give an end in the future")
    created, silence = await actors.runtime.ask(actors.silences, id.encode(), Put(wanted))
    view = await actors.runtime.read(lambda: silence_view(actors, silence))
    return JSON_CREATED if created else JSON_OK, encode_json(view)


@ROUTES.add(
    "GET /v1/silences",
    "listSilences",
    READER,
    replies={200: doc.json(wire.Silences, "Oldest first.")},
)
async def list_silences(api: Api, request: Request, member: Member) -> Response:
    """List the silences that are not over."""
    actors = api.actors

    def listed() -> wire.Silences:
        found = sorted(actors.silences.of(member.owner.organization), key=attrgetter("created_at"))
        return wire.Silences([silence_view(actors, each) for each in found])

    return JSON_OK, encode_json(await actors.runtime.read(listed))


@ROUTES.add(
    "DELETE /v1/silences/<id>",
    "deleteSilence",
    WRITER,
    parameters=[doc.Parameter("id", "path", str, "As the list shows it.")],
    replies={204: doc.Reply("It is gone."), 404: doc.error("There is no such silence.")},
)
async def remove(api: Api, request: Request, member: Member) -> Response:
    """End a silence. What is in trouble is alerted, unless it has more to wait for."""
    message = Remove(member.owner.organization, member.author)
    await api.actors.runtime.ask(api.actors.silences, request.values[0], message)
    return NO_CONTENT


def put_named(
    actors: Actors, organization: str, name: str, body: wire.SilenceTerms, by: Author
) -> Addressed:
    """The message for a silence in a file, which must mean the same whenever it is applied."""
    if body.cron is None and body.start is None and body.duration is not None:
        raise Invalid("invalid_silence", "in a file, duration needs from or cron")
    wanted = _wanted(actors, _id(organization, "named", name), organization, body, by)
    return actors.silences, wanted.id.encode(), Put(wanted, replacing=True)


def _id(*seed: object) -> str:
    return f"silence_{digest(*seed).hex()}"


def _wanted(
    actors: Actors, id: str, organization: str, body: wire.SilenceTerms, by: Author
) -> Silence:
    wall = actors.runtime.clock.wall()
    try:
        terms = _terms(body, remark(actors, organization, body.reason), wall)
        terms.window(wall)
    except ValueError as error:
        raise Invalid("invalid_silence", str(error)) from None
    return Silence(id, organization, terms, by, wall)


def _terms(body: wire.SilenceTerms, reason: str, wall: int) -> SilenceTerms:
    start, end = _time("from", body.start), _time("until", body.until)
    duration, recurrence = read_duration("duration", body.duration), None
    if (body.tag is None) == (body.watch is None):
        raise ValueError("give tag or watch, and not both")
    if not reason:
        raise ValueError("give a reason")
    if body.cron is not None:
        if duration is None:
            raise ValueError("cron needs a duration: how long each window is")
        cron, timezone = read_schedule(body.cron, body.timezone)
        recurrence = Recurrence(cron, timezone or "UTC", duration)
    elif body.timezone is not None:
        raise ValueError("timezone applies only to cron; from and until have a zone of their own")
    elif (duration is None) == (end is None):
        raise ValueError("give duration or until, and not both")
    elif duration is not None:
        end = (start or wall) + duration
    if start is not None and end is not None and end <= start:
        raise ValueError("until must be later than from")
    return SilenceTerms(body.tag, body.watch, start, end, recurrence, reason)


def _time(field: str, text: str | None) -> int | None:
    return None if text is None else read_time(field, text, _LATEST)
