"""Fuzz a parser: `pip install atheris`, then `python -m tests.fuzz TARGET [SECONDS]`.

The targets are log, key, head and lane. A failing input is saved in the current folder.
Add it to that target's seeds.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tocsin", "h11"]):
    from tests.fuzz.targets import TARGETS

name, seconds, *_ = *sys.argv[1:], "60"
open_target, seeds = TARGETS[name]
with tempfile.TemporaryDirectory() as corpus, open_target() as target:
    for number, seed in enumerate(seeds):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([name, corpus, f"-max_total_time={seconds}", "-timeout=30"], target)
    atheris.Fuzz()
