"""The command line, from a process's launch to its exit."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator

from bench.errors import require
from bench.harness import Bench
from bench.product import ORGANIZATION, TOCSIN, Tocsin
from bench.results import Row
from tocsin.client import new_key

ORDER = 610


def run(bench: Bench) -> Iterator[Row]:
    tocsin = Tocsin(bench, allow="publish,subscribe,inspect,watch")
    environment = os.environ | {
        "TOCSIN_URL": tocsin.address.url,
        "TOCSIN_TOKEN": tocsin.api.token,
        "TOCSIN_ORG": ORGANIZATION,
        "TOCSIN_KEY": (key := new_key()),
    }

    def milliseconds(*command: str, lines: int | None = None) -> float:
        output = subprocess.DEVNULL if lines is None else subprocess.PIPE
        began = time.perf_counter()
        done = subprocess.run(command, env=environment, stdout=output, stderr=subprocess.PIPE)
        took = time.perf_counter() - began
        require(done.returncode == 0 and not done.stderr, f"{command} failed: {done.stderr!r}")
        require(lines is None or done.stdout.count(b"\n") == lines, f"{command} left rows out")
        return 1_000 * took

    def row(title: str, *arguments: str, lines: int | None = None) -> Row:
        times = [milliseconds(*TOCSIN, *arguments, lines=lines) for _ in range(bench.rounds)]
        return Row(f"Command: {title}", "ms", times)

    ours, peer = bench.alternate(
        tocsin=lambda: milliseconds(*TOCSIN, "key", "beat"),
        httpx=lambda: milliseconds(sys.executable, "-c", "import httpx; httpx.Client()"),
    )
    yield Row("Command: key beat", "ms", ours, peer, "starting httpx alone")
    milliseconds(*TOCSIN, "watch", "set", "job-0", "--every", "1d", "--key", key)
    yield row("run true", "run", "true")
    megabytes = bench.size(1_000, 50)
    yield row(
        f"run, {megabytes:,} MB of output", "run", "head", f"-c{megabytes}000000", "/dev/zero"
    )

    file = bench.folder("cli") / "watches.toml"
    for count in (10, bench.size(10_000, 500)):
        rules = (f'[watches.job-{n}]\ncron = "{n % 60} 3 * * *"\n' for n in range(count))
        file.write_text("".join(rules))
        yield row(f"watch apply, {count:,} watches", "watch", "apply", str(file), lines=count + 1)
        yield row(f"watch list, {count:,} watches", "watch", "list", lines=count + 1)
