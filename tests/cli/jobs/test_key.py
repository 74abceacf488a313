import json
import subprocess
import sys

import pytest

from tests.support.processes import TOCSIN
from tocsin.client import new_key


def test_check_gives_nagios_verdicts_through_a_keys_life(cli):
    key = cli("key", "new").stdout.strip()

    def verdict(*options):
        result = cli("key", "check", key, *options, expect=None)
        return result.exit_code, result.stdout.partition(",")[0].strip()

    assert verdict() == (2, "CRITICAL: the key is missing")
    cli("key", "beat", key)
    assert verdict("--expire", "5m", "--retire", "1h") == (0, "OK: the key is normal")
    assert verdict("--retire", "0") == (1, "WARNING: the key is retirable")
    assert verdict("--expire", "0") == (2, "CRITICAL: the key is expired")
    assert json.loads(cli("key", "check", key, "--json").stdout)["state"] == "normal"
    cli("key", "delete", key)
    assert verdict() == (2, "CRITICAL: the key is missing")


def test_a_start_and_an_exit_code_are_sent(cli, proxy):
    key = new_key()
    cli("key", "beat", key, "--start", "--url", proxy.url)
    cli("key", "delete", key, "--exit", "3", "--url", proxy.url)
    sent = [each.line for each in proxy.exchanges]
    assert sent == [f"POST /{key}?reset=now", f"DELETE /{key}?exit=3"]


@pytest.mark.parametrize("arguments", [[], ["nonsense"], [new_key(), "--expire", "soon"], ["-x"]])
def test_a_mistake_in_a_check_is_unknown_and_not_critical(cli, arguments):
    assert cli("key", "check", *arguments, expect=3).stdout.startswith("UNKNOWN: ")


def test_without_a_server_a_check_is_unknown_and_a_beat_fails(cli, dead_url):
    options = [new_key(), "--url", dead_url, "--retry", "0"]
    assert (
        json.loads(cli("key", "check", *options, "--json", expect=3).stdout)["state"] == "unknown"
    )
    assert f"no reply from {dead_url}" in cli("key", "beat", *options, expect=1).stderr


def test_a_beat_loads_neither_the_server_nor_trio(server, client):
    key = new_key()
    program = "import sys, tocsin.cli\ntry: tocsin.cli.main()\nfinally: print(*sys.modules)"
    command = [sys.executable, "-c", program, "key", "beat", key, "--url", server.url]
    loaded = subprocess.check_output(command, text=True).split()
    heavy = (
        "tocsin.actors",
        "tocsin.http",
        "tocsin.persistence",
        "trio",
        "h2",
        "rich",
        "quart",
        "nats",
        "apprise",
    )
    assert client.check(key).state == "normal"
    assert "httpcore" in loaded
    assert [name for name in loaded if name.startswith(heavy)] == []


def test_output_to_a_full_disk_is_an_error_of_one_line():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*TOCSIN, "key", "new"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode != 0
    assert done.stderr.startswith(b"Error: ") and b"Traceback" not in done.stderr
