"""Faults that lose nothing: each ends unaided, with no gap and the same epoch."""

import signal
import uuid

import msgspec
import trio

from tests.support.accounts import change
from tests.support.in_process import FillingDisk
from tests.support.jetstream import SCOPE, Stream, node, until
from tests.support.processes import Broker
from tocsin.actors.notifications.names import Owner
from tocsin.actors.notifications.publications import new_publication
from tocsin.actors.pump import envelope, intake, outbox, pump
from tocsin.actors.pump import log as jetstream_log
from tocsin.actors.runtime.batch_queue import Slices
from tocsin.actors.runtime.system import Awaited
from tocsin.wire.notifications import Publish


async def test_while_the_broker_is_dead_all_that_is_local_goes_on(tmp_path, lone_stream):
    async with node(tmp_path / "a", lone_stream.settings()) as server:
        subscription, doomed = await server.subscribe(), await server.subscribe()
        first = await server.publish(1, "first")
        lone_stream.broker.kill()
        await server.cut_off()

        await server.publish(2, status=503)
        await server.publish_all([2, 3], status=503)
        await server.subscribe(status=503)
        await server.reset(subscription, status=503)
        refused = await server.http.get("/health/ready")
        assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        assert str(lone_stream.broker.port) not in refused.text

        assert await server.publish(1, "first") == first
        await server.publish(2, "first", status=409)
        await server.reset({**subscription, "epoch": "0" * 64}, status=409)
        mixed = await server.publish_all([1, 2], ["first", "new"])
        assert [each["status"] for each in mixed] == [201, 503]

        [delivery] = (await server.call(subscription, "GET", "/events"))["deliveries"]
        ack = {"epoch": subscription["epoch"], "receipt": delivery["receipt"]}
        await server.call(subscription, "POST", "/acks", ack, 204)
        await server.call(subscription, "GET", "/events", status=503)
        await server.call(doomed, "DELETE", status=204)
        [channel] = (await server.expect(200, "GET", "/v1/inspection"))["channels"]
        [listener] = channel["listeners"]
        assert (listener["health"], listener["pending"]) == ("unavailable", None)
        assert (await server.http.get("/health/ready?for=keys")).status_code == 204
        assert (await server.http.post(f"/{uuid.uuid4()}", content=b"")).is_success

        lone_stream.broker.start()
        await server.ready()
        await server.publish(4)
        assert await server.take(subscription) == [4]
        assert (server.statistics().outages, server.statistics().losses) == (1, 0)


async def test_a_frozen_broker_is_noticed_and_a_retry_settles_the_publish(tmp_path, lone_stream):
    async with node(tmp_path / "a", lone_stream.settings()) as server:
        subscription = await server.subscribe()
        lone_stream.broker.signal(signal.SIGSTOP)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.publish, 1, "unknown", 503)
            nursery.start_soon(server.subscribe, SCOPE, 503)
            nursery.start_soon(server.call, subscription, "GET", "/events?wait=60", None, 503)
        assert server.statistics().waiting_publishes == 0
        lone_stream.broker.signal(signal.SIGCONT)
        await server.ready()
        await server.publish(1, "unknown")
        await server.publish(2)
        assert await server.take(subscription) == [1, 2]


async def test_a_server_starts_without_its_broker(tmp_path, caplog):
    broker = Broker(tmp_path / "broker")
    async with node(tmp_path / "a", Stream(broker).settings(), wait=False) as server:
        await until(lambda: f"no event log at {broker.url}" in caplog.text)
        await server.publish(1, status=503)
        assert (await server.http.get("/health/ready?for=keys")).status_code == 204
        with broker:
            await server.ready()
            await server.publish(1)
            assert caplog.text.count("no event log") == 1


async def test_a_dead_address_in_the_list_is_passed_over(tmp_path, stream, monkeypatch):
    monkeypatch.setattr(jetstream_log.random, "shuffle", lambda _: None)
    urls = f"{Broker(tmp_path / 'never').url},{stream.broker.url}"
    async with node(tmp_path / "a", stream.settings(urls)) as server:
        await server.publish(1)


async def test_a_removed_consumer_is_replaced(tmp_path, stream):
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        await server.publish(1)
        [consumer] = stream.api("CONSUMER.NAMES")["consumers"]
        stream.api("CONSUMER.DELETE", f".{consumer}")
        await server.publish(2, "stranded", status=503)
        await server.ready()
        await server.publish(2, "stranded")
        assert await server.take(subscription) == [1, 2]


async def test_to_purge_what_has_been_read_loses_nothing(tmp_path, stream):
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        await server.publish(1)
        stream.api("STREAM.PURGE")
        await server.publish(2)
    stream.api("STREAM.PURGE")
    async with node(tmp_path, stream.settings()) as server:
        await server.publish(3)
        assert await server.take(subscription) == [1, 2, 3]


async def test_messages_that_are_not_ours_are_skipped(tmp_path, stream):
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        for payload in (b"", b"hello", b'{"a": 1}', b"\x85\xff"):
            stream.append(payload)
        await server.publish(1)
        assert await server.take(subscription) == [1]
        assert server.statistics().foreign_messages == 4


async def test_a_full_stream_drops_what_has_been_read_and_goes_on(tmp_path, stream):
    async with node(tmp_path, stream.settings(max_bytes=32_768)) as server:
        subscription = await server.subscribe()
        await server.publish_all(range(300))
        assert stream.info()["state"]["first_seq"] > 100
        assert await server.take(subscription) == list(range(300))


async def test_a_stream_as_large_as_its_account_still_drops_its_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(pump, "_CHECK_SECONDS", 0.02)
    account = "A { jetstream { max_file: 65536, max_mem: 0 }, users: [{user: u, password: p}] }"
    (tmp_path / "nats.conf").write_text(f"accounts {{ {account} }}\nno_auth_user: u")
    with Broker(tmp_path / "broker", "--config", tmp_path / "nats.conf") as broker:
        stream = Stream(broker)
        async with node(tmp_path / "a", stream.settings(max_bytes=65_536)) as server:
            for revision in range(150):
                while not (
                    await server.request("POST", "/v1/events", change(SCOPE, revision))
                ).is_success:
                    await until(lambda: server.statistics().ready)
            assert stream.info()["state"]["first_seq"] > 1


async def test_an_operator_s_stream_that_refuses_when_full_is_not_ready(
    tmp_path, stream, monkeypatch
):
    monkeypatch.setattr(pump, "_CHECK_SECONDS", 0.02)
    stream.create(max_bytes=8192, discard="new")
    settings = stream.settings()
    async with node(tmp_path, settings) as server:
        subscription = await server.subscribe()
        await server.publish_all(range(5))
        while (room := 8192 - stream.info()["state"]["bytes"]) > 60:
            stream.append(b"x" * (room - 60))
        assert (await server.publish(5, status=503))["error"].startswith("log_full")
        assert (await server.http.get("/health/ready")).status_code == 503
    async with node(tmp_path, settings) as server:
        assert stream.info()["state"]["first_seq"] == 1
        await server.subscribe()
        assert await server.take(subscription) == [0, 1, 2, 3, 4]
        stream.api("STREAM.PURGE")
        await until(lambda: server.statistics().ready)
        await server.publish(5)
        assert await server.take(subscription) == [5]


async def test_a_batch_is_cut_to_fit_the_broker_s_largest_message(tmp_path):
    (tmp_path / "nats.conf").write_text("max_payload: 2048")
    with Broker(tmp_path / "broker", "--config", tmp_path / "nats.conf") as broker:
        async with node(tmp_path / "a", Stream(broker).settings()) as server:
            subscription = await server.subscribe()
            await server.publish_all(range(100))
            assert await server.take(subscription) == list(range(100))
            assert server.statistics().outages == 0


async def test_an_event_over_the_largest_message_is_refused_alone(tmp_path, stream):
    stream.create(max_msg_size=256)
    async with node(tmp_path, stream.settings()) as server:
        assert "max_payload" in (await server.publish(1, status=503))["error"]
        assert server.statistics().ready


async def test_what_the_disk_refused_is_read_again_in_order(tmp_path, stream):
    disk = FillingDisk(tmp_path / "a")
    async with (
        node(tmp_path / "a", stream.settings(), disk=disk) as server,
        node(tmp_path / "b", stream.settings()) as other,
    ):
        subscription = await server.subscribe()
        await server.publish(1)
        disk.full = True
        await server.publish(2, "unknown", status=503)
        await other.publish_all([3, 4])
        await server.publish(9, status=503)
        disk.full = False
        await server.ready()
        await server.publish(2, "unknown")
        await server.publish(5)
        assert await server.take(subscription) == [1, 2, 3, 4, 5]


async def test_a_flood_waits_in_a_line_of_its_own_that_has_a_limit(tmp_path, stream, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_QUEUED_PER_ORG", 200)
    async with node(tmp_path, stream.settings()) as server:
        subscription, log = await server.subscribe(), server.actors.log

        def entries(organization, revisions):
            owner = Owner("tocsin", "orders", organization)
            bodies = [msgspec.convert(change(SCOPE, revision), Publish) for revision in revisions]
            now = server.actors.runtime.clock.now()
            made = [new_publication(owner, body.revision, body, "tocsin", now) for body in bodies]
            return Slices(made, 50, list)

        flood, other = Awaited(), Awaited()
        log.publish_all(entries("flooding", range(201)), flood, "flooding")
        log.publish_all(entries("modest", [999]), other, "modest")
        *accepted, refused = await flood.reply()
        assert ({type(each) for each in accepted}, refused.code) == ({bytes}, "overloaded")
        revisions = await server.take(subscription)
        assert revisions.index(999) < 100
        assert [each for each in revisions if each != 999] == list(range(200))


async def test_a_crashed_pump_is_restarted_from_its_checkpoint(tmp_path, stream, monkeypatch):
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        with monkeypatch.context() as patch:
            patch.setattr(envelope, "digest", None)
            await server.publish(1, "unknown", status=503)
        await server.ready()
        assert await server.take(subscription) == [1]
        assert server.actors.runtime.statistics().task_restarts["pump"] >= 1


async def test_a_pump_too_far_behind_refuses_publishes(tmp_path, stream, monkeypatch):
    monkeypatch.setattr(pump, "_CHECK_SECONDS", 0.02)
    async with node(tmp_path, stream.settings()) as server:
        subscription, take, go_on = await server.subscribe(), intake.Intake.take, trio.Event()

        async def held_up(self, messages):
            await go_on.wait()
            await take(self, messages)

        monkeypatch.setattr(intake.Intake, "take", held_up)
        stream.append(envelope.pack(0))
        await until(lambda: server.statistics().lag_seconds > 0.1)
        assert server.statistics().ready
        with monkeypatch.context() as patch:
            patch.setattr(pump, "MOST_LAG_SECONDS", 0.1)
            await server.publish(1, "waited", status=503)
            behind = server.statistics()
            assert (behind.connected, behind.ready, behind.lag_messages > 0) == (True, False, True)
            await server.publish(2, status=503)
        go_on.set()
        await server.ready()
        await server.publish(1, "waited")
        assert await server.take(subscription) == [1]
