"""The queries that an open dashboard repeats, with few watches and with the most allowed."""

import time
from collections.abc import Iterator

import msgspec

from bench.api import Api
from bench.connection import Connection, ask_all
from bench.errors import require
from bench.harness import Bench
from bench.product import Tocsin
from bench.results import Row, at_most
from bench.workload import chunks, make_keys
from tocsin.wire import notifications as wire
from tocsin.wire.watches import NamedWatchRules, WatchBatch, WatchPage

ORDER = 310
_PAGE = 50
_REPEATS = 7
_WELL = 100  # the first watches get a history; of the rest, one in this many fails


def run(bench: Bench) -> Iterator[Row]:
    api = Tocsin(bench, allow="watch,subscribe,inspect").api
    keys = make_keys(bench.size(200_000, 2_000))
    for start, count in ((0, _WELL), (_WELL, len(keys))):
        bench.progress(f"creating {count:,} watches")
        _create(api, keys, start, count)
        for what, (target, expected) in _queries(count).items():
            took_ms, body = _time(api, target)
            if expected is not None:
                found = len(msgspec.json.decode(body, type=WatchPage).watches)
                require(found == expected, f"{target} gave {found} watches, not {expected}")
            title = f"Dashboard with {count:,} watches: {what}"
            yield Row(title, "ms", took_ms, goal=at_most(250, 50, absolute=True))

    for start, count in ((0, 10), (10, bench.size(10_000, 200))):
        api.subscribe(range(start, count))
        took_ms, body = _time(api, "/v1/inspection")
        channels = msgspec.json.decode(body, type=wire.Inspection).channels
        require(sum(len(it.listeners) for it in channels) == count, "listeners are missing")
        yield Row(f"Dashboard with {count:,} listeners: channels", "ms", took_ms)


def _queries(count: int) -> dict[str, tuple[str, int | None]]:
    """Targets, and how many watches each must list."""
    page = f"/v1/watches?order=newest_trouble&limit={_PAGE}"
    return {
        "first page": (page, _PAGE),
        "search for the last name": (f"{page}&search={_name(count - 1)}", 1),
        "tag of one in ten": (f"{page}&tag=team-3", min(_PAGE, count // 10)),
        "state of one watch": (f"{page}&state=running", 1),
        "a full history": (f"/v1/watches/{_name(1)}/history", None),
    }


def _name(number: int) -> str:
    return f"job-{number:06}"


def _create(api: Api, keys: list[str], start: int, end: int) -> None:
    watches = [
        NamedWatchRules(name=_name(n), key=keys[n], every="1d", tags=(f"team-{n % 10}",))
        for n in range(start, end)
    ]
    for batch in chunks(watches, wire.MOST_BATCH_ITEMS):
        api.address.ask(api.request("POST", "/v1/batch/watches", WatchBatch(list(batch)))).expect(
            200
        )
    if start == 0:
        pings = [f"{key}/{it}" for _ in range(50) for it in ("start", "0") for key in keys[:end]]
    else:
        pings = [f"{key}/fail" for key in keys[start:end:_WELL]]
    # Only the last watch is left running, which is the longest way to look for a state.
    for paths in (pings, [f"{key}/0" for key in keys[:_WELL]], [f"{keys[end - 1]}/start"]):
        ask_all(api.address, (api.address.request("GET", f"/ping/{it}") for it in paths), 200)


def _time(api: Api, target: str) -> tuple[list[float], bytes]:
    request, took_ms = api.request("GET", target), []
    with Connection(api.address) as connection:
        for _ in range(_REPEATS):
            began = time.perf_counter()
            body = connection.ask(request).expect(200)
            took_ms.append((time.perf_counter() - began) * 1000)
    return took_ms, body
