"""Runs schemathesis against a server on loopback: `conformance.py DOCUMENT...`.

It is also schemathesis' hooks file, which puts real ids in place of well-formed random ones.
"""

import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import httpx
import schemathesis

from tests.http.openapi.runner import run_schemathesis
from tests.support.accounts import Account, any_scope
from tests.support.processes import Server

ORGANIZATION = "X-EventCanon-Organization"
_NOTIFICATIONS = 'auth.openapi.bearer.bearer = "${CONFORMANCE_TOKEN}"'
# This document's schemas allow any key, any reset and negative timeouts; its prose refuses them.
_KEYS = "checks.positive_data_acceptance.expected-statuses = [200, 204, 400, 403, 404, 409]"
_KEY = "3f2c8a51-7b0e-4d96-a1c4-5e8f09b7d263"
_calls = Counter()
_http = httpx.Client(base_url=os.environ.get("CONFORMANCE_URL", ""), trust_env=False)

# A seed does not fix these two sources of values, and no option turns them off: the literals in
# our source, which change with every commit, and the ids and times in the server's replies.
_LITERALS = "hypothesis.internal.conjecture.providers.is_local_module_file"
_REPLIES = "schemathesis.specs.openapi.schemas.OpenApiSchema.create_extra_data_source"
patch(_LITERALS, lambda path: False).start()
patch(_REPLIES, lambda schema: None).start()


def is_left_as_generated(case):
    """Every fourth case of an operation, so that unknown ids are tried too."""
    _calls[case.operation.label] += 1
    return _calls[case.operation.label] % 4 == 0


def swap(values, name, pattern, real):
    """Only for a value of the right form, so that a bad request stays bad."""
    value = values.get(name) if hasattr(values, "get") else None
    if isinstance(value, str) and re.fullmatch(pattern, value, re.DOTALL):
        values[name] = real


def use_real_organization(case):
    swap(case.headers, ORGANIZATION, r"\S(.{0,198}\S)?", "acme")
    if isinstance(case.body, dict):
        swap(case.body.get("scope"), "owner_organization", ".{1,200}", "acme")


def use_real_subscription(*places):
    acme, scope = Account(_http, os.environ["CONFORMANCE_TOKEN"], "acme"), any_scope()
    subscription = acme.subscribe(scope)
    for revision in range(2):
        acme.publish(scope, revision)
    [delivery] = acme.poll(subscription, max=1)
    for values in places:
        swap(values, "id", "esub_[0-9]{30}", subscription["id"])
        swap(values, "epoch", "[0-9a-f]{64}", subscription["epoch"])
        swap(values, "receipt", "edlv_[0-9]{30}", delivery["receipt"])


@schemathesis.hook
def before_call(context, case, kwargs):
    if is_left_as_generated(case):
        return
    swap(case.path_parameters, "key", ".+", _KEY)
    use_real_organization(case)
    if "{id}" in case.path:
        use_real_subscription(case.path_parameters, case.body)


def main(documents):
    with tempfile.TemporaryDirectory() as folder, Server(folder, "--poll-wait", 0) as server:
        for document in map(Path, documents):
            if status := run_schemathesis(
                server,
                document.absolute(),
                hooks=Path(__file__).absolute(),
                configuration=_KEYS if "/{key}" in document.read_text() else _NOTIFICATIONS,
                examples=60,
            ):
                sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
