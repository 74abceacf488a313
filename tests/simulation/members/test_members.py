"""One story each, on the simulated broker and disks."""

import logging
import math

import pytest
import trio

from tests.simulation.members.broker import Link
from tests.simulation.members.nodes import simulated_cluster, until
from tests.support.driving import epoch_of, key_of, revisions_of, scope_of
from tocsin.actors.access.audit import Author
from tocsin.actors.alerts.targets import Put, Target
from tocsin.actors.keys import EXPIRED, MISSING, NORMAL, Beat, Check
from tocsin.actors.refusals import LeaderLost, NotLeader
from tocsin.actors.watches.messages import Describe
from tocsin.actors.watches.rules import Rules
from tocsin.persistence.cluster import entries
from tocsin.persistence.cluster.entries import Codec, Entry, Sort
from tocsin.persistence.cluster.lineage import Position
from tocsin.persistence.cluster.sealing import Seal
from tocsin.persistence.jetstream.errors import LinkError


def refusal_of(node):
    error = node.refusal
    while isinstance(error, BaseExceptionGroup):
        [error] = error.exceptions
    return str(error)


async def test_a_member_with_data_seeds_the_cluster_though_empty_ones_start_with_it(autojump_clock):
    async with simulated_cluster() as cluster:
        seeder = cluster.nodes[2]
        async with seeder.alone() as driver:
            await driver.beat(1)
            epoch = (await driver.subscribe(0, scope_of(0))).epoch
        assert (await cluster.start())[0] is seeder
        await seeder.wipe()
        driver = (await cluster.leader()).driver
        subscription = await driver.describe(0)
        assert (await driver.finding(1), subscription.epoch, subscription.lost) == (
            NORMAL,
            epoch,
            "",
        )


@pytest.mark.parametrize("steps", range(2, 40, 3))
async def test_a_seeder_that_crashes_on_the_way_still_brings_its_data(autojump_clock, steps):
    async with simulated_cluster() as cluster:
        seeder = cluster.nodes[0]
        async with seeder.alone() as driver:
            await driver.beat(1)
        seeder.start(crash_after=steps)
        await trio.sleep(1.5)
        await seeder.kill()
        seeder.disk.lose_power()
        await cluster.start()
        assert await (await cluster.leader()).driver.finding(1) == NORMAL


async def test_a_members_directory_that_was_served_alone_is_a_restored_copy_and_then_foreign(
    autojump_clock,
):
    async with simulated_cluster() as cluster:
        leader, standby, _ = await cluster.start()
        await leader.driver.subscribe(0, scope_of(0))
        await cluster.settled()
        await standby.stop()
        async with standby.alone() as driver:
            assert (await driver.describe(0)).lost == "restored"
            await driver.beat(7)
        standby.start()
        await until(lambda: standby.refusal)
        assert "not this cluster's" in refusal_of(standby)
        async with standby.alone() as driver:
            assert await driver.finding(7) == NORMAL
        assert (await leader.driver.finding(7), (await leader.driver.describe(0)).lost) == (
            MISSING,
            "",
        )


async def test_the_stream_stays_bounded_and_a_member_that_was_away_loads_a_snapshot(
    autojump_clock, caplog
):
    caplog.set_level(logging.INFO)
    async with simulated_cluster(snapshot_after=20_000) as cluster:
        leader, away, other = await cluster.start()
        await away.kill()
        for number in range(300):
            await leader.driver.beat(number)
            assert len(cluster.broker.messages) < 100
        caplog.clear()
        await cluster.start()
        assert "loaded the cluster's snapshot" in caplog.text
        await leader.kill()
        await other.kill()
        assert await cluster.leader() is away
        assert (away.actors.keys.count(), cluster.set_aside) == (300, [])


@pytest.mark.parametrize("parts_stored", [1, 3])
async def test_a_commit_that_the_stream_has_only_in_part_does_not_count(
    autojump_clock, parts_stored
):
    async with simulated_cluster() as cluster:
        broker = cluster.broker
        broker.largest_message = 1_500
        leader, *_ = await cluster.start()
        beats = [(leader.actors.keys, key_of(number), Beat()) for number in range(100)]
        store, last = broker.store, broker.last + parts_stored

        def store_some(message, after):
            store(message, after)
            if broker.last == last:
                leader.cut_off_until = trio.current_time() + 3

        broker.store = store_some
        with pytest.raises(NotLeader):
            await leader.actors.runtime.ask_all(beats)
        leader, *_ = nodes = await cluster.settled()
        assert [node.actors.keys.count() for node in nodes] == [0, 0, 0]
        await leader.actors.runtime.ask_all([(leader.actors.keys, *beat[1:]) for beat in beats])
        assert [node.actors.keys.count() for node in await cluster.settled()] == [100, 100, 100]


@pytest.mark.parametrize("one_dies", [False, True])
async def test_with_no_quorum_nothing_is_answered_and_one_member_tells_the_targets(
    autojump_clock, one_dies
):
    told = []

    class Pager:
        async def send(self, notice, wall):
            told.append(notice.occasion)
            return ()

    async with simulated_cluster() as cluster:
        leader, *_ = await cluster.start()
        for node in cluster.nodes:
            node.actors.alerts.sender_for = lambda target: Pager()
        target = Target("7" * 30, "acme", "pager", "https://a.invalid/", None, 0)
        put = Put(Author("local", "operator"), target, True, epoch_of(0), "whsec_" + "A" * 32)
        await leader.actors.runtime.ask(leader.actors.targets, target.id.encode(), put)
        await leader.driver.beat(1)
        await cluster.settled()
        cluster.broker.down_until = trio.current_time() + 45
        await trio.sleep(1)
        assert not any(node.standing.leading for node in cluster.nodes)
        with pytest.raises((NotLeader, LeaderLost)):
            await leader.driver.finding(1)
        if one_dies:
            await cluster.nodes[0].kill()  # the one that was going to tell
        await trio.sleep(34)
        assert told == ["server_trouble"]
        leader, *_ = await cluster.settled()
        assert await leader.driver.finding(1) == NORMAL
        await trio.sleep(3)
        assert told == ["server_trouble", "server_recovery"]


async def test_a_handover_waits_for_no_lease_and_a_parked_poll_is_sent_on(autojump_clock):
    async with simulated_cluster() as cluster, trio.open_nursery() as nursery:
        old, *_ = await cluster.start()
        await old.driver.subscribe(0, scope_of(0))

        async def poll():
            with pytest.raises(NotLeader):
                await old.driver.poll(0, wait=60_000)

        nursery.start_soon(poll)
        await trio.sleep(0.5)
        began = trio.current_time()
        await old.stop()
        await cluster.leader()
        assert trio.current_time() - began < 0.3


@pytest.mark.parametrize("fault", ["fails", "hangs"])
async def test_a_leader_whose_disk_is_bad_gives_way_and_then_follows(autojump_clock, fault):
    async with simulated_cluster() as cluster:
        old, *_ = await cluster.start()
        if fault == "fails":
            old.disk.fail_for(8)
        else:
            old.disk.attempt = lambda work, seconds: lambda: hang(work)

        async def hang(work):
            del old.disk.attempt
            await trio.sleep(6)
            work()

        with pytest.raises(LeaderLost):
            await old.driver.beat(1)
        new = await cluster.leader()
        await until(lambda: old.standing.leader == new.url, 1)
        assert new is not old
        await until(lambda: not old.standing.disk_works, 1)
        await new.driver.beat(2)
        await cluster.settled()
        assert old.actors.keys.count() == 2


@pytest.mark.parametrize("skew", [-86_400, -5, 0, 5, 86_400])
async def test_ages_go_on_across_a_takeover_whatever_the_new_leaders_clock_shows(
    autojump_clock, skew
):
    async with simulated_cluster() as cluster:
        first, *others = cluster.nodes
        first.start()
        await cluster.leader()
        for node in others:
            node.wall_offset = skew
        await cluster.start()
        await first.driver.put_watch("job", 2, Rules(expire_ms=1_000))
        await first.driver.beat(1)
        began = trio.current_time()
        await trio.sleep(3)
        await first.driver.beat(2)
        await first.kill()
        driver = (await cluster.leader()).driver
        age = round((trio.current_time() - began) * 1000)
        assert await driver.finding(1, expire=age + 50) == NORMAL
        assert await driver.finding(1, expire=age - 50) == EXPIRED
        # Its beat was due while nobody led, so it gets time to come again.
        await trio.sleep(0.3)
        assert not (await driver.watch("job", Describe())).status.announced
        await trio.sleep(3)
        assert (await driver.watch("job", Describe())).status.announced
        _, _, refresh = await driver.key(2, Check())
        clock = driver.actors.runtime.clock
        assert 4_000 < clock.wall() - clock.to_wall(refresh) < 5_000


async def lose_the_last_event(cluster):
    """Everything loses power, and the broker an acknowledged event."""
    leader, lagging, other = await cluster.start()
    await leader.driver.subscribe(0, scope_of(0))
    await leader.driver.publish(scope_of(0), 1)
    await cluster.settled()
    kept = cluster.broker.last
    await leader.driver.publish(scope_of(0), 2)
    await cluster.settled()
    await lagging.kill()
    await other.wipe()
    await leader.driver.publish(scope_of(0), 3)
    await leader.kill()
    cluster.broker.roll_back(kept)
    return leader, lagging, other


async def test_the_member_that_has_most_puts_back_what_the_broker_took_back(autojump_clock):
    async with simulated_cluster() as cluster:
        leader, lagging, empty = await lose_the_last_event(cluster)
        lagging.start()
        await trio.sleep(3)
        leader.start()
        empty.start()
        await cluster.settled()
        await leader.wipe()
        await lagging.wipe()
        assert revisions_of(await (await cluster.leader()).driver.poll(0)) == [1, 2, 3]


async def test_a_leader_does_not_trim_a_stream_that_has_lost_its_entries(
    autojump_clock, monkeypatch
):
    async with simulated_cluster(snapshot_after=2_000) as cluster:
        leader, broker = (await cluster.start())[0], cluster.broker
        for number in range(20):
            await leader.driver.beat(number)
        await until(lambda: broker.first > 2)

        async def unanswered(*_):  # so that the leader looks at the stream before it is fenced
            raise LinkError("no answer")

        with monkeypatch.context() as patch:
            patch.setattr(Link, "append", unanswered)
            broker.roll_back(0)
            await trio.sleep(5)
        await cluster.settled()
        assert await (await cluster.leader()).driver.finding(19) == NORMAL


async def test_without_the_last_leader_what_is_put_back_may_lack_something(autojump_clock, caplog):
    async with simulated_cluster() as cluster:
        leader, lagging, _ = await lose_the_last_event(cluster)
        lagging.start()
        driver = (await cluster.leader()).driver
        assert (await driver.describe(0)).lost == "log rolled back"
        assert "the last leader may have had more" in caplog.text
        await driver.reset(0)
        leader.start()
        await cluster.settled()
        assert (cluster.set_aside, (await driver.describe(0)).lost) == ([leader.disk], "")


async def test_a_member_that_comes_back_with_lost_commits_makes_subscriptions_reset(
    autojump_clock, caplog
):
    async with simulated_cluster() as cluster:
        leader, _, empty = await lose_the_last_event(cluster)
        empty.start()
        assert revisions_of(await (await cluster.leader()).driver.poll(0)) == [1]
        leader.start()
        await until(lambda: cluster.set_aside)
        await trio.sleep(1)
        driver = (await cluster.settled())[0].driver
        assert (await driver.describe(0)).lost == "log rolled back"
        assert "the cluster went on without them" in caplog.text


@pytest.mark.parametrize("role", ["leader", "standby"])
async def test_a_stream_that_was_rolled_back_and_has_grown_to_its_old_end_is_read_again(
    autojump_clock, role
):
    async with simulated_cluster() as cluster:
        broker, nodes = cluster.broker, await cluster.start()
        broker.delay = lambda: 0
        await trio.sleep(5.03)
        sleeper = nodes.pop(0 if role == "leader" else 1)
        sleeper.freeze()
        store, old_end = broker.store, broker.last

        def store_up_to_the_old_end(message, after):
            store(message, after)
            if broker.last == old_end:
                for node in nodes:
                    node.cut_off_until = math.inf

        broker.roll_back(0)
        broker.store = store_up_to_the_old_end
        await trio.sleep(1)
        await (await cluster.leader()).driver.beat(1)
        await until(lambda: broker.last == old_end)
        await trio.sleep(3)
        sleeper.thaw()
        await until(lambda: sleeper.leads)
        assert await sleeper.driver.finding(1) == NORMAL


@pytest.mark.parametrize("removal", ["all", "one"])
async def test_entries_that_an_operator_removes_are_made_up_for_by_a_snapshot(
    autojump_clock, removal
):
    async with simulated_cluster() as cluster:
        broker, (leader, new, _) = cluster.broker, await cluster.start()
        await new.wipe()
        await leader.driver.beat(1)
        commit = broker.last
        await leader.driver.beat(2)
        broker.trim(broker.last + 1) if removal == "all" else broker.messages.pop(commit)
        await cluster.start()
        assert new.actors.keys.count() == 2


async def test_a_broker_whose_fence_lets_nothing_through_is_complained_of(autojump_clock, caplog):
    async with simulated_cluster() as cluster:
        broker, store = cluster.broker, cluster.broker.store
        await cluster.start()
        assert "refuse each claim" not in caplog.text
        broker.store = lambda message, after: store(message, after + 1)
        await until(lambda: "refuse each claim" in caplog.text)


async def test_a_member_stops_at_an_entry_of_a_newer_format(autojump_clock, monkeypatch):
    async with simulated_cluster() as cluster:
        await cluster.start()
        with monkeypatch.context() as patch:
            patch.setattr(entries, "FORMAT", 3)
            entry = Entry(Sort.PULSE, Position(9, b"", 9))
            message = Codec(Seal(bytes(32))).encode(entry, cluster.broker.last + 1)
        cluster.broker.store(message, None)
        await until(lambda: all(node.refusal for node in cluster.nodes))
        assert all("format 3" in refusal_of(node) for node in cluster.nodes)


async def test_busy_callers_come_to_share_one_commit_and_wait_for_none_that_has_left(
    autojump_clock,
):
    async with simulated_cluster() as cluster:
        leader, *_ = await cluster.start()
        cluster.broker.delay = lambda: 0.001

        async def beat(number):
            await trio.sleep(number % 2 * 0.001)
            for _ in range(20):
                await leader.driver.beat(number)
                await trio.sleep(0.0005)

        before = cluster.broker.last
        async with trio.open_nursery() as nursery:
            for number in range(32):
                nursery.start_soon(beat, number)
        assert cluster.broker.last - before < 25
        with trio.fail_after(0.005):
            await leader.driver.beat(0)
