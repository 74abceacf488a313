import random
from contextlib import asynccontextmanager, closing

import pytest
import trio
import trio.testing

from tests.simulation.disk import SimulatedDisk
from tests.support.damage import contents_of, flip, frames_of, manifest_of
from tests.support.in_process import ThreadlessDisk, append
from tocsin.persistence.errors import Damage, NewerFormat
from tocsin.persistence.frames import encode_frame
from tocsin.persistence.manifest import store_files
from tocsin.persistence.reader import read_snapshot
from tocsin.persistence.store import Store

PAYLOADS = [b"%d " % number * 20 for number in range(5)]


@asynccontextmanager
async def opened(disk, **options):
    """It ends as a killed process would, unless the block seals it."""
    with closing(Store(disk, 512, **options)) as store:
        list(store.replay())
        await store.start_segment()
        yield store


async def write(disk, payloads=PAYLOADS, sealed=False):
    async with opened(disk) as store:
        for payload in payloads:
            await append(store, payload)
        if sealed:
            await store.seal()


def read(disk):
    return [frame.payload for frame in Store(disk).replay()]


def snapshot_of(store, *parts):
    return store.snapshot([lambda: (store.next_frame, parts)])


@pytest.fixture
def disk(tmp_path):
    return ThreadlessDisk(tmp_path)


@pytest.fixture
def simulated():
    return SimulatedDisk(random.Random(0))


def refusal(disk):
    """Where the damage is said to be. Finding it changes nothing."""
    before = contents_of(disk.path)
    with pytest.raises(Damage) as raised:
        read(disk)
    assert contents_of(disk.path) == before
    return raised.value.file, raised.value.offset


async def test_a_tail_torn_anywhere_is_cut_and_the_log_goes_on(disk):
    await write(disk)
    [segment] = manifest_of(disk.path).segments
    last, path = frames_of(disk.path, segment)[-1], disk.path / segment.name
    whole = path.read_bytes()
    for cut in range(last.offset, last.end):
        path.write_bytes(whole[:cut].ljust(len(whole), b"\0"))
        assert read(disk) == PAYLOADS[:-1]
    await write(disk, [b"after"])
    assert read(disk) == [*PAYLOADS[:-1], b"after"]


@pytest.mark.parametrize(
    ("number", "then"), [(2, "killed"), (4, "sealed"), (4, "restarted"), (4, "snapshot")]
)
async def test_a_bad_frame_that_was_once_durable_is_damage(disk, number, then):
    async with opened(disk) as store:
        for payload in PAYLOADS:
            await append(store, payload)
        if then != "killed":
            await {"sealed": store.seal, "restarted": store.start_segment}.get(
                then, lambda: snapshot_of(store)
            )()
    segment = manifest_of(disk.path).segments[0]
    frame = frames_of(disk.path, segment)[number]
    flip(disk.path / segment.name, frame.end - 1)
    assert refusal(disk) == (segment.name, frame.offset)


async def test_zeros_in_the_middle_are_not_the_end(disk):
    await write(disk)
    [segment] = manifest_of(disk.path).segments
    frame = frames_of(disk.path, segment)[1]
    with closing(disk.reopen(segment.name)) as file:
        file.write(frame.offset, bytes(frame.end - frame.offset))
    assert refusal(disk) == (segment.name, frame.offset)


async def test_a_short_or_missing_file_is_damage(disk):
    await write(disk)
    [segment] = manifest_of(disk.path).segments
    path = disk.path / segment.name
    path.write_bytes(path.read_bytes()[:64])
    assert refusal(disk) == (segment.name, 64)
    disk.rename("MANIFEST", "elsewhere")
    assert refusal(disk) == ("MANIFEST", 0)
    disk.rename("elsewhere", "MANIFEST")
    path.unlink()
    assert refusal(disk) == (segment.name, 0)


async def test_a_newer_format_is_refused_untouched(disk):
    await write(disk, sealed=True)
    (disk.path / "MANIFEST").write_bytes(encode_frame(b"TOCSINDB", 3, b"anything"))
    before = contents_of(disk.path)
    with pytest.raises(NewerFormat, match="upgrade"):
        Store(disk)
    assert contents_of(disk.path) == before


async def test_the_log_rolls_over_and_a_snapshot_lets_the_old_segments_go(disk, nursery):
    async with opened(disk) as store:
        nursery.start_soon(store.keep_a_spare)
        for payload in PAYLOADS * 6:
            await append(store, payload)
            await trio.testing.wait_all_tasks_blocked()
        assert len(store.manifest.segments) > 3
        assert read(disk) == PAYLOADS * 6
        await snapshot_of(store, "first", ["second"])
        await store.seal()
    manifest = manifest_of(disk.path)
    assert len(manifest.segments) == 1
    assert set(store_files(disk)) == manifest.names()
    assert list(read_snapshot(disk, manifest.snapshots[0])) == ["first", ["second"]]


async def test_a_frame_larger_than_a_segment_is_kept(disk):
    await write(disk, [bytes(range(256)) * 9, b"next"])
    assert read(disk) == [bytes(range(256)) * 9, b"next"]


async def test_a_frame_whose_sync_failed_is_disowned(simulated, monkeypatch):
    async with opened(simulated) as store:
        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr(simulated, "step", lambda operation, *_: operation == "sync")
            await append(store, b"refused")
        assert read(simulated) == [b"refused"]
        await store.start_segment()
        await append(store, b"accepted")
    assert read(simulated) == [b"accepted"]


@pytest.mark.parametrize("failing", ["snapshot-0", "MANIFEST.new"])
async def test_a_snapshot_that_fails_gives_its_room_back(simulated, monkeypatch, failing):
    def step(operation, name="", can_fail=True):
        return operation == "write" and name.startswith(failing)

    async with opened(simulated) as store:
        monkeypatch.setattr(simulated, "step", step)
        with pytest.raises(OSError):
            await snapshot_of(store, "state")
        assert set(store_files(simulated)) == store.manifest.names()


async def test_a_start_needs_no_room_to_remove_what_a_crash_left(simulated, monkeypatch):
    await write(simulated)
    draft = "snapshot-0-0123456789abcdef"
    simulated.create(draft)

    def step(operation, name="", can_fail=True):
        return operation == "write" and draft in simulated.names()

    monkeypatch.setattr(simulated, "step", step)
    await write(simulated, [b"after"])
    assert read(simulated) == [*PAYLOADS, b"after"]


@pytest.mark.parametrize(("slow", "hops"), [(False, 0), (True, 4)])
async def test_only_slow_syncs_go_to_a_thread(simulated, monkeypatch, slow, hops):
    offload, offloaded = simulated.offload, []
    simulated.start(slow=slow)
    async with opened(simulated, stopwatch=simulated.stopwatch) as store:
        monkeypatch.setattr(simulated, "offload", lambda work: offloaded.append(1) or offload(work))
        for payload in PAYLOADS:
            await append(store, payload)
    assert len(offloaded) == hops
