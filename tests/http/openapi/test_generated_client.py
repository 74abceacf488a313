"""A client that openapi-python-client makes from the document: `make test-schema`."""

import importlib
import io
import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.accounts import any_scope, change
from tests.support.processes import Server
from tocsin.http.api.routes import ROUTES

# In an environment of its own, because it needs an older httpx than ours.
GENERATOR = Path(sys.prefix, "generator/bin/openapi-python-client")
# It has no reader for images, and would warn of the badge.
SETTINGS = {"post_hooks": [], "content_type_overrides": {"image/svg+xml": "text/plain"}}


def generate(server, folder):
    (folder / "openapi.json").write_bytes(server.http.get("/openapi.json").content)
    (folder / "settings.json").write_text(json.dumps(SETTINGS))
    command = [GENERATOR, "generate", "--path", "openapi.json", "--config", "settings.json"]
    command += ["--meta", "none", "--output-path", "generated", "--fail-on-warning"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return {
        path.stem: importlib.import_module(f"generated.api.{path.parent.name}.{path.stem}")
        for path in folder.glob("generated/api/*/[a-z]*.py")
    }


@pytest.mark.schema
def test_it_has_every_operation_and_can_drive_the_server(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    with Server(tmp_path) as server:
        operations = generate(server, tmp_path)
        assert len(operations) == len(ROUTES)
        from generated import AuthenticatedClient, models, types

        client = AuthenticatedClient(
            server.url,
            server.account().token,
            raise_on_unexpected_status=True,
            httpx_args={"trust_env": False},
        )

        def call(name, status, *path, **arguments):
            reply = operations[name].sync_detailed(*path, client=client, **arguments)
            assert reply.status_code == status, reply.content
            return reply.parsed

        def as_acme(*call_, **arguments):
            return call(*call_, x_event_canon_organization="acme", **arguments)

        key = str(uuid.uuid4())
        assert "missing" in call("check_key", 404, key)
        call("beat_key", 200, key, reset="2020-02-02T02:02:02Z")
        assert call("check_key", 200, key, expire=60).reset.year == 2020
        assert call("check_key", 409, key, retire=60).reset.year == 2020
        assert "expired" in call("check_key", 404, key, expire=0)
        call("delete_key", 200, key)

        key = as_acme("put_watch", 201, "job", body=models.WatchRules(every="1h")).key
        call("ping_signal_by_get", 200, key, "start")
        assert as_acme("get_watch", 200, "job").state == "running"
        assert call("ping_success_by_post", 200, key) == "OK"
        call("ping_signal_by_put", 200, key, "3", body=types.File(io.BytesIO(b"disk full")))
        runs = as_acme("get_watch_history", 200, "job").runs
        assert [(run.exit_code, run.output) for run in runs] == [(3, "disk full"), (None, None)]

        scope = any_scope()
        subscribe = models.Subscribe.from_dict({"scope": scope})
        subscription = as_acme("subscribe", 201, body=subscribe, idempotency_key="a")
        publish = models.Publish.from_dict(change(scope))
        published = as_acme("publish", 201, body=publish, idempotency_key="b")
        [delivery] = as_acme("poll", 200, subscription.id, wait=5).deliveries
        assert delivery.event.id == published.id
        ack = models.Ack(subscription.epoch, delivery.receipt)
        as_acme("acknowledge", 204, subscription.id, body=ack)
        client.get_httpx_client().close()
