"""Generated requests, good and bad, for every route of a real server: `make test-schema`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import ROOT, Server, environment

# Its own list of refusals lacks 413, the answer to a batch of too many items.
CONFIGURATION = """
auth.openapi.bearer.bearer = "${CONFORMANCE_TOKEN}"
checks.negative_data_rejection.expected-statuses = [400, 401, 403, 404, 405, 409, 413, 415, 422]
"""


@pytest.mark.schema
def test_the_server_keeps_to_its_document(tmp_path):
    with Server(tmp_path, "--poll-wait", 0) as server:
        variables = environment(
            PYTHONPATH=f"{ROOT}:{ROOT / '.ci'}",
            SCHEMATHESIS_HOOKS=str(Path(__file__).with_name("hooks.py")),
            CONFORMANCE_URL=server.url,
            # Without `admin`: the server would send test alerts to generated URLs.
            CONFORMANCE_TOKEN=server.account().token,
            no_proxy="*",
        )
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--url", server.url, "--max-redirects", "0", "--checks", "all"]
        command += ["--seed", "1", "--max-examples", "40"]
        assert subprocess.run(command, env=variables, cwd=tmp_path, timeout=900).returncode == 0
        assert " ERROR " not in server.log()
