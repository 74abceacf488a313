"""What the protocol expects of its link, from a real broker."""

from contextlib import ExitStack, asynccontextmanager, suppress

import pytest
import trio

from tests.support.jetstream import Stream, cluster, shared_broker, until  # noqa: F401
from tests.support.processes import Broker
from tocsin.persistence.cluster.jetstream import JetStreamLink
from tocsin.persistence.cluster.ports import Bounds, Fenced
from tocsin.persistence.cluster.settings import ClusterSettings
from tocsin.persistence.errors import StorageError
from tocsin.persistence.jetstream.errors import LinkError
from tocsin.persistence.jetstream.settings import BrokerSettings, parse_addresses


@pytest.fixture
def broker(shared_broker):  # noqa: F811
    return shared_broker


@asynccontextmanager
async def linked(urls, name, fingerprint="ab"):
    settings = ClusterSettings(BrokerSettings(parse_addresses(urls)), "http://a.invalid", "", name)
    link = JetStreamLink(settings, fingerprint)
    link.stored, link.said = [], []
    async with trio.open_nursery() as nursery:
        nursery.start_soon(link.run, lambda *entry: link.stored.append(entry), link.said.append)
        yield link
        nursery.cancel_scope.cancel()


async def eventually(call):
    with trio.fail_after(60):
        while True:
            try:
                return await call()
            except LinkError:
                await trio.sleep(0.05)


async def test_an_append_is_stored_only_right_behind_the_sequence_that_it_names(broker):
    async with linked(broker.url, "fence") as one, linked(broker.url, "fence") as other:
        end = (await eventually(one.bounds)).last
        assert end > 0, "some brokers take a fence at 0 for none"
        await eventually(other.bounds)
        await one.append(b"first", end)
        for after in (end, end + 2):
            with pytest.raises(Fenced):
                await other.append(b"rival", after)
        await other.append(b"\xff\0", end + 1)
        assert await one.fetch(end + 1, end + 3) == [b"first", b"\xff\0", None]
        await until(lambda: other.stored[-2:] == [(end + 1, b"first"), (end + 2, b"\xff\0")])
        await one.trim(end + 2)
        assert await other.bounds() == Bounds(end + 2, end + 2)


@pytest.mark.parametrize("past_the_end", [2, 50])
@pytest.mark.parametrize("leader_was_there", [False, True])
async def test_a_stream_that_was_purged_past_its_end_takes_fenced_appends_again(
    broker, past_the_end, leader_was_there
):
    async with linked(broker.url, f"purged-{past_the_end}-{leader_was_there}") as link:
        end = (await eventually(link.bounds)).last
        await link.trim(end + past_the_end)
        with suppress(Fenced):
            await link.append(b"entry", end) if leader_was_there else None
        with suppress(Fenced):
            await link.append(b"claim", (await link.bounds()).last)
        await link.append(b"claim", (await link.bounds()).last)


async def test_clusters_on_one_broker_hear_nothing_of_each_other(broker):
    async with linked(broker.url, "a") as one, linked(broker.url, "a-b", "cd") as other:
        for link in (one, other):
            await link.append(b"entry", (await eventually(link.bounds)).last)
            link.say(b"here")
            await until(lambda link=link: link.said)
        assert (one.said, one.stored) == (other.said, other.stored)
        assert one.said == [b"here"]


async def test_another_secrets_stream_and_a_strangers_are_refused(broker):
    await trio.to_thread.run_sync(Stream(broker, "TOCSIN_CLUSTER_taken").create)
    async with linked(broker.url, "secret") as link:
        await eventually(link.bounds)
    for name, cause in ("secret", "is not the secret"), ("taken", "is not a cluster's"):
        async with linked(broker.url, name, "cd") as link:
            with pytest.raises(StorageError, match=cause):
                await eventually(link.bounds)


async def test_the_stream_fits_an_account_that_demands_limits(tmp_path):
    limits = f"jetstream {{ disk_max_stream_bytes: {100 * 2**20}, max_bytes_required: true }}"
    account = f"A {{ {limits}, users: [{{user: u, password: p}}] }}"
    config = f"accounts {{ {account} }}\nno_auth_user: u\nmax_payload: 8192"
    (tmp_path / "nats.conf").write_text(config)
    with Broker(tmp_path, "--config", tmp_path / "nats.conf") as broker:
        async with linked(broker.url, "main") as link:
            await link.append(b"entry", (await eventually(link.bounds)).last)
            assert link.largest_message == 8192
        assert (await info_of(broker))["config"]["max_bytes"] == 64 * 2**20


async def info_of(broker):
    return await trio.to_thread.run_sync(Stream(broker, "TOCSIN_CLUSTER_main").info)


@pytest.mark.soak
async def test_a_stream_made_while_a_broker_was_down_gains_its_third_replica(tmp_path):
    with ExitStack() as stack:
        first, second, late = stack.enter_context(cluster(tmp_path)).values()
        late.stop()
        await trio.sleep(10)
        async with linked(f"{first.url},{second.url},{late.url}", "main") as link:
            await link.append(b"entry", (await eventually(link.bounds)).last)
            if (replicas := (await info_of(first))["config"]["num_replicas"]) == 3:
                pytest.skip("this broker, like 2.14, places a replica on a peer that is down")
            assert replicas == 2
            late.start()
            with trio.fail_after(60):
                while (await info_of(first))["config"]["num_replicas"] < 3:
                    await eventually(link.bounds)
                    await eventually(link.add_replicas)
                    await trio.sleep(1)
            second.kill()
            bounds = await eventually(link.bounds)
            assert await eventually(lambda: link.fetch(bounds.last, bounds.last)) == [b"entry"]
