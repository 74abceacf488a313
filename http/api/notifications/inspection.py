"""An organization's channels and listeners."""

from collections import defaultdict
from typing import Any

from msgspec import Raw

from tocsin.actors.assembly import Actors
from tocsin.actors.notifications.channel_state import Channel
from tocsin.actors.notifications.names import StoredScope
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.runtime.clock import SECOND, Clock
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.notifications.survey import health_of, may_read, read_each, turn_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes, in_organization
from tocsin.wire import notifications as wire
from tocsin.wire.times import format_optional_time, format_time

ROUTES = Routes()


@ROUTES.add(
    "GET /v1/inspection",
    "inspect",
    in_organization("inspect"),
    replies={200: doc.json(wire.Inspection, "Counts are null while the broker is out of reach.")},
)
async def inspect(api: Api, request: Request, member: Member) -> Response:
    """List channels and listeners.

    The channels that the organization owns or is granted to subscribe to, and its own listeners.
    """
    actors, organization = api.actors, member.owner.organization
    clock = actors.runtime.clock
    # Encoded slice by slice; the last step only copies.
    listeners: dict[bytes, list[Any]] = defaultdict(list)
    channels: list[Any] = []

    def add_listener(id: bytes, state: Subscription) -> None:
        listeners[state.channel].append(Raw(encode_json(_listener(actors, id, state))))

    def add_channel(id: bytes, channel: Channel) -> None:
        recent = channel.last_used > now - actors.limits.event_retention
        if (channel.listeners or recent) and _visible(member, channel.scope):
            channels.append(Raw(encode_json(_channel(clock, channel, listeners[id]))))

    async with turn_of(organization):
        now = clock.now()
        ids = actors.subscriptions.by_organization.get(organization, ())
        await read_each(actors, actors.subscriptions, ids, add_listener)
        for owner in sorted({organization} | api.gate.grantors_of(organization)):
            await read_each(actors, actors.channels, _listed(actors, owner), add_channel)
    retention = actors.limits.event_retention // SECOND
    return JSON_OK, encode_json(
        wire.Inspection(organization, format_time(clock.to_wall(now)), retention, channels)
    )


def _listed(actors: Actors, owner: str) -> list[bytes]:
    channels = actors.channels
    idle = sorted(channels.idle.get(owner, ()), key=channels.last_used, reverse=True)
    return [*channels.listened.get(owner, ()), *idle[: actors.limits.max_idle_channels]]


def _visible(member: Member, scope: StoredScope) -> bool:
    return member.may_use(scope.source) and may_read(member.gate, member.owner.organization, scope)


def _channel(clock: Clock, channel: Channel, listeners: list[Any]) -> wire.Channel:
    published = format_optional_time(
        channel.last_published and clock.to_wall(channel.last_published)
    )
    return wire.Channel(
        channel.scope.shown(), format_time(clock.to_wall(channel.first_seen)), published, listeners
    )


def _listener(actors: Actors, id: bytes, state: Subscription) -> wire.Listener:
    cut_off = actors.subscriptions.cut_off(state)
    unacknowledged = len(state.leases)
    pending = state.backlog(actors.channels.end(state.channel)) - unacknowledged
    return wire.Listener(
        f"esub_{id.decode()}",
        state.owner.subject,
        health_of(actors, state),
        actors.runtime.parked_at(id) > 0,
        format_time(actors.runtime.clock.to_wall(state.active_at)),
        None if cut_off else str(pending),
        None if cut_off else str(unacknowledged),
        None if cut_off else str(len(state.attempts)),
    )
