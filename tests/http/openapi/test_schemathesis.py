"""Generated requests, good and bad, for every route of a real server: `make test-schema`."""

from pathlib import Path

import pytest

from tests.http.openapi.runner import run_schemathesis
from tests.support.processes import Server

# Its own list of refusals lacks 413, the answer to a batch of too many items.
CONFIGURATION = """
auth.openapi.bearer.bearer = "${CONFORMANCE_TOKEN}"
checks.negative_data_rejection.expected-statuses = [400, 401, 403, 404, 405, 409, 413, 415, 422]
"""


@pytest.mark.schema
def test_the_server_keeps_to_its_document(tmp_path):
    with Server(tmp_path, "--poll-wait", 0) as server:
        status = run_schemathesis(
            server,
            f"{server.url}/openapi.json",
            hooks=Path(__file__).with_name("hooks.py"),
            configuration=CONFIGURATION,
            examples=40,
        )
        assert status == 0
        assert " ERROR " not in server.log()
