"""One scenario to a module; a new module here is found and run without being listed.

A scenario has `ORDER`, its place in the table, and `run(bench)`, which yields `Row`s and `Plot`s
and raises `BenchError` on a wrong answer. Servers that it starts are stopped when it ends.
`heartbeats.py` is the shortest example.
"""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Protocol, cast

from bench.harness import Bench
from bench.results import Plot, Row


class Scenario(Protocol):
    ORDER: int

    def run(self, bench: Bench) -> Iterator[Row | Plot]: ...


def discover() -> dict[str, Scenario]:
    """Every scenario by name, in the order of the table."""
    found = {
        module.name: cast(Scenario, importlib.import_module(f"{__name__}.{module.name}"))
        for module in pkgutil.iter_modules(__path__)
    }
    return dict(sorted(found.items(), key=lambda item: item[1].ORDER))
