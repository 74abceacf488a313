"""One listener that takes one event at a time: acks carried on its polls, or sent apart."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator

import msgspec

from bench.api import Api, check_results, decode_batch
from bench.connection import Connection, Response
from bench.errors import require
from bench.harness import Bench
from bench.product import Tocsin
from bench.results import Row, at_least
from tocsin.wire import fleets
from tocsin.wire.notifications import Subscription

ORDER = 65

_EVENTS = 100  # in one side's turn
_AGAINST = "A poll and an ack"
_Ask = Callable[[bytes, bool], Response]  # the flag lets the next event be published
_decode_results = msgspec.json.Decoder(fleets.PollResults).decode


def run(bench: Bench) -> Iterator[Row]:
    api = Tocsin(bench).api
    [subscription] = api.subscribe([0])
    for how, live in (("as they are published", True), ("from a backlog", False)):
        rounds = [_measure(bench, api, subscription, live) for _ in range(bench.rounds)]
        ours, peer, our_cpu, peer_cpu = zip(*rounds, strict=True)
        title = f"Events to one listener, one at a time {how}, acks carried"
        yield Row(title, "/s", ours, peer, _AGAINST, at_least(1.3, 2))
        yield Row(f"{title}: server CPU time for one", "µs", our_cpu, peer_cpu, _AGAINST)


def _measure(bench: Bench, api: Api, subscription: Subscription, live: bool) -> list[float]:
    """Each side's events a second, and then the server's microseconds for each side's event.

    They take short turns, to meet the same disk.
    """
    events, took, cpu = 0, [0.0, 0.0], [0.0, 0.0]
    with Connection(api.address) as connection, Connection(api.address) as publisher:
        while min(took) < bench.seconds:
            for side, listen in enumerate((_with_carried_acks, _with_acks_apart)):
                ask = _publishing(api, connection, publisher, live)
                cpu_before, began = bench.cpu_seconds(), time.perf_counter()
                revisions = listen(api, ask, subscription)
                took[side] += time.perf_counter() - began
                cpu[side] += bench.cpu_seconds() - cpu_before
                require(revisions == list(map(str, range(_EVENTS))), "not each once, in order")
            events += _EVENTS
    require(api.events_owed() == 0, "events were left unacknowledged")
    return [*(events / each for each in took), *(each / events * 1e6 for each in cpu)]


def _publishing(api: Api, listener: Connection, publisher: Connection, live: bool) -> _Ask:
    """Live, each event is published as soon as the listener has answered the one before."""
    prefix = uuid.uuid4().hex
    if not live:
        published = publisher.ask(api.publish_batch(0, prefix, _EVENTS))
        check_results(published.expect(200), 201, _EVENTS)
    waiting = deque(api.publish(0, f"{prefix}-{n}", n) for n in range(_EVENTS if live else 0))
    unanswered = False

    def ask(request: bytes, is_ready_for_more: bool) -> Response:
        nonlocal unanswered
        listener.send(request)
        if is_ready_for_more:
            if unanswered:
                publisher.receive().expect(201)
            if unanswered := bool(waiting):
                publisher.send(waiting.popleft())
        return listener.receive()

    return ask


def _with_carried_acks(api: Api, ask: _Ask, subscription: Subscription) -> list[str]:
    def poll(most: int, *acks: str) -> list[fleets.PollResult]:
        body = fleets.Polls([fleets.Polled(subscription.id, subscription.epoch, acks)])
        request = api.request("POST", f"/v1/batch/polls?max={most}", body)
        return _decode_results(ask(request, True).expect(200)).results

    revisions: list[str] = []
    results = poll(1)
    while results:
        require(results[0].status == 200, results[0].error)
        [delivery] = results[0].deliveries
        revisions.append(delivery.event.data.revision)
        results = poll(int(len(revisions) < _EVENTS), delivery.receipt)
    return revisions


def _with_acks_apart(api: Api, ask: _Ask, subscription: Subscription) -> list[str]:
    revisions, poll = [], api.poll(subscription, "?max=1")
    for number in range(_EVENTS):
        [delivery] = decode_batch(ask(poll, number == 0).expect(200)).deliveries
        revisions.append(delivery.event.data.revision)
        ask(api.ack(subscription, delivery.receipt), True).expect(204)
    return revisions
