"""The whole life of an event, in batches: published, delivered, acknowledged."""

import itertools
import time
from collections.abc import Iterator

import msgspec

from bench.api import Api, check_results
from bench.connection import CONNECTIONS, Dialogue, converse
from bench.errors import require
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import BATCH_ITEMS
from tocsin.wire import notifications as wire

ORDER = 60
# Stands in each rendered request for a number of the same width.
_STAMP = "#" * 12
_stamps = itertools.count()


class _Delivery(msgspec.Struct, gc=False):
    receipt: str


class _Receipts(msgspec.Struct):
    """A poll's reply without its events, which would cost the load more than the server."""

    deliveries: list[_Delivery]


def run(bench: Bench) -> Iterator[Row]:
    api = Tocsin(bench).api
    subscriptions = api.subscribe(range(CONNECTIONS))
    ours, peer = bench.alternate(
        tocsin=lambda: _events_per_second(api, subscriptions, bench.seconds),
        webdis=Webdis(bench).publish_rate,
    )
    title = f"Events published, delivered and acknowledged, {BATCH_ITEMS} a request"
    yield Row(title, "/s", ours, peer, "Webdis LPUSH alone", at_least(1.5, 3))


def _events_per_second(api: Api, subscriptions: list[wire.Subscription], seconds: int) -> float:
    batches = [api.publish_batch(n, _STAMP, BATCH_ITEMS) for n in range(len(subscriptions))]
    acknowledged = 0

    def cycle(batch: bytes, subscription: wire.Subscription) -> Dialogue:
        nonlocal acknowledged
        poll = api.poll(subscription, f"?max={BATCH_ITEMS}")
        while time.perf_counter() < began + seconds:
            reply = yield batch.replace(_STAMP.encode(), b"%012d" % next(_stamps))
            check_results(reply.expect(200), 201, BATCH_ITEMS)
            owed = BATCH_ITEMS
            while owed > 0:
                polled = msgspec.json.decode((yield poll).expect(200), type=_Receipts)
                receipts = [delivery.receipt for delivery in polled.deliveries]
                require(receipts, f"{owed} published events were not delivered")
                reply = yield api.ack_batch(subscription, receipts)
                check_results(reply.expect(200), 204, len(receipts))
                owed -= len(receipts)
            acknowledged += BATCH_ITEMS

    began = time.perf_counter()
    converse(api.address, map(cycle, batches, subscriptions))
    took = time.perf_counter() - began
    require(api.events_owed() == 0, "events were left unacknowledged")
    return acknowledged / took
