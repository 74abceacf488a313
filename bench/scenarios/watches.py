"""With 100,000 watches: their beats, how late an event is, and all falling due at once."""

import time
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec

from bench import wrk
from bench.api import Api, decode_batch
from bench.connection import Connection
from bench.errors import require
from bench.harness import Bench
from bench.latencies import percentile
from bench.product import Tocsin
from bench.results import Row, at_least, at_most
from bench.workload import chunks, make_keys
from tocsin.wire import notifications as wire
from tocsin.wire.watches import (
    ALL_WATCHES,
    WATCH_SOURCE,
    NamedWatchRules,
    WatchBatch,
    WatchPage,
    WatchResults,
)

ORDER = 300
_PROBES_PER_SECOND = 500
_MOST_BURST_SECONDS = 120


def run(bench: Bench) -> Iterator[Row]:
    count = bench.size(100_000, 2_000)
    keys = make_keys(2 * count)
    watched, unwatched = keys[:count], keys[count:]
    # The subscriber's cap is raised so that every event of the burst is stored, and counted.
    tocsin = Tocsin(bench, "--max-backlog", str(2 * count), allow="watch,subscribe,inspect")
    api, many = tocsin.api, f"{count:,} watches"

    bench.progress(f"creating {many}")
    began = time.perf_counter()
    for batch in chunks(watched, wire.MOST_BATCH_ITEMS):
        _put(api, [_service(key, 3600) for key in batch], 201)
    put_seconds = time.perf_counter() - began
    yield Row("Watches created in batches", "/s", [count / put_seconds])
    api.store_keys(keys)

    ours, peer = bench.alternate(
        watched=lambda: wrk.rate(bench, tocsin.heartbeats(watched)),
        unwatched=lambda: wrk.rate(bench, tocsin.heartbeats(unwatched)),
    )
    yield Row(f"Heartbeats on {many}", "/s", ours, peer, "unwatched keys", at_least(0.7))

    subscription = _subscribe(api)
    late_ms = _lateness_ms(api, subscription, bench.size(1_000, 100))
    title = f"Event after its deadline among {many}, p99"
    yield Row(title, "ms", [percentile(late_ms, 99)], goal=at_most(100, absolute=True))

    due = _fall_due_together(api, watched, lead_seconds=3 * put_seconds + 0.5)
    took, beats_ms = _ride_out(api, due, count + len(late_ms), unwatched[0])
    require(api.events_owed() == count, "the burst did not raise one event for each watch")
    yield Row(f"{many} falling due at once", "s", [took], goal=at_most(10, absolute=True))
    yield Row("Heartbeat p99 during that burst", "ms", [percentile(beats_ms, 99)])


def _service(key: str, expire: float) -> NamedWatchRules:
    return NamedWatchRules(name=f"job {key[-12:]}", key=key, expire=expire, tags=("fleet",))


def _put(api: Api, watches: list[NamedWatchRules], status: int) -> None:
    body = api.address.ask(api.request("POST", "/v1/batch/watches", WatchBatch(watches)))
    results = msgspec.json.decode(body.expect(200), type=WatchResults).results
    require({it.status for it in results} == {status}, f"expected {status}: {results[0]}")


def _page(api: Api, query: str) -> WatchPage:
    body = api.address.ask(api.request("GET", f"/v1/watches?{query}")).expect(200)
    return msgspec.json.decode(body, type=WatchPage)


def _subscribe(api: Api) -> wire.Subscription:
    body = wire.Subscribe(wire.Scope(WATCH_SOURCE, api.organization, ALL_WATCHES))
    reply = api.address.ask(api.request("POST", "/v1/subscriptions", body, uuid.uuid4().hex))
    return msgspec.json.decode(reply.expect(201), type=wire.Subscription)


def _lateness_ms(api: Api, subscription: wire.Subscription, count: int) -> list[float]:
    """From each of some more watches' deadlines until a subscriber has its event."""
    probes = [
        NamedWatchRules(name=f"probe {n}", expire=0.5 + n / _PROBES_PER_SECOND, tags=("probe",))
        for n in range(count)
    ]
    _put(api, probes, 201)
    arrived: dict[str, float] = {}
    with Connection(api.address) as connection:
        while len(arrived) < count:
            reply = connection.ask(api.poll(subscription, "?max=1000&wait=5"))
            now, deliveries = time.time(), decode_batch(reply.expect(200)).deliveries
            require(deliveries, f"only {len(arrived)} of {count} watches expired")
            arrived |= {it.event.data.resource: now for it in deliveries}
            receipts = [it.receipt for it in deliveries]
            connection.ask(api.ack_batch(subscription, receipts)).expect(200)
    late_ms: list[float] = []
    after: str | None = ""
    while after is not None:
        page = _page(api, f"tag=probe&limit=500&after={after}")
        for watch in page.watches:
            due = datetime.fromisoformat(watch.created_at).timestamp() + (watch.expire or 0)
            late_ms.append((arrived[watch.id] - due) * 1000)
        after = page.next
    require(min(late_ms) > -2, "an event came before its deadline")
    return late_ms


def _fall_due_together(api: Api, keys: Sequence[str], lead_seconds: float) -> float:
    """Give all the watches one deadline, to within the time that a batch of beats takes."""
    beaten = []
    for batch in chunks(keys, wire.MOST_BATCH_ITEMS):
        beaten.append((batch, time.time()))
        api.store_keys(batch)
    due = time.time() + lead_seconds
    for batch, at in beaten:
        _put(api, [_service(key, due - at) for key in batch], 200)
    require(time.time() < due, "the deadline came while it was still being set")
    return due


def _ride_out(api: Api, due: float, expired: int, key: str) -> tuple[float, list[float]]:
    """Seconds from `due` until that many have expired, and how long each beat took meanwhile."""
    time.sleep(max(0, due - time.time()))
    beat, beats_ms = api.address.request("POST", f"/{key}", b""), []
    with Connection(api.address) as connection:
        while True:
            count_again = time.monotonic() + 0.1
            while (began := time.monotonic()) < count_again:
                connection.ask(beat).expect(200)
                beats_ms.append((time.monotonic() - began) * 1000)
            if _page(api, "limit=1").counts["expired"] == expired:
                return time.time() - due, beats_ms
            require(time.time() < due + _MOST_BURST_SECONDS, "some watches never expired")
