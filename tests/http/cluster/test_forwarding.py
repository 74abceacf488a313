"""A standby's answers, while the leader stays."""

import gzip
import io
import logging
import tarfile

import httpx
import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from tests.http.front.wire import BEAT, CHECK, KEY, Wire, call, poll, request, until
from tests.support.accounts import any_scope, change
from tests.support.forwarding import EITHER_WAY, cable_to, front_of, standby_of
from tests.support.in_process import running_server
from tests.support.streams import streaming, ticket_for
from tocsin.http.api.routes import ROUTES
from tocsin.http.cluster import tunnel
from tocsin.http.cluster.messages import WINDOW_BYTES
from tocsin.server import control
from tocsin.server.control_socket import Call


def test_only_reads_and_what_takes_effect_once_are_repeated():
    repeated = {it.name for it in ROUTES if it.repeatable and it.method != "GET"}
    assert repeated == {
        "POST /<key>",
        "POST /v1/batch/beats",
        "POST /v1/batch/checks",
        "POST /v1/batch/polls",
        "POST /v1/events",
        "POST /v1/batch/events",
        "POST /v1/subscriptions",
        "POST /v1/subscriptions/<id>/acks",
        "POST /v1/subscriptions/<id>/acks/batch",
        "POST /v1/subscriptions/<id>/reconciled",
    }
    assert all(it.recalls and not it.repeatable for it in ROUTES if it.path.startswith("/ping/"))


@EITHER_WAY
async def test_a_poll_whose_client_has_left_takes_nothing(members):
    scope, user, runtime = any_scope(), members.user, members.actors.runtime
    subscription = (await user.request("POST", "/v1/subscriptions", {"scope": scope})).json()
    with Wire(members.standby.port) as wire:
        await wire.send(poll(user, subscription))
        await until(lambda: runtime.statistics().parked)
    await until(lambda: not runtime.statistics().parked)
    await user.request("POST", "/v1/events", change(scope))
    with Wire(members.standby.port) as wire:
        assert len((await wire.ask(poll(user, subscription))).json()["deliveries"]) == 1


@EITHER_WAY
async def test_a_stopping_standby_ends_its_polls_and_streams_in_good_order(members):
    scope, user = any_scope(), members.user
    subscription = (await user.request("POST", "/v1/subscriptions", {"scope": scope})).json()
    async with streaming(members.standby.http, ticket=await ticket_for(user, scope)) as stream:
        with Wire(members.standby.port) as wire:
            await wire.send(poll(user, subscription))
            await until(lambda: members.actors.runtime.statistics().parked)
            members.standby.relay.stop_parking()
            assert (await wire.reply()).json()["deliveries"] == []
        assert await stream.end() == "ended: stopping"
    await until(lambda: not members.actors.streams.streams)


@EITHER_WAY
async def test_a_stream_far_longer_than_the_window_arrives_whole_and_ends_with_its_client(members):
    scope, user = any_scope(), members.user
    events = [{**change(scope, n), "idempotency_key": str(n)} for n in range(900)]
    async with streaming(members.standby.http, ticket=await ticket_for(user, scope)) as stream:
        await stream.after(1)
        await user.request("POST", "/v1/batch/events", {"events": events})
        assert await stream.after(901) == ["new", *range(900)]
        assert stream.reply.num_bytes_downloaded > WINDOW_BYTES
    await until(lambda: not members.actors.streams.streams)


async def test_a_backup_comes_through(members):
    reply = await members.user.request("GET", "/v1/admin/backup")
    with tarfile.open(fileobj=io.BytesIO(reply.content)) as archive:
        assert any(name.endswith("MANIFEST") for name in archive.getnames())


async def test_a_download_keeps_its_readers_pace_and_is_cut_when_the_leader_goes(
    members, monkeypatch
):
    made = []

    async def endless(_):
        while True:
            made.append(64 * 1024)
            yield bytes(made[-1])

    monkeypatch.setattr("tocsin.http.api.admin.backup.archive_of", endless)
    http, headers = members.standby.http, members.user.headers
    async with http.stream("GET", "/v1/admin/backup", headers=headers) as reply:
        await wait_all_tasks_blocked(0.05)
        assert WINDOW_BYTES <= sum(made) < 32 * 2**20  # the kernel's buffers hold most of it
        members.cable.cut()
        with pytest.raises(httpx.RemoteProtocolError):
            await reply.aread()


async def test_a_jobs_output_and_origin_come_through(members, mock_clock):
    mock_clock.rate = 1  # the standby looks whether it knows the newest watches
    await members.user.request("PUT", "/v1/watches/job", {"expire": 60, "key": KEY})
    output = gzip.compress(b"x" * 300_000 + "\ndisk full: größe".encode())
    fields = ["Content-Encoding: gzip", "Expect: 100-continue", "X-Forwarded-For: 203.0.113.9"]
    data = request("POST", f"/ping/{KEY}/fail", output, fields)
    source = httpx.AsyncHTTPTransport(local_address="127.0.0.7")
    async with httpx.AsyncClient(transport=source) as job:
        await job.get(f"{members.standby.url}/ping/{KEY}/start")
    with Wire(members.standby.port) as wire:
        assert (await wire.ask(data[: -len(output)])).status == 100
        assert (await wire.ask(output)).status == 200
    history = (await members.user.request("GET", "/v1/watches/job/history")).text
    assert "disk full: größe" in history
    assert "127.0.0.7" in history
    assert "203.0.113.9" not in history


async def test_a_command_on_a_standbys_socket_reaches_the_leader_in_its_users_name(members):
    terms = b'{"subject":"new","organization":"acme","permissions":["access"]}'
    api, relay = members.standby.lane.api, members.standby.relay
    answer = await control.answer(api, Call("root", "POST", "/v1/admin/tokens", terms))
    assert (answer.status, relay.statistics().forwarded) == (201, 1)
    audit = (await members.user.request("GET", "/v1/admin/audit?limit=1")).text
    assert '"root"' in audit


async def test_nothing_crosses_the_network_in_clear(members):
    with Wire(members.standby.port) as wire:
        await wire.ask(BEAT)
        await wire.ask(call(members.user, "GET", "/v1/whoami"))
    assert KEY.encode() not in members.cable.seen
    assert members.user.token.encode() not in members.cable.seen


async def test_only_who_has_the_secret_is_taken_for_a_member(members):
    url = members.leader.url
    async with await tunnel.connect(url) as stream:
        with pytest.raises(tunnel.NotAMember):
            await tunnel.greet(stream, url, b"another secret")
    # A recorded greeting is answered, but what followed it is of no use.
    hello, _, rest = members.cable.seen.partition(b"\r\n\r\n")
    first_frame = rest.partition(b"\r\n\r\n")[2]
    with Wire(members.leader.port) as wire:
        await wire.send(hello + b"\r\n\r\n")
        await until(lambda: wire.read().received)
        await wire.send(first_frame)
        await until(lambda: wire.read().ended)
    assert wire.received.endswith(b"\r\n\r\n")


async def test_a_leader_that_cannot_be_reached_is_named_in_the_log(tmp_path, mock_clock, caplog):
    async with (
        running_server(tmp_path) as server,
        front_of(server, key=b"another secret") as stranger,
        front_of(server) as standby,
    ):
        stranger.lead()
        standby.follow(stranger)
        await until(lambda: caplog.records or mock_clock.jump(0.5))
        assert "leader_unreachable" in (await standby.http.get("/health/ready")).text
    [record] = [each for each in caplog.records if each.levelno >= logging.WARNING]
    assert stranger.url in record.getMessage()


async def test_shares_are_of_the_standbys_connections_and_not_of_the_leaders(tmp_path, mock_clock):
    async with running_server(tmp_path) as server, standby_of(server, connections=32) as standby:
        user, runtime, wires = standby.as_(server.account()), server.lane.api.actors.runtime, []
        scopes = [{"scope": any_scope()} for _ in range(4)]
        made = [(await user.request("POST", "/v1/subscriptions", it)).json() for it in scopes]
        while not any(wire.ready() for wire in wires):
            wires.append(Wire(standby.port))
            await wires[-1].send(poll(user, made[len(wires) % 4]))
            await until(lambda: runtime.statistics().parked == len(wires) or wires[-1].ready())
        refusal = await wires[-1].reply()
        assert (refusal.status, b"32 connections" in refusal.body) == (429, True)
        assert 16 < len(wires) < 28
        assert standby.leader.lane.statistics().connections == 1
        with Wire(standby.port) as wire:
            assert (await wire.ask(CHECK)).status == 404
        for wire in wires:
            wire.sock.close()


@pytest.mark.parametrize("trouble", ["turned away", "frozen", "killed", "stopped", "none"])
async def test_signals_that_a_standby_may_have_lost_hold_the_leaders_alarms(
    tmp_path_factory, mock_clock, trouble
):
    async with (
        running_server(tmp_path_factory.mktemp("leader")) as server,
        running_server(tmp_path_factory.mktemp("standby")) as other,
        front_of(server) as leader,
        front_of(other) as standby,
        cable_to(leader) as cable,
    ):
        leader.lead()
        standby.follow(cable)
        await standby.reached()
        runtime = server.lane.api.actors.runtime
        since = runtime.listening_since
        mock_clock.jump(0.01)
        if trouble == "turned away":
            other.lane.api.actors.runtime.turned_away()
        elif trouble == "frozen":
            cable.lost = {"calls"}
        elif trouble == "killed":
            cable.cut()
        elif trouble == "stopped":
            async with trio.open_nursery() as nursery:
                nursery.start_soon(standby.relay.leave)
                await until(lambda: not nursery.child_tasks or mock_clock.jump(0.001))
        for _ in range(5):
            await wait_all_tasks_blocked(0.005)
            mock_clock.jump(0.2)
        assert (runtime.listening_since > since) == (trouble not in ("stopped", "none"))
