"""The disk alone: the part of a durable delivery that no server can save."""

import os
import time

from bench.delivery import PARK_SECONDS
from bench.harness import Bench

_EVENT_BYTES = 600
_FILE_BYTES = 8 * 1024 * 1024


def synced_writes(bench: Bench) -> list[float]:
    """Milliseconds for each write into a zeroed file, at the pace of deliveries at idle."""
    own_cores, samples = os.sched_getaffinity(0), list[float]()
    with (bench.folder("disk") / "log").open("wb", buffering=0) as file:
        file.write(bytes(_FILE_BYTES))
        os.fsync(file.fileno())
        os.sched_setaffinity(0, {bench.server_core})
        try:
            end = time.perf_counter() + bench.seconds
            while time.perf_counter() < end:
                time.sleep(PARK_SECONDS)
                began, offset = time.perf_counter(), len(samples) * _EVENT_BYTES
                os.pwritev(file.fileno(), [b"x" * _EVENT_BYTES], offset, os.RWF_DSYNC)
                samples.append((time.perf_counter() - began) * 1e3)
        finally:
            os.sched_setaffinity(0, own_cores)
    return samples
