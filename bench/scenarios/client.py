"""The Python client, from one thread or one event loop."""

import asyncio
import time
from collections.abc import Callable, Iterator

from bench.errors import require
from bench.harness import Bench
from bench.product import ORGANIZATION, Tocsin
from bench.results import Row
from tocsin.client import (
    AsyncClient,
    Client,
    Notification,
    StopListening,
    WatchRules,
    change,
    new_key,
    resource,
)

ORDER = 600

_TASKS = 8


def run(bench: Bench) -> Iterator[Row]:
    tocsin = Tocsin(bench, allow="publish,subscribe,inspect,watch")
    url = tocsin.address.url
    client = bench.cleanup.enter_context(Client(url, tocsin.api.token, ORGANIZATION))
    calls, many = bench.size(500, 100), bench.size(50_000, 2_000)
    keys = [new_key() for _ in range(many)]
    watched = new_key()
    client.set_watch("job", WatchRules(every="1d", key=watched))
    unheard = client.scope("bench", resource("unheard"))

    def beat() -> None:
        for key in keys[:calls]:
            client.beat(key)

    async def beat_from_tasks() -> None:
        async def task(first: int) -> None:
            for key in keys[first:calls:_TASKS]:
                await concurrent.beat(key)

        async with AsyncClient(url) as concurrent:
            await asyncio.gather(*map(task, range(_TASKS)))

    def job() -> None:
        for _ in range(calls):
            with client.job(watched):
                pass
        require(client.check(watched).state == "missing", "a job did not finish")

    def publish() -> None:
        for number in range(calls):
            client.publish(unheard, "changed", resource("item", number), 1)

    def publish_many() -> None:
        client.publish_many(change(unheard, "changed", resource("item", n), 1) for n in range(many))

    for title, count, work in (
        ("beats, one at a time", calls, beat),
        (f"beats, {_TASKS} asyncio tasks", calls, lambda: asyncio.run(beat_from_tasks())),
        (f"beat_many, {many:,} keys", many, lambda: client.beat_many(keys)),
        ("empty jobs", calls, job),
        ("publishes, one at a time", calls, publish),
        (f"publish_many, {many:,} events", many, publish_many),
    ):
        yield Row(f"Client: {title}", "/s", [count / _seconds(work) for _ in range(bench.rounds)])

    for backlog in (10, bench.size(10_000, 1_000)):
        times = [1_000 * _seconds_to_catch_up(client, backlog) for _ in range(bench.rounds)]
        yield Row(f"Client: listen, through a backlog of {backlog:,}", "ms", times)


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _seconds_to_catch_up(client: Client, backlog: int) -> float:
    """From the call to the last acknowledgement."""
    scope = client.scope("bench", resource("heard"))
    subscription = client.subscribe(scope, "bench")
    ids = client.publish_many(
        change(scope, "changed", resource("item", n), 1) for n in range(backlog)
    )
    heard = []

    def on_event(event: Notification) -> None:
        heard.append(event.id)
        if len(heard) == backlog:
            raise StopListening

    seconds = _seconds(
        lambda: client.listen(scope, name="bench", on_event=on_event, reconcile=None)
    )
    require(heard == ids, "the listener did not get each event once, in order")
    client.unsubscribe(subscription.id)
    return seconds
