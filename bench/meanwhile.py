"""How long a single request takes while a load runs."""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench import wrk
from bench.connection import Connection
from bench.harness import Bench


def median_ms_during(bench: Bench, load: wrk.Load, request: bytes) -> float:
    """At random moments, so that the request cannot fall into step with the server's commits."""
    samples, chance = [], random.Random(0)
    with ThreadPoolExecutor(1) as pool, Connection(load.address) as connection:
        running, end = pool.submit(wrk.run, bench, load), time.perf_counter() + 0.9 * bench.seconds
        time.sleep(0.2 * bench.seconds)
        while time.perf_counter() < end:
            time.sleep(chance.uniform(0, 0.01))
            began = time.perf_counter()
            connection.ask(request).expect(200)
            samples.append((time.perf_counter() - began) * 1e3)
        running.result()
    return statistics.median(samples)
