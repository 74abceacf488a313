import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.docs.terminal import Terminal
from tests.support.processes import environment


@pytest.fixture(scope="session")
def forker():
    with tempfile.TemporaryDirectory() as folder:  # short, as a socket's path must be
        address = Path(folder, "socket")
        command = [sys.executable, "-m", "tests.docs.forking", address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as process:
            try:
                assert process.stdout.readline()
                yield str(address)
            finally:
                process.kill()


@pytest.fixture
def bare_terminal(tmp_path, forker):
    with closing(Terminal(tmp_path, forker)) as terminal:
        yield terminal


@pytest.fixture
def terminal(bare_terminal):
    """As the README leaves it: a server runs, and `TOCSIN_URL` and `TOCSIN_TOKEN` are set."""
    bare_terminal.type("tocsin serve")
    bare_terminal.type("export TOCSIN_TOKEN=$(cat tocsin-data/admin.token)")
    return bare_terminal
