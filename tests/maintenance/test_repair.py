import random

import pytest
import trio

from tests.support.damage import contents_of, doors_of, flip, frames_of, manifest_of
from tests.support.driving import MEMBER, revisions_of, scope_of, subscription_of
from tocsin.actors.access.tokens import hash_token
from tocsin.actors.keys import MISSING
from tocsin.actors.notifications.messages import Unsubscribe
from tocsin.actors.notifications.names import channel_id
from tocsin.actors.runtime.kind import SHARDS
from tocsin.actors.watches.announcer import all_watches
from tocsin.actors.watches.messages import Remove
from tocsin.actors.watches.rules import Rules
from tocsin.maintenance.contents import examine
from tocsin.maintenance.repair import repair
from tocsin.persistence.directory import locked
from tocsin.persistence.disk import Disk
from tocsin.persistence.errors import Damage
from tocsin.persistence.frames import encode_frame
from tocsin.server.first_start import provide_admin_token


async def survey(driver):
    """The missing keys, and the subscriptions that are gone or must reset. All else must work."""
    actors = driver.actors
    missing = {number for number in range(40) if await driver.finding(number) == MISSING}
    gone = {n for n in range(8) if actors.subscriptions.get(subscription_of(n)) is None}
    reset = set()
    for number in set(range(8)) - gone:
        if (await driver.describe(number)).lost:
            reset.add(number)
            await driver.reset(number)
    for number in range(4):
        await driver.publish(scope_of(number), 3)
    for number in set(range(8)) - gone:
        owed = [3] if number in reset else list(range(number % 2, 4))
        assert revisions_of(await driver.poll(number)) == owed
        await driver.subscription(number, Unsubscribe(MEMBER))
    assert {actors.channels.get(channel_id(scope_of(n))).listeners for n in range(4)} == {0}
    assert actors.runtime.statistics().actor_restarts == 0
    return missing, gone, reset


def frame_of_key(data, number):
    """Each of the keys from 20 on was beaten in a frame of its own."""
    segment = manifest_of(data).segments[-1]
    beats = [frame for frame in frames_of(data, segment) if b"key.beat" in frame.payload]
    return segment, beats[number - 20]


def test_a_sound_directory_is_left_alone(data, run):
    before = contents_of(data)
    assert "is sound: keys 40, subscriptions 8, watches 1" in run("verify")
    assert "Nothing is damaged" in run("repair")
    assert contents_of(data) == before


def test_a_bad_frame_costs_only_its_writes_and_a_reset(data, run, serve):
    segment, frame = frame_of_key(data, 33)
    flip(data / segment.name, frame.end - 1)
    damaged = contents_of(data)
    with pytest.raises(Damage):
        serve(data, survey)
    assert f"{segment.name} is damaged at offset {frame.offset}" in run("verify", status=1)
    assert contents_of(data) == damaged

    report = run("repair")
    assert f"Lost: the writes in frames {frame.number} to {frame.number} " in report
    assert "must now reset: 8" in report
    [aside] = data.glob("damaged-*")
    assert contents_of(aside) == {segment.name: damaged[segment.name]}
    assert serve(data, survey) == ({33}, set(), set(range(8)))
    run("verify")


def test_a_bad_frame_that_the_snapshots_cover_costs_nothing(data, run, serve):
    segment, frame = frame_of_key(data, 23)
    flip(data / segment.name, frame.offset)
    assert "No write was lost" in run("repair")
    assert serve(data, survey) == (set(), set(), set())


@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_lost_snapshot_costs_only_what_its_shard_had_before_the_log(data, run, serve, shard):
    (data / manifest_of(data).snapshots[shard].name).unlink()
    assert "Lost: what was in the unreadable parts of snapshot-" in run("repair")
    gone = {n for n in range(8) if subscription_of(n)[-1] % SHARDS == shard}
    cut_off = {n for n in range(8) if channel_id(scope_of(n // 2))[-1] % SHARDS == shard}
    assert serve(data, survey) == (set(range(shard, 20, SHARDS)), gone, cut_off - gone)


@pytest.mark.parametrize("shard", range(1, SHARDS))
def test_any_loss_resets_the_subscribers_to_watches(data, run, serve, shard):
    serve(data, lambda driver: driver.subscribe(8, all_watches("acme")))
    (data / manifest_of(data).snapshots[shard].name).unlink()
    run("repair")
    assert serve(data, lambda driver: driver.describe(8)).lost == "repaired"


def test_the_readable_parts_of_a_snapshot_are_kept(data, run, serve):
    snapshot = manifest_of(data).snapshots[1]
    [keys] = [it for it in frames_of(data, snapshot) if it.payload.startswith(b"\x82ckey")]
    flip(data / snapshot.name, keys.end - 1)
    run("repair")
    missing, gone, _ = serve(data, survey)
    assert (missing, gone) == (set(range(1, 20, SHARDS)), set())


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: flip(path, 40)])
def test_without_the_manifest_everything_is_kept_and_all_reset(data, run, serve, harm):
    harm(data / "MANIFEST")
    assert "MANIFEST is damaged" in run("verify", status=1)
    run("repair")
    assert serve(data, survey) == (set(), set(), set(range(8)))


def test_an_old_manifest_among_newer_files_loses_none_of_them(data, run, serve):
    old = (data / "MANIFEST").read_bytes()
    serve(data, lambda driver: driver.beat(40))
    (data / "MANIFEST").write_bytes(old)
    assert "it is older than log-" in run("verify", status=1)
    assert "Kept: keys 41," in run("repair")


def test_a_watch_whose_removal_was_lost_gives_way_to_its_successor(data, run, serve):
    async def rename(driver):
        await driver.watch("nightly", Remove())
        await trio.sleep(1)
        await driver.put_watch("daily", 0, Rules(expire_ms=3_600_000))

    async def names(driver):
        return [watch.name for table in driver.actors.watches.tables for watch in table.values()]

    serve(data, rename)
    segment = manifest_of(data).segments[-1]
    [frame] = [each for each in frames_of(data, segment) if b"watch.removed" in each.payload]
    flip(data / segment.name, frame.offset)
    run("repair")
    assert serve(data, names) == ["daily"]


@pytest.mark.parametrize("tag", [b"token.revoked", b"grant.removed", b"target.removed"])
def test_what_a_lost_revocation_brings_back_is_named_before_it_is_saved(data, door, tag):
    names, close = door("leaked")
    close()
    [(segment, frame)] = [
        (segment, frame)
        for segment in manifest_of(data).segments
        for frame in frames_of(data, segment)
        if tag in frame.payload
    ]
    flip(data / segment.name, frame.end - 1)
    told = ""
    for line in repair(Disk(data)):
        if examine(Disk(data))[0]:
            told += line
    [back] = doors_of(data) & names
    assert back in told


@pytest.mark.parametrize("shard", range(SHARDS))
def test_whatever_is_lost_the_operator_can_get_in_and_revocations_hold(
    data, run, serve, door, shard
):
    async def start(driver):
        await provide_admin_token(driver.actors)
        return driver.actors.tokens.get(hash_token((data / "admin.token").read_bytes().strip()))

    names, close = door("leaked")
    close()
    first = serve(data, start)
    lost = hash_token((data / "admin.token").read_bytes().strip())[-1] % SHARDS == shard
    (data / manifest_of(data).snapshots[shard].name).unlink()
    assert ("writes a new admin.token" in run("repair")) == lost
    token = serve(data, start)
    assert "admin" in token.terms.permissions and (token != first) == lost
    assert not doors_of(data) & names


@pytest.mark.parametrize("seed", range(25))
def test_after_any_damage_a_subscriber_has_every_event_or_must_reset(data, run, serve, seed):
    chance = random.Random(seed)
    for name in chance.sample(
        sorted({"MANIFEST", *manifest_of(data).names()}), chance.randint(1, 3)
    ):
        path = data / name
        offset = chance.randrange(len(path.read_bytes().rstrip(b"\0")))
        match chance.randrange(3):
            case 0:
                path.unlink()
            case 1:
                path.write_bytes(path.read_bytes()[:offset])
            case 2:
                flip(path, offset)
    run("verify", status=1)
    run("repair")
    run("verify")
    serve(data, survey)


@pytest.mark.parametrize("command", [["verify"], ["repair"], ["journal"], ["prune", "--idle", 0]])
def test_a_newer_format_is_refused_untouched(data, run, command):
    (data / "MANIFEST").write_bytes(encode_frame(b"TOCSINDB", 3, b"unknown"))
    before = contents_of(data)
    assert "format 3" in run(*command, status=1)
    assert contents_of(data) == before


def test_a_served_directory_can_be_verified_but_not_changed(data, run):
    with locked(data):
        run("verify")
        assert "in use" in run("repair", status=1)


def test_a_mistyped_directory_is_not_created(run, tmp_path):
    assert "check --data" in run("repair", status=1, folder=tmp_path / "dta")
    assert not (tmp_path / "dta").exists()
