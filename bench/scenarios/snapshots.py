"""The heartbeats' tail while snapshots of a million keys are written, one after another."""

from collections.abc import Iterator

from bench import wrk
from bench.errors import require
from bench.harness import Bench
from bench.product import Tocsin
from bench.results import Row, at_most
from bench.workload import make_keys

ORDER = 120
_ALWAYS_BYTES = 64 * 1024
_NEVER_BYTES = 2**40


def run(bench: Bench) -> Iterator[Row]:
    keys = make_keys(bench.size(1_000_000, 10_000))
    bench.progress(f"storing {len(keys):,} keys")
    busy, calm = _loaded(bench, keys, _ALWAYS_BYTES), _loaded(bench, keys, _NEVER_BYTES)

    def p999_ms(tocsin: Tocsin) -> float:
        before = _snapshots(tocsin)
        outcome = wrk.run(bench, tocsin.heartbeats(keys))
        bench.settle()
        written = _snapshots(tocsin) != before
        require(written == (tocsin is busy), f"snapshots were{'' if written else ' not'} written")
        return outcome.p999_ms

    ours, peer = bench.alternate(snapshots=lambda: p999_ms(busy), none=lambda: p999_ms(calm))
    title = f"Heartbeat p99.9 while snapshots of {len(keys):,} keys run"
    yield Row(title, "ms", ours, peer, "Tocsin without snapshots", at_most(5, 2))


def _loaded(bench: Bench, keys: list[str], snapshot_after: int) -> Tocsin:
    tocsin = Tocsin(bench)
    tocsin.api.store_keys(keys)
    tocsin.process.stop()
    tocsin.start("--snapshot-after", str(snapshot_after))
    return tocsin


def _snapshots(tocsin: Tocsin) -> dict[str, int]:
    """When each snapshot file was written."""
    files = (path for path in tocsin.data.rglob("*") if path.is_file())
    return {
        str(path): path.stat().st_mtime_ns
        for path in files
        if "snap" in str(path.relative_to(tocsin.data))
    }
