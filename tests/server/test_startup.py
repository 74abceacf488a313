import subprocess
import sys

from tests.support.processes import environment

# Each costs time and memory, and serves only an option or a kind of alert target.
LOADED_ON_DEMAND = {"apprise", "httpx", "joserfc", "nats"}


def test_a_plain_server_loads_no_library_that_it_has_no_use_for():
    script = "import sys, tocsin.cli.serve, tocsin.server.serving; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True)
    assert "tocsin.server.serving" in loaded.split()
    assert LOADED_ON_DEMAND.isdisjoint(loaded.split())
