"""Thousands of subscriptions of one channel, a poll parked on each: their cost, and waking them."""

import itertools
import time
from collections.abc import Iterator

from bench.api import decode_batch
from bench.connection import ask_all
from bench.errors import require
from bench.harness import Bench
from bench.parked import Crowd
from bench.peers.nchan import Nchan, NchanChannel
from bench.product import Tocsin
from bench.results import Row, at_most
from bench.workload import revision_of

ORDER = 100
_LONGEST_WAIT = "?wait=60"


def run(bench: Bench) -> Iterator[Row]:
    count = bench.size(10_000, 200)
    tocsin, nchan = Tocsin(bench), Nchan(bench)
    api, channel = tocsin.api, NchanChannel(nchan)
    bench.progress(f"making {count:,} subscriptions")
    subscriptions = api.subscribe([0] * count)
    polls = [api.poll(subscription, _LONGEST_WAIT) for subscription in subscriptions]
    # A new process, so that the polls cannot live in memory that subscribing left free.
    tocsin.process.stop()
    tocsin.start()
    bench.settle()

    # Each side's sockets are closed before the other's open, to stay within the file limit.
    with Crowd(bench, nchan.address) as crowd:
        before = nchan.process.resident_bytes()
        crowd.park([channel.poll()] * count)
        nchan_kb = (nchan.process.resident_bytes() - before) / count / 1e3
    with Crowd(bench, tocsin.address) as crowd:
        before = tocsin.process.resident_bytes()
        crowd.park(polls)
        our_kb = (tocsin.process.resident_bytes() - before) / count / 1e3
        idle_seconds, before_cpu = bench.size(5, 0.2), tocsin.process.cpu_seconds()
        time.sleep(idle_seconds)
        idle_percent = 100 * (tocsin.process.cpu_seconds() - before_cpu) / idle_seconds
        crowd.check_waiting()

    revisions = itertools.count(1)

    def wake_tocsin() -> float:
        revision = next(revisions)
        with Crowd(bench, tocsin.address) as crowd:
            crowd.park(polls)
            took, replies = crowd.wake(api.publish(0, f"wake-{revision}", revision), [201])
        acks = []
        for subscription, reply in zip(subscriptions, replies, strict=True):
            deliveries = decode_batch(reply.expect(200)).deliveries
            got = [delivery.event.data.revision for delivery in deliveries]
            require(got == [str(revision)], f"published {revision}, a poll received {got}")
            acks.append(api.ack(subscription, deliveries[0].receipt))
        ask_all(tocsin.address, acks, 204)
        return took

    def wake_nchan() -> float:
        revision = next(revisions)
        fresh = NchanChannel(nchan, revision)
        with Crowd(bench, nchan.address) as crowd:
            crowd.park([fresh.poll()] * count)
            took, replies = crowd.wake(fresh.publish(revision), fresh.published)
        got = {revision_of(reply.expect(200)) for reply in replies}
        require(got == {revision}, f"published {revision}, polls received {got}")
        return took

    ours, peer = bench.alternate(tocsin=wake_tocsin, nchan=wake_nchan)
    against = "Nchan, in memory"
    title = f"One event to {count:,} parked polls, time to the last"
    yield Row(title, "ms", ours, peer, against, at_most(1.25, 0.8))
    goal = at_most(20, 6, absolute=True)
    yield Row("Memory for a parked poll", "KB", [our_kb], [nchan_kb], against, goal)
    yield Row(f"Idle CPU with {count:,} parked polls", "%", [idle_percent], goal=at_most(5))
