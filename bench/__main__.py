"""`python -m bench`: run scenarios, then write the table, the JSON and the plots."""

import os
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import click

from bench import machine, report, results
from bench.errors import BenchError, require
from bench.harness import Bench
from bench.processes import raise_file_limit
from bench.results import Plot, Record, Row
from bench.scenarios import Scenario, discover

_ROOT = Path(__file__).resolve().parent.parent
_RESULTS = _ROOT / "bench" / "results"
_SCENARIOS = discover()
_BUSY_SHARE = 0.15


@click.command(epilog=f"Scenarios: {', '.join(_SCENARIOS)}.")
@click.option("--only", metavar="NAME,...", help="Run these, and keep the others' results.")
@click.option("--seconds", type=click.IntRange(1, 10), default=2, help="Length of a run [2].")
@click.option("--rounds", type=click.IntRange(1), default=3, help="Runs of each side [3].")
@click.option("--quick", is_flag=True, help="Small and short: checks answers, judges no times.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Folder for the results, and the servers' data while they run [bench/results].",
)
@click.option("--docs", is_flag=True, help="Run nothing; put the results in docs/performance.md.")
def main(
    only: str | None, seconds: int, rounds: int, quick: bool, out: Path | None, docs: bool
) -> None:
    """Measure Tocsin beside its peers. Exits 1 on a wrong answer or a missed floor."""
    out = out or (_RESULTS / "quick" if quick else _RESULTS)
    if docs:
        require(only is None, "--docs runs nothing; give --only in a command of its own")
        report.update_docs(out, _ROOT / "docs" / "performance.md")
        return
    names = only.split(",") if only else list(_SCENARIOS)
    for name in names:
        require(name in _SCENARIOS, f"no scenario {name!r}; choose from {', '.join(_SCENARIOS)}")
    out.mkdir(parents=True, exist_ok=True)
    if quick:
        seconds = rounds = 1
    else:
        on_disk = machine.file_system(out) != "tmpfs"
        require(on_disk, f"{out} is in memory, where a sync costs nothing; give --out on a disk")

    server_core = _prepare_process()
    records: dict[str, Record] = {}
    faults = []
    for number, name in enumerate(names, 1):
        click.echo(f"[{number}/{len(names)}] {name}", err=True)
        try:
            with tempfile.TemporaryDirectory(dir=out) as scratch:
                bench = Bench(seconds, rounds, quick, server_core, Path(scratch), ExitStack())
                records[name] = _measure(_SCENARIOS[name], bench)
        except (BenchError, OSError) as error:
            faults.append(f"{name} failed: {error}")
            click.echo(f"    {faults[-1]}", err=True)
        results.merge(out, name, records.get(name))

    report.write(out)
    click.echo(report.table(records))
    took = sum(record.took_seconds for record in records.values())
    click.echo(f"\nMeasured in {took:.0f} s; the table, JSON and plots are in {out}", err=True)
    for name, record in records.items():
        for warning in record.warnings:
            click.echo(f"In {name}, {warning}.", err=True)
        missed = [] if quick else [row for row in record.rows if row.verdict == "MISSED"]
        faults += [f"{name} missed a floor: {row.title}" for row in missed]
    require(not faults, "\n".join(faults))


def _prepare_process() -> int:
    """Make this process the load, on the last core; give the first, for the servers."""
    cores = os.sched_getaffinity(0)
    if len(cores) == 1:
        click.echo("Only one core: the servers and the load will share it.", err=True)
    os.sched_setaffinity(0, {max(cores)})
    raise_file_limit()
    # Unwind on SIGTERM as on Ctrl-C, so that no server is left behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    return min(cores)


def _measure(scenario: Scenario, bench: Bench) -> Record:
    began, others_before = time.monotonic(), machine.others_cpu_seconds()
    with bench.cleanup:
        found = list(scenario.run(bench))
    took = time.monotonic() - began
    others_share = (machine.others_cpu_seconds() - others_before) / took
    if others_share > _BUSY_SHARE and not bench.quick:
        bench.warn(f"other work took {others_share:.0%} of a core, so the figures are unsure")
    return Record(
        order=scenario.ORDER,
        taken=datetime.now(UTC).isoformat(timespec="seconds"),
        took_seconds=round(took, 1),
        seconds=bench.seconds,
        rounds=bench.rounds,
        quick=bench.quick,
        hardware=machine.hardware(bench.scratch),
        versions=machine.versions(),
        rows=[item for item in found if isinstance(item, Row)],
        plots=[item for item in found if isinstance(item, Plot)],
        warnings=bench.warnings,
    )


if __name__ == "__main__":
    main(prog_name="python -m bench")
