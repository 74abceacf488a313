import logging
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

# A run in the background ignores these, and the processes that tests signal would inherit that.
for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# The same examples on every run; `make soak` explores further.
_STEADY = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, **_STEADY)
settings.register_profile("soak", max_examples=5_000, print_blob=True, **_STEADY)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def _default_log_level():
    """A test that configures the server's log must not change what later ones capture."""
    yield
    logging.getLogger("tocsin").setLevel(logging.NOTSET)
