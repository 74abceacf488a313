"""The results as Markdown: in the results folder, and in docs/performance.md."""

import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from bench import results
from bench.errors import require
from bench.plots import draw
from bench.results import Record, Row

BEGIN = "<!-- results: written by `python -m bench --docs` -->"
END = "<!-- end of results -->"
_COLUMNS = ("Measure", "Tocsin", "Against", "Its figure", "Ratio", "Floor", "Target", "Verdict")


def write(folder: Path) -> None:
    """Write results.md and the plots from results.json."""
    records = results.load(folder)
    for record in records.values():
        for plot in record.plots:
            draw(plot, folder / f"{plot.name}.png")
    (folder / "results.md").write_text(_markdown(records, images=""))


def update_docs(folder: Path, page: Path) -> None:
    """Replace what stands between the page's markers, and copy the plots to img/ beside it."""
    records = results.load(folder)
    require(records, f"{folder} holds no results; run the benchmark first")
    quick = [name for name, record in records.items() if record.quick]
    require(not quick, f"--quick figures mean nothing; run these in full: {','.join(quick)}")
    before, begun, rest = page.read_text().partition(BEGIN)
    _, ended, after = rest.partition(END)
    require(begun and ended, f"{page} needs the lines {BEGIN} and {END}")
    write(folder)
    images = page.parent / "img"
    images.mkdir(exist_ok=True)
    for record in records.values():
        for plot in record.plots:
            shutil.copy(folder / f"{plot.name}.png", images)
    page.write_text(f"{before}{BEGIN}\n\n{_markdown(records, images='img/')}\n{END}{after}")


def table(records: dict[str, Record]) -> str:
    lines = [_line(["Scenario", *_COLUMNS]), "|---|---|--:|---|--:|--:|--:|--:|---|"]
    for name, record in records.items():
        lines += [_line([f"`{name}`", *_cells(row, record.quick)]) for row in record.rows]
    return "\n".join(lines)


def figure(value: float) -> str:
    """Three significant digits, which is more than two runs agree on."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def _markdown(records: dict[str, Record], images: str) -> str:
    parts = [table(records), *_conditions(records)]
    for name, record in records.items():
        parts += [f"In `{name}`, {warning}." for warning in record.warnings]
    for record in records.values():
        parts += [f"![{plot.title}]({images}{plot.name}.png)" for plot in record.plots]
    return "\n\n".join(parts) + "\n"


def _conditions(records: dict[str, Record]) -> list[str]:
    """A sentence for each set of conditions, naming its scenarios if there are several sets."""
    groups = defaultdict(list)
    for name, record in records.items():
        settings = f"--seconds {record.seconds} --rounds {record.rounds}"
        command = f"python -m bench {'--quick' if record.quick else settings}"
        versions = ", ".join(f"{part} {version}" for part, version in record.versions.items())
        groups[f"`{command}` on {record.hardware}, with {versions}."].append(f"`{name}`")
    return [
        f"Taken by {text}" if len(groups) == 1 else f"{', '.join(names)}: taken by {text}"
        for text, names in groups.items()
    ]


def _cells(row: Row, quick: bool) -> list[str]:
    def amount(value: float) -> str:
        return figure(value) + (row.unit if row.unit.startswith(("/", "%")) else f" {row.unit}")

    def bound(value: float | None) -> str:
        if value is None or row.goal is None:
            return ""
        sign = "≥" if row.goal.higher_is_better else "≤"
        return f"{sign} {amount(value) if row.judged_alone else f'{value:g}x'}"

    return [
        row.title,
        amount(statistics.median(row.ours)),
        row.against,
        amount(statistics.median(row.peer)) if row.peer else "",
        "" if row.ratio is None else f"{figure(row.ratio)}x",
        bound(row.goal.floor if row.goal else None),
        bound(row.goal.target if row.goal else None),
        "" if quick else row.verdict or "",
    ]


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
