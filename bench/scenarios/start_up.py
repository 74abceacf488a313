"""Launch to ready on a full data directory, and how time and memory grow with it."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bench.api import check_results
from bench.connection import ask_all
from bench.errors import require
from bench.harness import Bench
from bench.product import Tocsin
from bench.results import Row, at_most
from bench.workload import BATCH_ITEMS, make_keys
from tocsin.persistence.disk import Disk
from tocsin.persistence.manifest import read_manifest, write_manifest

ORDER = 140


class _Start(NamedTuple):
    seconds: float
    megabytes: float


def run(bench: Bench) -> Iterator[Row]:
    keys, events = bench.size((1_000_000, 100_000), (10_000, 1_000))
    large, small = _Stored(bench, keys, events), _Stored(bench, keys // 10, events)
    killed, stopped, tenth = bench.alternate(
        after_sigkill=large.start_after_kill,
        after_clean_stop=large.start_after_stop,
        a_tenth_of_the_keys=small.start_after_kill,
    )
    title = f"Ready with {keys:,} keys and {events:,} undelivered events"
    seconds = [start.seconds for start in killed]
    yield Row(f"{title}, after SIGKILL", "s", seconds, goal=at_most(3, 1))
    yield Row(f"{title}, after SIGTERM", "s", [it.seconds for it in stopped], goal=at_most(3, 1))
    against = f"Tocsin with {keys // 10:,}"
    peer = [start.seconds for start in tenth]
    yield Row("Start-up at ten times the keys", "s", seconds, peer, against, at_most(10))
    ours, peer = ([start.megabytes for start in side] for side in (killed, tenth))
    yield Row("Memory at ten times the keys", "MB", ours, peer, against, at_most(10))


class _Stored:
    """A data directory as a server left it when it was killed right after its last write."""

    def __init__(self, bench: Bench, key_count: int, events: int) -> None:
        bench.progress(f"storing {key_count:,} keys and {events:,} events")
        keys = make_keys(key_count)
        self._sample, self._events = keys[:: key_count // 100] + keys[-1:], events
        self._tocsin = tocsin = Tocsin(bench)
        tocsin.api.store_keys(keys)
        channels = range(events // BATCH_ITEMS)
        tocsin.api.subscribe(channels)
        batches = (tocsin.api.publish_batch(n, f"channel{n}", BATCH_ITEMS) for n in channels)
        for body in ask_all(tocsin.address, batches, 200, connections=4):
            check_results(body, 201, BATCH_ITEMS)
        tocsin.process.kill()
        (tocsin.data / "control.sock").unlink()  # which cannot be copied
        self._killed = shutil.copytree(tocsin.data, bench.folder("killed") / "data")
        tocsin.start()
        tocsin.process.stop()
        self._stopped = shutil.copytree(tocsin.data, bench.folder("stopped") / "data")

    def start_after_kill(self) -> _Start:
        return self._start_from(self._killed)

    def start_after_stop(self) -> _Start:
        return self._start_from(self._stopped)

    def _start_from(self, original: Path) -> _Start:
        # From a copy, or the first start would tidy up for the later ones.
        tocsin = self._tocsin
        shutil.rmtree(tocsin.data)
        shutil.copytree(original, tocsin.data)
        disk = Disk(tocsin.data)  # taken for a copy, it would reset its subscriptions
        write_manifest(disk, replace(read_manifest(disk), restored=False))
        os.sync()
        start = _Start(tocsin.start(), tocsin.process.resident_bytes() / 1e6)
        reads = (tocsin.address.request("GET", f"/{key}") for key in self._sample)
        ask_all(tocsin.address, reads, 200)
        owed = tocsin.api.events_owed()
        require(owed == self._events, f"{owed} of {self._events} events survived the restart")
        tocsin.process.kill()
        return start
