import gc
import logging
import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

# A run in the background ignores these, and the processes that tests signal would inherit that.
for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# Without cached bytecode, each of some hundred processes would compile Tocsin again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

gc.set_threshold(20_000, 20, 50)  # as in a server

# The same examples on every run; `make soak` explores further.
_STEADY = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, **_STEADY)
settings.register_profile("soak", max_examples=5_000, print_blob=True, **_STEADY)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_modifyitems(items):
    """Long tests go first: begun last, they would leave the other workers idle."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/docs/", "tests/simulation/")))


def pytest_collection_finish():
    """Modules and tests last for the whole run, so the garbage collector need not walk them."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _default_log_level():
    """A test that configures the server's log must not change what later ones capture."""
    yield
    logging.getLogger("tocsin").setLevel(logging.NOTSET)
