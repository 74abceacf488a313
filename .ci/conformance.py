"""Runs schemathesis against a server on loopback: `conformance.py DOCUMENT...`.

It is also schemathesis' hooks file, which puts real ids in place of well-formed random ones.
"""

import os
import re
import subprocess
import sys
import tempfile
import uuid
from itertools import count
from pathlib import Path

import httpx
import schemathesis

from tests.support.accounts import Account, any_scope
from tests.support.processes import Server

ORGANIZATION = "X-EventCanon-Organization"
_NOTIFICATIONS = 'auth.openapi.bearer.bearer = "${CONFORMANCE_TOKEN}"'
# This document's schemas allow any key, any reset and negative timeouts; its prose refuses them.
_KEYS = "checks.positive_data_acceptance.expected-statuses = [200, 204, 400, 403, 404, 409]"
_calls = count()
_KEY = str(uuid.uuid4())
_http = httpx.Client(base_url=os.environ.get("CONFORMANCE_URL", ""), trust_env=False)


def _swap(values, name, pattern, real):
    """Only for a value of the right form, so that a bad request stays bad."""
    value = values.get(name) if hasattr(values, "get") else None
    if isinstance(value, str) and re.fullmatch(pattern, value, re.DOTALL):
        values[name] = real


@schemathesis.hook
def before_call(context, case, kwargs):
    if next(_calls) % 4 == 0:
        return
    _swap(case.path_parameters, "key", ".+", _KEY)
    _swap(case.headers, ORGANIZATION, r"\S(.{0,198}\S)?", "acme")
    if isinstance(case.body, dict):
        _swap(case.body.get("scope"), "owner_organization", ".{1,200}", "acme")
    if "{id}" in case.path:
        acme, scope = Account(_http, os.environ["CONFORMANCE_TOKEN"], "acme"), any_scope()
        subscription = acme.subscribe(scope)
        for revision in range(2):
            acme.publish(scope, revision)
        [delivery] = acme.poll(subscription, max=1)
        _swap(case.path_parameters, "id", "esub_[0-9]{30}", subscription["id"])
        _swap(case.body, "epoch", "[0-9a-f]{64}", subscription["epoch"])
        _swap(case.body, "receipt", "edlv_[0-9]{30}", delivery["receipt"])


def main(documents):
    with tempfile.TemporaryDirectory() as folder, Server(folder, "--poll-wait", 0) as server:
        variables = {
            "SCHEMATHESIS_HOOKS": os.path.abspath(__file__),
            "CONFORMANCE_URL": server.url,
            "CONFORMANCE_TOKEN": server.account().token,
            "no_proxy": "*",
        }
        for document in map(Path, documents):
            keys = "/{key}" in document.read_text()
            Path(folder, "schemathesis.toml").write_text(_KEYS if keys else _NOTIFICATIONS)
            # --url overrides the public server that a document names.
            command = [sys.executable, "-m", "schemathesis.cli", "run", document.absolute()]
            command += ["--url", server.url, "--max-redirects", "0", "--checks", "all"]
            command += ["--seed", "1", "--max-examples", "60"]
            subprocess.run(command, env=os.environ | variables, cwd=folder, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
