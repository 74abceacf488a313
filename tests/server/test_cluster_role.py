"""Real members on a real broker. tests/simulation/members has the many ways to fail."""

import shutil
import uuid
from contextlib import asynccontextmanager

import pytest
import trio

from tests.support.accounts import Account, any_scope
from tests.support.cluster import SECRET, Cluster
from tests.support.damage import manifest_of
from tests.support.in_process import running_server
from tests.support.jetstream import Node, Stream, until
from tests.support.processes import Broker, Server, tocsin
from tocsin.persistence.cluster.settings import ClusterSettings

SCOPE, KEY = any_scope(), uuid.uuid4()


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path / "broker") as broker:
        yield broker


def revisions(account, subscription):
    return [each["event"]["data"]["revision"] for each in account.poll(subscription, max=100)]


def last_words(member):
    member.launch()
    assert member.process.wait(60) == 1
    assert "Traceback" not in member.log()
    return member.log().splitlines()[-1]


def test_one_server_grows_into_a_cluster_that_outlives_its_disk_and_a_rollback(broker, tmp_path):
    with Cluster(tmp_path, [broker]) as cluster:
        first, second, stranger = (cluster.member() for _ in range(3))
        with Server(first.data.parent) as alone:
            account = alone.account()
            subscription = account.subscribe(SCOPE)
            account.publish(SCOPE, 1)
            alone.http.post(f"/{KEY}").raise_for_status()
            alone.stop()
        shutil.copytree(first.data, stranger.data)
        first.start()
        assert first.stop() == 0
        shutil.rmtree(first.data)
        put_back = cluster.stream.copy()
        stored = b"".join(each.read_bytes() for each in broker.store.rglob("*") if each.is_file())
        for secret in KEY.bytes, SCOPE["resource"].encode(), first.url.encode(), SECRET.encode():
            assert secret not in stored

        files = manifest_of(stranger.data).names()
        assert "not this cluster's" in last_words(stranger)
        assert manifest_of(stranger.data).names() == files
        first.secret = "not the secret of these tests"
        assert "TOCSIN_CLUSTER_SECRET is not the secret" in last_words(first)

        second.start()
        account = Account(second.http, account.token, account.org)
        assert second.http.get(f"/{KEY}").status_code == 200
        assert not (second.data / "admin.token").exists()
        account.publish(SCOPE, 2)
        second.kill()
        refusal = tocsin("token", "list", "--data", second.data)
        assert "belongs to a cluster's member" in refusal.stderr
        put_back()
        second.start()
        assert "puts back" in second.log()
        assert revisions(account, subscription) == ["1", "2"]

        backup = tocsin("backup", "--data", second.data, tmp_path / "copy" / "data")
        assert backup.returncode == 0, backup.stderr
        with Server(tmp_path / "copy") as copy:
            assert copy.http.get(f"/{KEY}").status_code == 200
            account = Account(copy.http, account.token, account.org)
            assert account.describe(subscription)["reset_required"]


async def test_clusters_share_events_through_a_pump_that_moves_with_the_leader(broker, tmp_path):
    events = Stream(broker).settings()

    @asynccontextmanager
    async def member(cluster, name):
        (tmp_path / name).mkdir()
        settings = ClusterSettings(events, f"http://{name}.invalid", SECRET, cluster)
        async with running_server(tmp_path / name, broker=events, cluster=settings) as running:
            yield running

    async def leading(running):
        await until(lambda: running.lane.api.cluster.leading)
        node = Node(running)
        await node.ready()
        return node

    async with member("west", "west") as west, trio.open_nursery() as nursery:
        standbys, done = [], trio.Event()

        async def stand_by():
            async with member("east", "second") as running:
                standbys.append(running)
                await done.wait()

        async with member("east", "first") as first:
            publisher, reader = await leading(west), await leading(first)
            nursery.start_soon(stand_by)
            subscription = await reader.subscribe()
            await publisher.publish(1)
            members = first.lane.api.cluster.members
            await until(lambda: [each.can_lead for each in members()] == [True, True])
            assert not standbys[0].lane.api.actors.jetstream.statistics().connected
        await publisher.publish(2)
        successor = await leading(standbys[0])
        # The token is the first leader's, and the gate has followed it.
        successor.request = Account(successor.http, reader.account.token, "acme").request
        assert await successor.take(subscription) == [1, 2]
        done.set()
