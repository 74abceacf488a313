"""A nats-server, and nats-py used on it directly: no HTTP, no authorization, no sync."""

import asyncio
import selectors
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import nats
from nats.js import JetStreamContext

from bench.connection import CONNECTIONS, REPLY_SECONDS
from bench.delivery import AWAKE_SECONDS, PARK_SECONDS, WARM_UP_SAMPLES, collector_paused
from bench.errors import BenchError, require
from bench.harness import Bench
from bench.processes import HOST, free_port, is_listening, program
from bench.workload import peer_message, revision_of

T = TypeVar("T")

_STREAM = _SUBJECT = "bare"


class JetStream:
    def __init__(self, bench: Bench) -> None:
        self._seconds = bench.seconds
        port = free_port()
        self.url = f"nats://{HOST}:{port}"
        flags = ["--jetstream", "--addr", HOST, "--port", str(port), "--store_dir"]
        process = bench.spawn("nats", [program("nats-server"), *flags, bench.folder("nats")])
        process.wait_until(lambda: is_listening(port))

    def publish_rate(self) -> float:
        """Publishes a second from concurrent callers, each waiting for the broker's ack."""

        async def measure(stream: JetStreamContext) -> float:
            message, began = peer_message(1), time.perf_counter()

            async def call() -> None:
                while time.perf_counter() < began + self._seconds:
                    await stream.publish(_SUBJECT, message)

            await asyncio.gather(*(call() for _ in range(CONNECTIONS)))
            took = time.perf_counter() - began
            return (await stream.stream_info(_STREAM)).state.messages / took

        return self._on_new_stream(measure)

    @collector_paused()
    def at_idle(self) -> list[float]:
        """As `delivery.at_idle`, with a pull consumer."""

        async def measure(stream: JetStreamContext) -> list[float]:
            consumer = await stream.pull_subscribe(_SUBJECT, "reader")

            async def sample(revision: int) -> float:
                payload = peer_message(revision)
                fetch = asyncio.create_task(consumer.fetch(1, REPLY_SECONDS))
                await asyncio.sleep(PARK_SECONDS)
                began = time.perf_counter()
                publish = asyncio.create_task(stream.publish(_SUBJECT, payload))
                [message] = await fetch
                took = time.perf_counter() - began
                require(message.data == payload, f"published {revision}, got {message.data!r}")
                await publish
                await message.ack_sync()
                return took * 1e3

            for revision in range(WARM_UP_SAMPLES):
                await sample(revision)
            samples: list[float] = []
            end = time.perf_counter() + self._seconds
            while time.perf_counter() < end:
                samples.append(await sample(WARM_UP_SAMPLES + len(samples)))
            return samples

        return self._on_new_stream(measure)

    @collector_paused()
    def at_rate(self, per_second: int) -> list[float]:
        """As `delivery.at_rate`, with a pull consumer."""

        async def measure(stream: JetStreamContext) -> list[float]:
            consumer = await stream.pull_subscribe(_SUBJECT, "reader")
            payloads = [peer_message(n) for n in range(self._seconds * per_second)]
            start = time.perf_counter() + 0.1

            async def read() -> list[float]:
                delays = []
                for _ in payloads:
                    [message] = await consumer.fetch(1, REPLY_SECONDS)
                    arrived = time.perf_counter()
                    delays.append((arrived - start - revision_of(message.data) / per_second) * 1e3)
                    await message.ack()
                return delays

            reader, publishes = asyncio.create_task(read()), []
            for revision, payload in enumerate(payloads):
                while (until_due := start + revision / per_second - time.perf_counter()) > 0:
                    await asyncio.sleep(until_due - AWAKE_SECONDS)
                publishes.append(asyncio.create_task(stream.publish(_SUBJECT, payload)))
            await asyncio.gather(*publishes)
            return await reader

        return self._on_new_stream(measure)

    def _on_new_stream(self, measure: Callable[[JetStreamContext], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with await nats.connect(self.url, allow_reconnect=False) as client:
                stream = client.jetstream()
                await stream.add_stream(name=_STREAM, subjects=[_SUBJECT])
                result = await measure(stream)
                await stream.delete_stream(_STREAM)
                return result

        def precise_loop() -> asyncio.AbstractEventLoop:
            # epoll would round every sleep up to a millisecond, and make the publishes late.
            return asyncio.SelectorEventLoop(selectors.SelectSelector())

        try:
            with asyncio.Runner(loop_factory=precise_loop) as runner:
                return runner.run(connected())
        except nats.errors.Error as error:
            raise BenchError(f"nats-py: {error}") from error
