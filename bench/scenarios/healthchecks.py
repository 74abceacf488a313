"""Healthchecks' pings by key and by slug, and its other routes, among few and many watches."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from bench import wrk
from bench.api import Api
from bench.connection import Connection
from bench.errors import require
from bench.harness import Bench
from bench.latencies import percentile
from bench.product import Tocsin
from bench.results import Row, at_least, at_most
from bench.workload import KEY_COUNT, chunks, make_keys
from tocsin.http.api.healthchecks.translation import NEW_CHECK
from tocsin.wire.healthchecks import Badges
from tocsin.wire.notifications import MOST_BATCH_ITEMS
from tocsin.wire.ping_keys import NewPingKey
from tocsin.wire.watches import Initial, NamedWatchRules, WatchBatch, WatchResults

ORDER = 310
_PING_KEY = "a-ping-key-for-the-bench"
_FEW = 100
_OUTPUT = b"archive 2030-01-01 created: 1,204 files, 3.2 GB\n" * 4


def run(bench: Bench) -> Iterator[Row]:
    keys = make_keys(KEY_COUNT + bench.size(200_000, 2_000))
    unwatched, keys = keys[:KEY_COUNT], keys[KEY_COUNT:]
    tocsin = Tocsin(bench, allow="watch,inspect")
    api = tocsin.api
    api.address.ask(api.request("PUT", "/v1/ping-key", NewPingKey(_PING_KEY))).expect(200)
    for made, count in ((0, _FEW), (_FEW, len(keys))):
        bench.progress(f"creating {count:,} checks")
        _create(api, keys[made:count], "few" if count == _FEW else "many")
        among = f"among {count:,} checks"
        yield from _pings(bench, tocsin, keys[:count], among)
        yield from _single_requests(bench, api, keys[0], among)
        for title, path in (("Listing", "/api/v3/checks/"), ("Metrics of", "/metrics/watches")):
            took, beats_ms = _download_beside_beats(api, path, unwatched[0], count)
            yield Row(f"{title} {count:,} checks", "s", [took])
            p99 = [percentile(beats_ms, 99)]
            yield Row("Heartbeat p99 meanwhile", "ms", p99, goal=at_most(100, absolute=True))


def _slug(key: str) -> str:
    """As long as a key, which is what wrk can fill in."""
    return key.replace("-", "_")


def _create(api: Api, keys: Sequence[str], tag: str) -> None:
    """As an import leaves checks that are up. A watch's very first ping costs more."""
    check = NamedWatchRules(name="", **msgspec.structs.asdict(NEW_CHECK))
    check = replace(check, initial=Initial(last_signal=datetime.now(UTC).isoformat()))
    for batch in chunks(keys, MOST_BATCH_ITEMS):
        watches = [
            replace(check, name=f"job {key[-12:]}", key=key, slug=_slug(key), tags=(tag,))
            for key in batch
        ]
        reply = api.address.ask(api.request("POST", "/v1/batch/watches", WatchBatch(watches)))
        results = msgspec.json.decode(reply.expect(200), type=WatchResults).results
        require({it.status for it in results} == {201}, f"not created: {results[0]}")


def _pings(bench: Bench, tocsin: Tocsin, keys: Sequence[str], among: str) -> Iterator[Row]:
    address, slugs = tocsin.address, [_slug(key) for key in keys]
    by_key, by_slug = f"/ping/{wrk.KEY}", f"/ping/{_PING_KEY}/{wrk.KEY}"
    rid = f"?rid=00000000-0000-4000-8000-00{wrk.NUMBER}"
    runs = [
        address.request("POST", f"{by_slug}/start", b""),
        address.request("POST", f"{by_slug}/0", _OUTPUT),
        address.request("POST", f"{by_slug}/0{rid}", _OUTPUT),
    ]
    loads = {
        "Pings by UUID": wrk.Load(address, [address.request("GET", by_key)], keys),
        "Pings by slug": wrk.Load(address, [address.request("GET", by_slug)], slugs),
        "Starts, and exit codes with output": wrk.Load(address, runs, slugs),
    }
    beats = tocsin.heartbeats(make_keys())
    for title, load in loads.items():
        sides = bench.alternate(
            pings=partial(wrk.run, bench, load), heartbeats=partial(wrk.run, bench, beats)
        )
        goal = at_least(0.5) if title.startswith("Pings") else None
        yield from wrk.rows(f"{title} {among}", sides, "heartbeats", goal)


def _single_requests(bench: Bench, api: Api, key: str, among: str) -> Iterator[Row]:
    checks, name = "/api/v3/checks/", f"job {key[-12:]}"
    _, listed = _download(api, "/api/v3/badges/")
    badge = msgspec.json.decode(listed, type=Badges).badges["*"].svg
    requests = {
        "Reading a check": api.request("GET", checks + key),
        "Finding a check by slug": api.request("GET", f"{checks}?slug={_slug(key)}"),
        "Listing a tag of 100": api.request("GET", f"{checks}?tag=few"),
        "Creating with unique": api.request("POST", checks, {"name": name, "unique": ["name"]}),
        "A check's pings": api.request("GET", f"{checks}{key}/pings/"),
        "A check's flips": api.request("GET", f"{checks}{key}/flips/"),
        "The badge of all checks": api.address.request("GET", urlsplit(badge).path),
    }
    with Connection(api.address) as connection:
        for title, request in requests.items():
            took_ms = []
            for _ in range(bench.size(200, 10)):
                began = time.perf_counter()
                connection.ask(request).expect(200)
                took_ms.append((time.perf_counter() - began) * 1000)
            yield Row(f"{title} {among}, median", "ms", [percentile(took_ms, 50)])


def _download_beside_beats(api: Api, path: str, key: str, count: int) -> tuple[float, list[float]]:
    """Seconds for the whole reply, and how long each heartbeat took meanwhile."""
    beat, beats_ms = api.address.request("POST", f"/{key}", b""), list[float]()
    with ThreadPoolExecutor(1) as thread, Connection(api.address) as connection:
        download = thread.submit(_download, api, path)
        while not (beats_ms and download.done()):
            began = time.perf_counter()
            connection.ask(beat).expect(200)
            beats_ms.append((time.perf_counter() - began) * 1000)
            time.sleep(0.002)
    took, body = download.result()
    found = body.count(b'"uuid":') + body.count(b"\ntocsin_watch_up{")
    require(found == count, f"{path} has {found} of {count} watches")
    return took, beats_ms


def _download(api: Api, path: str) -> tuple[float, bytes]:
    with closing(HTTPConnection(api.address.authority, timeout=60)) as connection:
        began = time.perf_counter()
        connection.request("GET", path, headers={"X-Api-Key": api.token})
        body = connection.getresponse().read()
    return time.perf_counter() - began, body
