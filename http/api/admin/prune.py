"""Dropping the keys of a flood."""

from collections.abc import AsyncIterator

from tocsin.actors.keys.actor import Keys
from tocsin.actors.keys.stamps import refresh_of, reset_of
from tocsin.actors.refusals import Invalid
from tocsin.actors.runtime.clock import DAY, SECOND
from tocsin.actors.runtime.kind import Addressed, Sweep
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN
from tocsin.http.api.durations import milliseconds
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import admin as wire
from tocsin.wire.durations import format_duration

ROUTES = Routes()

_PRUNE = JsonBody(wire.Prune)
_LONGEST_SECONDS = 36_500 * DAY // SECOND


@ROUTES.add(
    "POST /v1/admin/prune",
    "pruneKeys",
    ADMIN,
    body=_PRUNE,
    replies={200: doc.json(wire.Pruned, "Dropped; in a dry run, only counted.")},
)
async def prune(api: Api, request: Request, operator: Principal) -> Response:
    """Drop unwatched keys after a flood.

    They go a few at a time, between other requests. One that is beaten meanwhile stays.
    """
    body, keys, runtime = _PRUNE.of(request), api.actors.keys, api.actors.runtime
    ages = {"idle": _age("idle", body.idle), "newer": _age("newer", body.newer)}
    given = [
        f"{name} {format_duration(age / SECOND)}" for name, age in ages.items() if age is not None
    ]
    if not given:
        raise Invalid("value_invalid", "say which keys with idle, newer or both; idle 0 is all")
    now = runtime.clock.now()

    chosen = sum([len(sweeps) async for sweeps in _sweeps(keys, now, **ages)])
    if body.dry_run or not chosen:
        left = max(await runtime.read(keys.count) - chosen, 0)
        return JSON_OK, encode_json(wire.Pruned(chosen, left))

    # Noted first, since a caller that leaves ends the work halfway.
    detail = f"{chosen} with {', '.join(given)}"
    await runtime.ask(*api.actors.audit.entry(operator.author, "keys.pruned", "", "", detail))
    dropped = 0
    async for sweeps in _sweeps(keys, now, **ages):
        await runtime.tell_many(sweeps)
        dropped += sum(keys.get(id) is None for _, id, _ in sweeps)
    return JSON_OK, encode_json(wire.Pruned(dropped, await runtime.read(keys.count)))


async def _sweeps(
    keys: Keys, now: int, idle: int | None, newer: int | None
) -> AsyncIterator[list[Addressed]]:
    """A Sweep for each chosen key. It spares one that gets a beat or a watch before its turn."""
    sweep = Sweep(before=now - (idle or 0) + 1)
    async for states in keys.in_slices():
        yield [
            (keys, id, sweep)
            for id, state in states
            if refresh_of(state) < sweep.before
            and (newer is None or now - reset_of(state) <= newer)
            and id not in keys.watchers
        ]


def _age(name: str, duration: str | float | None) -> int | None:
    return None if duration is None else milliseconds(name, duration, 0, _LONGEST_SECONDS)
