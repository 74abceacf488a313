"""Healthchecks' real clients, with only their URLs changed: `make test-healthchecks`.

They need an older httpx than ours, so the scripts beside this file run in another environment.
"""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.accounts import administer
from tests.support.processes import Server, environment
from tests.support.receivers import HttpReceiver

pytestmark = pytest.mark.healthchecks

PYTHON = Path(sys.prefix, "healthchecks/bin/python")


def run(script, *arguments):
    command = [PYTHON, "-I", Path(__file__).with_name(script), *arguments]
    done = subprocess.run(command, env=environment(no_proxy="*"), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_call_of_the_healthchecks_io_client(tmp_path):
    with Server(tmp_path) as server, HttpReceiver() as receiver:
        target = {"organization": "acme", "name": "pager", "url": receiver.url}
        administer(server.data, "POST", "/v1/admin/targets", target, reply=dict)
        account, reader = server.account(), server.account(allow=["inspect"])
        ping_key = account.expect(200, "PUT", "/v1/ping-key")["key"]
        run("use_healthchecks_io.py", server.url, account.token, reader.token, ping_key)
        assert "Backups" in receiver.taken(1)[0].body.decode()
        assert ping_key not in server.log()


@pytest.mark.parametrize("by_slug", [False, True])
def test_borgmatics_hook(tmp_path, by_slug):
    with Server(tmp_path) as server:
        account = server.account()
        if by_slug:
            url = f"{server.url}/ping/{account.expect(200, 'PUT', '/v1/ping-key')['key']}/borg"
        else:
            key = account.expect(201, "PUT", "/v1/watches/borg", {"every": "1d"})["key"]
            url = f"{server.url}/ping/{key}"
        run("use_borgmatic.py", url, *["create"] * by_slug)
        history = account.expect(200, "GET", "/v1/watches/borg/history")

    pings = history["pings"][::-1]
    assert [it["kind"] for it in pings] == ["start", "log", "success", "start", "log", "failure"]
    assert {it["origin"]["user_agent"] for it in pings} == {"borgmatic"}
    assert "Creating archive" in pings[2]["output"]
    assert pings[5]["output"].endswith("Repository is full\n") and pings[5]["output_cut"]
    assert all(run["duration"] is not None for run in history["runs"])
