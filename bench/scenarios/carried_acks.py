"""One listener that takes one event at a time: acks carried on its polls, or sent apart."""

import time
import uuid
from collections.abc import Iterator

import msgspec

from bench.api import Api, check_results, decode_batch
from bench.connection import Connection
from bench.errors import require
from bench.harness import Bench
from bench.product import Tocsin
from bench.results import Row, at_least
from tocsin.wire import fleets
from tocsin.wire.notifications import Subscription

ORDER = 65

_EVENTS = 100  # in one side's turn
_decode_results = msgspec.json.Decoder(fleets.PollResults).decode


def run(bench: Bench) -> Iterator[Row]:
    api = Tocsin(bench).api
    [subscription] = api.subscribe([0])
    rounds = [_measure(bench, api, subscription) for _ in range(bench.rounds)]
    ours, peer, our_cpu, peer_cpu = zip(*rounds, strict=True)
    title, against = "Events to one listener, one at a time, acks carried", "A poll and an ack"
    yield Row(title, "/s", ours, peer, against, at_least(1.3, 2))
    yield Row(f"{title}: server CPU time for one", "µs", our_cpu, peer_cpu, against)


def _measure(bench: Bench, api: Api, subscription: Subscription) -> list[float]:
    """Each side's events a second, and then the server's microseconds for each side's event.

    Both wait for a sync with every event. They take short turns, to meet the same disk.
    """
    events, took, cpu = 0, [0.0, 0.0], [0.0, 0.0]
    with Connection(api.address) as connection:
        while min(took) < bench.seconds:
            for side, listen in enumerate((_with_carried_acks, _with_acks_apart)):
                published = connection.ask(api.publish_batch(0, uuid.uuid4().hex, _EVENTS))
                check_results(published.expect(200), 201, _EVENTS)
                cpu_before, began = bench.cpu_seconds(), time.perf_counter()
                revisions = listen(api, connection, subscription)
                took[side] += time.perf_counter() - began
                cpu[side] += bench.cpu_seconds() - cpu_before
                require(revisions == list(map(str, range(_EVENTS))), "not each once, in order")
            events += _EVENTS
    require(api.events_owed() == 0, "events were left unacknowledged")
    return [*(events / each for each in took), *(each / events * 1e6 for each in cpu)]


def _with_carried_acks(api: Api, connection: Connection, subscription: Subscription) -> list[str]:
    def poll(most: int, *acks: str) -> list[fleets.PollResult]:
        body = fleets.Polls([fleets.Polled(subscription.id, subscription.epoch, acks)])
        request = api.request("POST", f"/v1/batch/polls?max={most}", body)
        return _decode_results(connection.ask(request).expect(200)).results

    revisions: list[str] = []
    results = poll(1)
    while results:
        require(results[0].status == 200, results[0].error)
        [delivery] = results[0].deliveries
        revisions.append(delivery.event.data.revision)
        results = poll(int(len(revisions) < _EVENTS), delivery.receipt)
    return revisions


def _with_acks_apart(api: Api, connection: Connection, subscription: Subscription) -> list[str]:
    revisions, poll = [], api.poll(subscription, "?max=1")
    for _ in range(_EVENTS):
        [delivery] = decode_batch(connection.ask(poll).expect(200)).deliveries
        revisions.append(delivery.event.data.revision)
        connection.ask(api.ack(subscription, delivery.receipt)).expect(204)
    return revisions
