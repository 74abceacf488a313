import subprocess
import sys
import uuid

from tests.support import processes
from tests.support.processes import Server, environment

# Each costs time and memory, and serves only an option or a kind of alert target.
LOADED_ON_DEMAND = {"apprise", "httpx", "joserfc", "nats"}

# Tocsin, without the names that conda-forge's Python lacks.
ON_OLD_HEADERS = """
import os, runpy, select, socket
lacking = ("RWF_", "MFD_", "memfd_", "pidfd_", "copy_file_range", "TCP_NOTSENT", "EPOLLEXCLUSIVE")
for module in (os, select, socket):
    for name in dir(module):
        if name.startswith(lacking):
            delattr(module, name)
socket.__all__ = [name for name in socket.__all__ if hasattr(socket, name)]
runpy.run_module("tocsin", run_name="__main__")
"""


def test_a_plain_server_loads_no_library_that_it_has_no_use_for():
    script = "import sys, tocsin.cli.serve.command, tocsin.server.serving; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True)
    assert "tocsin.server.serving" in loaded.split()
    assert LOADED_ON_DEMAND.isdisjoint(loaded.split())


def test_it_serves_on_a_python_that_was_built_against_old_headers(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "TOCSIN", [sys.executable, "-c", ON_OLD_HEADERS])
    with Server(tmp_path) as server:
        assert server.http.post(f"/{uuid.uuid4()}").status_code == 200
        assert server.status("/ui/") == 200
        assert server.stop() == 0
