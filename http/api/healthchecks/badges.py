"""Badges for a tag. A badge's URL is signed, so it tells nothing of any other tag."""

import hmac
import os
from collections.abc import AsyncGenerator
from functools import partial
from itertools import islice
from typing import Any, Literal
from urllib.parse import quote, unquote
from weakref import WeakKeyDictionary

import trio

from tocsin.actors.ping_keys import ProvideBadges, Secrets
from tocsin.actors.refusals import NotFound
from tocsin.actors.runtime.clock import SECOND
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.watches.directory import Directory
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.healthchecks.api import READER, ApiRoutes, site_of
from tocsin.http.api.healthchecks.views import is_late
from tocsin.http.api.watches.drawing import SVG, draw
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON, Download, Head, Response, encode_json
from tocsin.http.routing import PUBLIC
from tocsin.wire import healthchecks as wire
from tocsin.wire.watches import TROUBLE

ROUTES = ApiRoutes()

_ALL = "*"
_TWO_STATES = "-2"
_SHIELD_COLOURS = {"up": "success", "late": "important", "down": "critical"}
_JSON = Head(200, JSON, ("access-control-allow-origin", "*"))
_TAGS_AT_ONCE = 100
# Counting the late takes a look at each watch, and anybody may ask, so a large count is kept.
_FEW_WATCHES = 500
_KEPT_MS = 30 * SECOND
_MOST_KEPT = 1_000
_late_counts: WeakKeyDictionary[Directory, dict[str | None, tuple[int, int]]] = WeakKeyDictionary()


@ROUTES.under_api("GET badges", "listBadges", READER, {200: doc.json(wire.Badges, "Their URLs.")})
async def list_badges(api: Api, request: Request, member: Member) -> Response:
    """List the badges: one for each tag, and one for all the checks."""
    runtime, ping_keys = api.actors.runtime, api.actors.ping_keys
    organization = member.owner.organization
    secrets = await runtime.read(lambda: ping_keys.of(organization))
    if not secrets.badge_id:
        provide = ProvideBadges(os.urandom(12).hex(), os.urandom(32))
        secrets = await runtime.ask(ping_keys, organization.encode(), provide)
    site, directory = site_of(api, request), api.actors.watches.directory(organization)

    def following(after: str | None) -> list[str]:
        return list(islice(directory.tags(after), _TAGS_AT_ONCE))

    async def pieces() -> AsyncGenerator[bytes]:
        yield encode_json(wire.Badges({_ALL: _urls(site, secrets, _ALL)})).removesuffix(b"}}")
        after = None
        while tags := await runtime.read(partial(following, after)):
            shown = [
                tag
                for tag in tags
                if tag != _ALL and api.actors.watches.without_keys(organization, tag) == tag
            ]
            if shown:
                yield b"," + encode_json({tag: _urls(site, secrets, tag) for tag in shown})[1:-1]
            after = tags[-1]
            await trio.lowlevel.checkpoint()
        yield b"}}"

    return Download(JSON, pieces()), b""


def _urls(site: str, secrets: Secrets, tag: str) -> wire.BadgeUrls:
    signed = f"{site}/badge/{secrets.badge_id}/{_signature(secrets, tag)}"
    # Twice, since a path's %2F is a slash by the time it is routed.
    file = quote(quote(tag, safe=""))
    return wire.BadgeUrls(
        *(
            f"{signed}{states}/{file}.{format}"
            for format in ("svg", "json", "shields")
            for states in (_TWO_STATES, "")
        )
    )


def _signature(secrets: Secrets, tag: str) -> str:
    return hmac.digest(secrets.badge_secret, tag.encode(), "sha256")[:12].hex()


@ROUTES.add(
    "GET /badge/<owner>/<signature>/<file>",
    "getTagBadge",
    PUBLIC,
    parameters=[
        doc.Parameter(name, "path", str, "As in the URL from `listBadges`.")
        for name in ("owner", "signature", "file")
    ],
    replies={
        200: doc.Reply("By the file's ending.", {"image/svg+xml": str, JSON: dict[str, Any]}),
        404: doc.text("There is no such badge."),
    },
    refuses_in_text=True,
)
async def badge(api: Api, request: Request) -> Response:
    """A badge that is down if any watch with a tag is in trouble."""
    runtime, ping_keys = api.actors.runtime, api.actors.ping_keys
    owner, signature, file = (value.decode() for value in request.values)
    tag, _, format = unquote(file).rpartition(".")
    organization = await runtime.read(lambda: ping_keys.by_badge_id.get(owner))
    if (
        organization is None
        or format not in ("svg", "json", "shields")
        or not hmac.compare_digest(
            signature.removesuffix(_TWO_STATES).encode(),
            _signature(ping_keys.of(organization), tag).encode(),
        )
    ):
        raise NotFound("badge_not_found", "not found")
    if runtime.writable_since is None:
        raise storage_fault()  # no alarm can go off, so the states cannot be trusted

    wanted, shows_late = None if tag == _ALL else tag, not signature.endswith(_TWO_STATES)
    directory = api.actors.watches.directory(organization)
    counts = await runtime.read(lambda: directory.counts(wanted))
    total, down = sum(counts.values()), sum(counts[state] for state in TROUBLE)
    needs_late = total and (format == "json" or (shows_late and not down))
    late = await _count_late(api, organization, wanted, total) if needs_late else 0
    status: Literal["up", "late", "down"] = (
        "down" if down else "late" if late and shows_late else "up"
    )
    label = wanted or "all"
    if format == "svg":
        return SVG, draw(label, status).encode()
    if format == "json":
        return _JSON, encode_json(wire.BadgeCounts(status, total, late, down))
    return _JSON, encode_json(wire.Shield(1, label, status, _SHIELD_COLOURS[status]))


async def _count_late(api: Api, organization: str, tag: str | None, total: int) -> int:
    now = api.actors.runtime.clock.now()
    kept = _late_counts.setdefault(api.actors.watches.directory(organization), {})
    if total > _FEW_WATCHES:
        counted_at, count = kept.get(tag, (None, 0))
        if counted_at is not None and abs(now - counted_at) < _KEPT_MS:
            return count
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        kept[tag] = now, count  # for those who ask meanwhile
    count = 0
    async for watches in api.actors.watches.walk(organization, tag):
        count += sum(is_late(watch.status, now) for watch in watches)
    if total > _FEW_WATCHES:
        kept[tag] = now, count
    return count
