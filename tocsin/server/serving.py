"""Puts the parts together, serves, and stops in good order."""

import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import trio

from tocsin.actors.assembly import Actors
from tocsin.actors.runtime.clock import SECOND, Clock
from tocsin.actors.runtime.supervisor import Child
from tocsin.actors.runtime.system import Runtime
from tocsin.http.access.gate import Gate
from tocsin.http.api.routes import ROUTES
from tocsin.http.capacity import Capacity
from tocsin.http.cors import Cors
from tocsin.http.exchange import Api
from tocsin.http.front.app import create_app
from tocsin.http.front.hypercorn_link import Hypercorn
from tocsin.http.front.lane import Lane
from tocsin.http.front.tls import Certificate
from tocsin.persistence.directory import prepare_directory
from tocsin.persistence.disk import Disk
from tocsin.persistence.manifest import mark_as_restored
from tocsin.persistence.store import Store
from tocsin.persistence.tenure import OwnedDisk
from tocsin.server import control, first_start, listening
from tocsin.server.metrics import Metrics
from tocsin.server.own_heartbeat import ping_while_ready
from tocsin.server.settings import Settings
from tocsin.wire.durations import format_duration

if TYPE_CHECKING:
    from tocsin.http.cluster.relay import Relay

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 3
_STOP_SECONDS = 4.2


async def serve_until_signalled(settings: Settings) -> None:
    tls = listening.load_tls(settings)
    prepare_directory(settings.data)
    with (
        control.taken_over(settings.data) as control_socket,
        trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals,
        listening.bind(*settings.bind) as listener,
    ):
        if settings.restored:
            mark_as_restored(Disk(settings.data))
        store = Store(disk := OwnedDisk(settings.data, "LOCK"))
        # States hold no cycles, and a full collection would walk every one of them.
        gc.disable()
        async with (
            serving(settings, store, Clock(), listener, tls) as lane,
            _guarded(lane.api.actors.runtime, disk),
            control.taking_calls(lane.api, control_socket),
        ):
            gc.freeze()
            gc.set_threshold(20_000, 20, 50)
            gc.enable()
            log.info("serving %s from %s", listening.url_of(listener, settings), settings.data)
            while await anext(signals) == signal.SIGHUP:
                listening.reload_tls(settings, lane)
            if settings.drain:
                log.info("draining for %s", format_duration(settings.drain / SECOND))
                await _step_back(lane.api)
                with trio.move_on_after(settings.drain / SECOND):
                    while await anext(signals) == signal.SIGHUP:  # any other cuts it short
                        pass
            log.info("stopping")
            _exit_at_the_latest_in(_STOP_SECONDS)


def _guarded(runtime: Runtime, disk: OwnedDisk) -> AbstractAsyncContextManager[None]:
    """The watchdogs that only a real clock and a real directory need."""
    return runtime.supervisor.running(
        [
            Child("stalls", runtime.hearing.watch_for_stalls),
            Child("directory", disk.raise_once_displaced, most_restarts=0),
        ]
    )


def _exit_at_the_latest_in(seconds: float) -> None:
    """A write that hangs cannot be cancelled. All that was acknowledged is on disk already."""

    def leave() -> None:
        log.warning("stopping without waiting any longer for the disk, which loses nothing")
        os._exit(0)

    timer = threading.Timer(seconds, leave)
    timer.daemon = True
    timer.start()


@asynccontextmanager
async def _in_charge(api: Api, settings: Settings, url: str) -> AsyncIterator[None]:
    """What a server does alone, and in a cluster only the leader."""
    actors = api.actors
    if await first_start.provide_admin_token(actors, settings.admin_token):
        print(first_start.welcome(settings.data, url), flush=True)
    ping = partial(ping_while_ready, api, settings.heartbeat_url, settings.heartbeat_every)
    async with (
        actors.alerts.running(),
        actors.runtime.supervisor.running([Child("heartbeat", ping)]),
    ):
        yield


@asynccontextmanager
async def _acting(api: Api, settings: Settings, url: str) -> AsyncIterator["Relay | None"]:
    """Run the actors, alone or as a member of a cluster. A member also needs a relay."""
    actors, in_charge = api.actors, partial(_in_charge, api, settings, url)
    if settings.cluster is None:
        async with actors.running():
            api.gate.load()
            async with in_charge():
                yield None
        return
    from tocsin.http.cluster.relay import Relay  # these load nats and cryptography
    from tocsin.server.cluster_role import ClusterRole

    role = ClusterRole.of(actors, settings.cluster, settings.snapshot_after)
    api.cluster, api.hand_over = role.standing, role.hand_over
    async with actors.loaded():
        api.gate.load()
        async with role.running(in_charge):
            yield Relay(api, role.standing, ROUTES)


@asynccontextmanager
async def serving(
    settings: Settings,
    store: Store,
    clock: Clock,
    listener: socket.socket,
    tls: Certificate | None = None,
    grace_seconds: float = 0.1,
) -> AsyncIterator[Lane]:
    """Serve during the block, and for `grace_seconds` more, for requests on their way."""
    runtime = Runtime(store, clock, settings.snapshot_after)
    actors = Actors(runtime, settings.limits, settings.issuer, settings.broker)
    actors.alerts.public_url = settings.public_url
    oidc = sign_in = None
    if settings.oidc:
        from tocsin.http.access.oidc.sign_in import SignIn
        from tocsin.http.access.oidc.verifier import Verifier  # loads cryptography

        oidc = Verifier(settings.oidc, clock)
        sign_in = SignIn(settings.oidc) if settings.oidc.client_id else None
    capacity = Capacity(listening.connection_limit())
    cors = Cors(settings.cors_origins) if settings.cors_origins else None
    api = Api(actors, Gate(actors, oidc), settings.poll_wait, settings.ack_wait, capacity, cors)
    api.sign_in = sign_in
    api.trusted_proxies = settings.trusted_proxies
    api.names_organizations = settings.metrics_name_organizations
    children = [Child("token use", api.gate.notice_each_hours_use)]
    if oidc:
        children.append(
            Child("oidc keys", oidc.keys.follow, first_pause_seconds=2, longest_pause_seconds=60)
        )
    async with _acting(api, settings, listening.url_of(listener, settings)) as relay:
        lane = open_front(api, relay, tls, express=settings.express)
        api.metrics = Metrics(lane, ROUTES, oidc.keys if oidc else None, relay).exposition
        children.append(Child("http", partial(lane.serve, listener), most_restarts=0))
        if relay:
            children.append(Child("relay", relay.run))
        async with runtime.supervisor.running(children):
            yield lane
            await _step_back(api)
            runtime.stop_parking()
            actors.streams.close()
            if relay:
                relay.stop_parking()
            with trio.move_on_after(_DRAIN_SECONDS):
                await trio.sleep(grace_seconds)
                await lane.drain()
            if relay:
                await relay.leave()


def open_front(api: Api, relay: "Relay | None", tls: Certificate | None, *, express: bool) -> Lane:
    api.relay = relay
    routes = [relay.routed(route) for route in ROUTES] if relay else ROUTES
    hypercorn = Hypercorn(create_app(api, routes))
    if relay:
        hypercorn.divert = relay.leader.admit
    return Lane(api, routes, hypercorn, tls, express=express)


async def _step_back(api: Api) -> None:
    """Hand over, and turn ready to 503. Requests are still answered."""
    async with api.relay.settled() if api.relay else nullcontext():
        await api.hand_over()
    api.stopping = True
