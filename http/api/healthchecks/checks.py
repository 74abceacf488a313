"""The management API's operations on checks."""

import uuid
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from tocsin.actors.refusals import Conflict, Forbidden, Invalid, NotFound, Outdated, TooMany
from tocsin.actors.watches.directory import Filter
from tocsin.actors.watches.messages import Condition, Message, Pause, Remove, Resume
from tocsin.actors.watches.rules import to_request
from tocsin.actors.watches.state import Watch, address
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.healthchecks import translation
from tocsin.http.api.healthchecks.api import (
    CHECK,
    READER,
    WRITER,
    ApiRoutes,
    body_of,
    check_of,
    first_of,
    problem,
    validating,
    version_of,
)
from tocsin.http.api.healthchecks.translation import NEW_CHECK, CheckSettings, plain_name, title_of
from tocsin.http.api.healthchecks.views import Viewer, channel_id
from tocsin.http.api.watches.inputs import patch_message, put_message
from tocsin.http.api.watches.views import key_text
from tocsin.http.decoding import parameters
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON, JSON_CREATED, JSON_OK, Download, Response, encode_json
from tocsin.wire.healthchecks import Check, CheckList
from tocsin.wire.watches import WatchPatch, WatchRules

ROUTES = ApiRoutes()

_MOST_LISTED_AT_ONCE = 500  # a longer list is made as it is sent
_MOST_TWINS = 100  # how many checks of one name `unique` compares
_CHECK = {200: doc.json(Check, "As it stands.")}


class NewCheck(CheckSettings, frozen=True, kw_only=True):
    """A check that has the same values in the fields that `unique` names is updated instead."""

    unique: list[Literal["name", "slug", "tags", "timeout", "grace"]] | None = None


@ROUTES.under_api(
    "GET checks",
    "listChecks",
    READER,
    {200: doc.json(CheckList, "All that match, by name.")},
    [
        doc.query("tag", list[str], "Only checks with all these tags."),
        doc.query("slug", str, "Only checks with this slug."),
    ],
)
async def list_checks(api: Api, request: Request, member: Member) -> Response:
    """List checks."""
    asked = parameters(request.query)
    tags = [value for name, value in asked if name == "tag"]
    slices = _matching(api, member.owner.organization, dict(asked).get("slug"), tags)
    viewer, checks = Viewer(api, request, member), list[Check]()
    async for watches in slices:
        checks += map(viewer.check, watches)
        if len(checks) > _MOST_LISTED_AT_ONCE:
            return Download(JSON, _long_list(checks, slices, viewer)), b""
    return JSON_OK, encode_json(CheckList(checks))


async def _matching(
    api: Api, organization: str, slug: str | None, tags: list[str]
) -> AsyncGenerator[list[Watch]]:
    actors, wanted = api.actors, set(tags)

    def tagged(watches: list[Watch]) -> list[Watch]:
        return [watch for watch in watches if wanted.issubset(watch.rules.tags)]

    directory = actors.watches.directory(organization)
    if slug and len(names := sorted(directory.with_slug(slug))) <= _MOST_LISTED_AT_ONCE:
        yield tagged(
            await actors.runtime.read(lambda: actors.watches.all_named(organization, names))
        )
        return
    rarest = min(wanted, key=lambda tag: sum(directory.counts(tag).values()), default=None)
    async with aclosing(actors.watches.walk(organization, rarest)) as slices:
        async for watches in slices:
            yield [watch for watch in tagged(watches) if not slug or watch.rules.slug == slug]


async def _long_list(
    first: list[Check], rest: AsyncGenerator[list[Watch]], viewer: Viewer
) -> AsyncGenerator[bytes]:
    yield encode_json(CheckList(first)).removesuffix(b"]}")
    async for watches in rest:
        if watches:
            yield b"," + encode_json(list(map(viewer.check, watches)))[1:-1]
    yield b"]}"


@ROUTES.under_api("GET checks/<check>", "getCheck", READER, _CHECK, [CHECK])
async def get(api: Api, request: Request, member: Member) -> Response:
    """Read a check."""
    return _shown(api, request, member, await check_of(api, request, member))


@ROUTES.under_api(
    "POST checks",
    "createCheck",
    WRITER,
    {
        200: doc.json(Check, "It matched `unique`, and was updated."),
        201: doc.json(Check, "It is new."),
        403: problem("The token does not allow this, or the organization is at its limit."),
    },
    body=NewCheck,
)
async def create(api: Api, request: Request, member: Member) -> Response:
    """Create a check, or update the one that matches `unique`.

    Without `channels` it alerts nobody.
    """
    check, organization = body_of(request, NewCheck), member.owner.organization
    changed = _changes(api, request, member, check, NEW_CHECK)
    with validating():
        rules = translation.new_rules({"alerts": ()} | changed)
    watches = api.actors.watches
    while True:  # again only if another request has meanwhile made or deleted the check
        if found := await _unique(api, organization, check):
            with suppress(NotFound):
                return _shown(
                    api, request, member, await _update(api, request, member, check, found)
                )
            continue
        key, name = str(uuid.uuid4()), plain_name(check.name or "")
        if not name or watches.get(address(organization, name)):
            name = translation.marked_name(name, key)
        put = put_message(
            *(organization, name, replace(rules, key=key)),
            *(api.actors.runtime.clock.wall(), member.author),
            condition=Condition(must_be_new=True),
        )
        try:
            _, watch = await api.actors.runtime.ask(watches, address(organization, name), put)
        except TooMany as limit:
            raise Forbidden(limit.code, limit.advice) from None
        except Outdated:
            continue
        return JSON_CREATED, _shown(api, request, member, watch)[1]


async def _unique(api: Api, organization: str, check: NewCheck) -> Watch | None:
    fields = check.unique or []
    if not fields or any(getattr(check, field) is None for field in fields):
        return None
    title, tags = plain_name(check.name or ""), tuple(dict.fromkeys((check.tags or "").split()))
    tests: dict[str, Callable[[Watch], bool]] = {
        "name": lambda it: title in (it.name, title_of(it.name, key_text(it))),
        "slug": lambda it: (it.rules.slug or "") == check.slug,
        "tags": lambda it: it.rules.tags == tags,
        "timeout": lambda it: (it.rules.every_ms or 0) / 1000 == check.timeout,
        "grace": lambda it: it.rules.grace_ms / 1000 == check.grace,
    }

    def fits(watch: Watch) -> bool:
        return all(tests[field](watch) for field in fields)

    if "name" in fields:  # checks that repeat a name get a suffix, so they sort right after it
        name, directory = title or translation.UNNAMED, api.actors.watches.directory(organization)
        names = [name, *await directory.find(Filter(), name, _MOST_TWINS)]
        return next(filter(fits, api.actors.watches.all_named(organization, names)), None)
    slug = check.slug if "slug" in fields else None
    tagged = list(tags) if "tags" in fields else []
    return await first_of(_matching(api, organization, slug, tagged), fits)


@ROUTES.under_api("POST checks/<check>", "updateCheck", WRITER, _CHECK, [CHECK], CheckSettings)
async def update(api: Api, request: Request, member: Member) -> Response:
    """Update a check.

    What the body does not name stays, the rules that Healthchecks lacks included.
    """
    watch, check = await check_of(api, request, member), body_of(request, CheckSettings)
    return _shown(api, request, member, await _update(api, request, member, check, watch))


async def _update(
    api: Api, request: Request, member: Member, check: CheckSettings, watch: Watch
) -> Watch:
    rules = replace(watch.rules, use_keywords=watch.rules.filters_by_keyword)
    changed = _changes(api, request, member, check, to_request(rules, ()))
    key, name = key_text(watch), plain_name(check.name or "")
    if check.name is not None and name not in (watch.name, title_of(watch.name, key)):
        is_free = name and not api.actors.watches.get(address(watch.organization, name))
        changed["name"] = name if is_free else translation.marked_name(name, key)
    with validating():
        patch = msgspec.convert(changed, WatchPatch)
    updated: Watch = await _ask(api, watch, patch_message(patch, member.author))
    return updated


def _changes(
    api: Api, request: Request, member: Member, check: CheckSettings, present: WatchRules
) -> dict[str, Any]:
    changed = translation.changes(check, present)
    if check.name is not None and check.slug is None and version_of(request) < 3:
        changed["slug"] = translation.slug_of(check.name) or None
    if check.channels is not None:
        changed["alerts"] = _alerts(api, member.owner.organization, check.channels)
    return changed


def _alerts(api: Api, organization: str, channels: str) -> tuple[str, ...] | None:
    wanted, targets = translation.channel_names(channels), api.actors.targets.of(organization)
    if wanted is None:  # all; a target that is limited to tags is used only if it is named
        return tuple(it.name for it in targets) if any(it.tags for it in targets) else None
    names = {it.name: it.name for it in targets} | {channel_id(it.id): it.name for it in targets}
    for each in wanted:
        if each not in names:
            cause = (
                f"invalid channel identifier: {each[:100]}" if each else "empty channel identifier"
            )
            raise Invalid("channel_invalid", cause)
    return tuple(dict.fromkeys(names[each] for each in wanted))


@ROUTES.under_api("POST checks/<check>/pause", "pauseCheck", WRITER, _CHECK, [CHECK])
async def pause(api: Api, request: Request, member: Member) -> Response:
    """Pause a check.

    Its open runs are forgotten. A ping ends the pause, unless the check has `manual_resume`.
    """
    watch = await check_of(api, request, member)
    message = Pause(by=member.author, forgets_runs=not watch.status.paused)
    return _shown(api, request, member, await _ask(api, watch, message))


@ROUTES.under_api(
    "POST checks/<check>/resume",
    "resumeCheck",
    WRITER,
    _CHECK | {409: problem("It is not paused.")},
    [CHECK],
)
async def resume(api: Api, request: Request, member: Member) -> Response:
    """Resume a check.

    It is new again, until its next ping.
    """
    watch = await check_of(api, request, member)
    if not watch.status.paused:
        raise Conflict("not_paused", "check is not paused")
    message = Resume(by=member.author, afresh=True)
    return _shown(api, request, member, await _ask(api, watch, message))


@ROUTES.under_api(
    "DELETE checks/<check>", "deleteCheck", WRITER, {200: doc.json(Check, "As it was.")}, [CHECK]
)
async def remove(api: Api, request: Request, member: Member) -> Response:
    """Delete a check."""
    watch = await check_of(api, request, member)
    response = _shown(api, request, member, watch)
    await _ask(api, watch, Remove(member.author))
    return response


async def _ask(api: Api, watch: Watch, message: Message) -> Any:
    id = address(watch.organization, watch.name)
    return await api.actors.runtime.ask(api.actors.watches, id, message)


def _shown(api: Api, request: Request, member: Member, watch: Watch) -> Response:
    return JSON_OK, encode_json(Viewer(api, request, member).check(watch))
