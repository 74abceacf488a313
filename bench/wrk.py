"""Closed-loop load from wrk: each connection sends again as soon as it has its reply."""

import itertools
import re
import resource
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.connection import CONNECTIONS, REPLY_SECONDS, Address, proxied
from bench.errors import require
from bench.harness import Bench
from bench.processes import program
from bench.results import Goal, Row

# Slots in a request. KEY and NUMBER are as long as what fills them, so they may stand in a body.
KEY = "<" + "key".center(34, ".") + ">"
NUMBER = "<.number.>"
FRESH = "<fresh>"
_OCTET = "<octet>"
_SLOTS = re.compile(f"({KEY}|{NUMBER}|{FRESH}|{_OCTET})".encode())

_SATURATED = 0.9
_runs = itertools.count(1)


@dataclass(frozen=True)
class Load:
    """Requests to send in turn, and what every reply must be.

    KEY becomes one of `keys`, at random; FRESH becomes text that is never sent twice; NUMBER
    counts up, and is a time in the past. If `varied`, each request also gets a proxy's headers.
    """

    address: Address
    requests: Sequence[bytes]
    keys: Sequence[str] = ()
    statuses: Sequence[int] = (200,)
    containing: bytes = b""
    connections: int = CONNECTIONS
    varied: bool = True


@dataclass(frozen=True)
class Outcome:
    replies: int
    per_second: float
    p999_ms: float
    server_us_each: float


def rows(
    title: str, sides: Sequence[Sequence[Outcome]], against: str, goal: Goal | None
) -> Iterator[Row]:
    """Two sides' rates, and their CPU time, which still differs where wrk limits the rates."""
    ours, peer = ([outcome.per_second for outcome in side] for side in sides)
    yield Row(title, "/s", ours, peer, against, goal)
    ours, peer = ([outcome.server_us_each for outcome in side] for side in sides)
    yield Row(f"{title}: server CPU time for one", "µs", ours, peer, against)


def rate(bench: Bench, load: Load, seconds: int | None = None) -> float:
    """Replies a second."""
    return run(bench, load, seconds).per_second


def run(bench: Bench, load: Load, seconds: int | None = None) -> Outcome:
    plan, keys = bench.scratch / "plan.lua", bench.scratch / "keys"
    plan.write_text(_plan(load))
    keys.write_text("".join(load.keys))
    command = [
        program("wrk"),
        "--threads=1",
        f"--connections={load.connections}",
        f"--duration={seconds or bench.seconds}s",
        f"--timeout={REPLY_SECONDS}s",
        f"--script={Path(__file__).with_name('replay.lua')}",
        *(load.address.url, "--", str(plan), str(keys)),
    ]
    cpu_before, server_before = _children_cpu_seconds(), bench.cpu_seconds()
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    cpu_seconds = _children_cpu_seconds() - cpu_before
    _, reported, report = done.stdout.partition("\nreport\n")
    require(done.returncode == 0 and reported, f"wrk failed: {done.stdout}{done.stderr}")
    replies, duration_us, p999_us, broken, wrong, *example = report.split(maxsplit=5)
    require(wrong == "0", f"{wrong} of {replies} replies were wrong, such as {''.join(example)}")
    require(broken == "0", f"{broken} connections failed or timed out")
    require(replies != "0", "no request was answered")
    duration = float(duration_us) / 1e6
    if cpu_seconds > _SATURATED * duration:
        bench.warn(
            f"wrk was over {_SATURATED:.0%} busy, and may have held {load.address.name} back"
        )
    count, server_us = int(replies), (bench.cpu_seconds() - server_before) * 1e6
    return Outcome(count, count / duration, float(p999_us) / 1e3, server_us / count)


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _plan(load: Load) -> str:
    number = next(_runs)
    statuses = ", ".join(f"[{status}] = true" for status in load.statuses)
    requests = (proxied(each, NUMBER, _OCTET) if load.varied else each for each in load.requests)
    templates = ",\n".join(map(_template, requests))
    return (
        f"return {{seed = {number}, run = 'run{number}-', statuses = {{{statuses}}},\n"
        f"first_number = {1_000_000_000 + number % 70 * 10_000_000},\n"
        f"containing = {_literal(load.containing)}, templates = {{{templates}}}}}"
    )


def _template(request: bytes) -> str:
    parts = _SLOTS.split(request)  # every second one is a slot
    slots = [f"[{at + 1}] = {_literal(parts[at].strip(b'<.>'))}" for at in range(1, len(parts), 2)]
    return f"{{parts = {{{', '.join(map(_literal, parts))}}}, slots = {{{', '.join(slots)}}}}}"


def _literal(data: bytes) -> str:
    # Python and LuaJIT escape strings alike.
    return repr(data).removeprefix("b")
