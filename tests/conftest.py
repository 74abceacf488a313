import os

from hypothesis import HealthCheck, settings

# The same examples on every run; `make soak` explores further.
_STEADY = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, **_STEADY)
settings.register_profile("soak", max_examples=5_000, print_blob=True, **_STEADY)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
