"""Thousands of browsers on one channel, each with a ticket: their cost, and one event to all."""

import itertools
import re
from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from bench.connection import ask_all
from bench.errors import require
from bench.harness import Bench
from bench.parked import Crowd
from bench.peers.nchan import PUBLISHED, Nchan
from bench.product import Tocsin
from bench.results import Row, at_most
from tocsin.wire.streams import Ticket, TicketRequest

ORDER = 105


def run(bench: Bench) -> Iterator[Row]:
    count = bench.size(10_000, 200)
    tocsin, nchan = Tocsin(bench), Nchan(bench)
    api = tocsin.api
    bench.progress(f"making {count:,} tickets")
    request = api.request("POST", "/v1/tickets", TicketRequest([api.scope(0)], "1h"))
    replies = ask_all(tocsin.address, [request] * count, 201)
    tickets = [msgspec.json.decode(reply, type=Ticket).ticket for reply in replies]
    streams = [tocsin.address.request("GET", f"/v1/stream?ticket={each}") for each in tickets]
    # A new process, so that the streams cannot live in memory that making tickets left free.
    tocsin.process.stop()
    tocsin.start()
    bench.settle()
    revisions, our_kb, nchan_kb = itertools.count(1), list[float](), list[float]()

    def time_one(
        side: Tocsin | Nchan,
        requests: list[bytes],
        publish: Callable[[int], bytes],
        kb: list[float],
    ) -> float:
        first, second, before = next(revisions), next(revisions), side.process.resident_bytes()
        with Crowd(bench, side.address) as crowd:
            crowd.connect(requests)
            # An event that is not timed takes the greetings along, and puts off the keep-alives.
            side.address.ask(publish(first)).expect(*PUBLISHED)
            crowd.read_streams(_mark(first))
            kb.append((side.process.resident_bytes() - before) / count / 1e3)
            crowd.check_waiting()
            took = crowd.time_to_the_last(publish(second), PUBLISHED)
            got = crowd.read_streams(_mark(second))
        require(all(each.startswith(b"id: ") for each in got), "a stream got more than the event")
        return took

    def to_tocsin() -> float:
        return time_one(tocsin, streams, lambda n: api.publish(0, f"stream-{n}", n), our_kb)

    def to_nchan() -> float:
        fresh = next(revisions)
        return time_one(
            nchan, [nchan.stream(fresh)] * count, partial(nchan.publish, fresh), nchan_kb
        )

    ours, peer = bench.alternate(tocsin=to_tocsin, nchan=to_nchan)
    against = "Nchan's EventSource, in memory"
    title = f"One event to {count:,} streams, time to the last"
    yield Row(title, "ms", ours, peer, against, at_most(1.5, 0.8))
    # Only the first round's: later ones reuse its memory.
    goal = at_most(10, 3, absolute=True)
    yield Row("Memory for an open stream", "KB", our_kb[:1], nchan_kb[:1], against, goal)


def _mark(revision: int) -> re.Pattern[bytes]:
    """The end of the message with this revision, from either server."""
    return re.compile(rb'"revision":"%d".*\n\n' % revision)
