"""Times a message from its publish to a waiting reader, on any HTTP service."""

import gc
import math
import select
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Protocol

from bench.connection import REPLY_SECONDS, Address, Connection, Response
from bench.errors import require

# Between sending a poll and publishing, so that the poll is parked and the server at rest.
PARK_SECONDS = 0.002
# A sleep overshoots by about 0.1 ms, so the last stretch before a publish is spent awake.
AWAKE_SECONDS = 0.0002
WARM_UP_SAMPLES = 20
_WRITERS = 32


class Received(NamedTuple):
    revisions: list[int]
    acks: list[bytes]


class Channel(Protocol):
    """A service's requests for one channel with one reader. Acks go to the publish address."""

    publish_address: Address
    poll_address: Address

    @property
    def published(self) -> Sequence[int]:
        """The statuses of a publish that succeeded."""

    def publish(self, revision: int) -> bytes: ...
    def poll(self) -> bytes: ...
    def receive(self, response: Response) -> Received: ...
    def check_ack(self, response: Response) -> None: ...


@contextmanager
def collector_paused() -> Iterator[None]:
    """Keep this process's garbage collections out of the latencies."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@collector_paused()
def at_idle(channel: Channel, seconds: float, park_seconds: float = PARK_SECONDS) -> list[float]:
    """Milliseconds from publish to delivery, one message at a time."""
    with Connection(channel.poll_address) as reader, Connection(channel.publish_address) as writer:

        def sample(revision: int) -> float:
            publish = channel.publish(revision)
            reader.send(channel.poll())
            time.sleep(park_seconds)
            began = time.perf_counter()
            writer.send(publish)
            # A refused publish must be reported now, not after the poll has timed out.
            accepted = reader not in select.select([reader, writer], [], [], REPLY_SECONDS)[0]
            if accepted:
                writer.receive().expect(*channel.published)
            response = reader.receive()
            took = time.perf_counter() - began
            if not accepted:
                writer.receive().expect(*channel.published)
            revisions, acks = channel.receive(response)
            require(revisions == [revision], f"published {revision}, received {revisions}")
            for ack in acks:
                channel.check_ack(writer.ask(ack))
            return took * 1e3

        for revision in range(WARM_UP_SAMPLES):
            sample(revision)
        samples: list[float] = []
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            samples.append(sample(WARM_UP_SAMPLES + len(samples)))
        return samples


@collector_paused()
def at_rate(channel: Channel, seconds: float, per_second: int) -> list[float]:
    """Milliseconds to delivery from the time when each publish was due.

    Publishes keep to their schedule whatever the server does, so a stall counts against every
    message that it delays. The reader polls again at once, and acks on other connections.
    """
    count = math.ceil(seconds * per_second)
    publishes = deque(map(channel.publish, range(count)))
    acks: deque[bytes] = deque()
    delays: dict[int, float] = {}
    with ExitStack() as stack:
        reader = stack.enter_context(Connection(channel.poll_address))
        free = [stack.enter_context(Connection(channel.publish_address)) for _ in range(_WRITERS)]
        is_publishing: dict[Connection, bool] = {}

        def send(request: bytes, publishing: bool) -> None:
            writer = free.pop()
            writer.send(request)
            is_publishing[writer] = publishing

        def take(response: Response) -> None:
            arrived = time.perf_counter()
            received = channel.receive(response)
            for revision in received.revisions:
                require(revision not in delays, f"message {revision} was delivered twice")
                delays[revision] = (arrived - start - revision / per_second) * 1e3
            if len(delays) < count:
                reader.send(channel.poll())
            acks.extend(received.acks)

        reader.send(channel.poll())
        start = time.perf_counter() + 0.1
        while len(delays) < count or acks or is_publishing:
            now = time.perf_counter()
            overdue = now > start + seconds + REPLY_SECONDS
            require(not overdue, f"{len(delays)} of {count} messages were delivered in time")
            until_due = start + (count - len(publishes)) / per_second - now
            if free and publishes and until_due <= 0:
                send(publishes.popleft(), publishing=True)
                continue
            if free and acks:
                send(acks.popleft(), publishing=False)
                continue
            waiting = [reader, *is_publishing] if len(delays) < count else [*is_publishing]
            # select, because poll and epoll round a timeout up to a millisecond.
            timeout = max(0, until_due - AWAKE_SECONDS) if free and publishes else 1
            ready, _, _ = select.select(waiting, [], [], timeout)
            for connection in ready:
                if (response := connection.read_available()) is None:
                    continue
                if connection is reader:
                    take(response)
                    continue
                if is_publishing.pop(connection):
                    response.expect(*channel.published)
                else:
                    channel.check_ack(response)
                free.append(connection)
    return list(delays.values())
