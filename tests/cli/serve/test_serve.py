"""`tocsin serve`: its settings, its one-line errors, a first start and a stop."""

import re
import signal
import socket
import stat
import uuid
from concurrent.futures import ThreadPoolExecutor

import click
import pytest

from tests.support.accounts import Account, any_scope
from tests.support.processes import ROOT, Server, tocsin, wait_until
from tocsin.actors.runtime.clock import DAY, HOUR
from tocsin.cli.serve.command import serve
from tocsin.server.settings import Settings

OPTIONS = {each.opts[0]: each for each in serve.params}


@pytest.fixture
def settings_from(monkeypatch, tmp_path):
    """What the server would be started with."""
    started = []

    async def note(settings):
        started.append(settings)

    monkeypatch.setattr("tocsin.server.serving.serve_until_signalled", note)
    monkeypatch.setattr("tocsin.cli.serve.command.configure_logging", lambda *_, **__: None)

    def run(*arguments):
        serve.main(["--data", str(tmp_path), *arguments], standalone_mode=False)
        return started.pop()

    return run


def error_line(result):
    assert result.returncode != 0 and result.stdout == ""
    [line] = result.stderr.splitlines()
    assert line.startswith("Error: ")
    return line


def test_with_no_options_it_has_the_default_settings_and_stays_on_loopback(settings_from, tmp_path):
    settings = settings_from()
    assert settings == Settings(tmp_path)
    assert (settings.bind, settings.express) == (("127.0.0.1", 8470), True)


def test_every_option_is_also_a_variable_which_the_option_overrides(settings_from, monkeypatch):
    for name, option in OPTIONS.items():
        assert option.envvar == "TOCSIN_" + name[2:].upper().replace("-", "_")
    variables = {"BIND": "[::1]:9", "NO_EXPRESS": "1", "POLL_WAIT": "5", "KEY_RETENTION": "8d"}
    for name, value in {**variables, "MAX_BACKLOG": "7"}.items():
        monkeypatch.setenv(f"TOCSIN_{name}", value)
    settings = settings_from("--poll-wait", "0.5", "--ack-wait", "5m", "--event-retention", "2h")
    assert (settings.bind, settings.express) == (("::1", 9), False)
    assert (settings.poll_wait, settings.ack_wait) == (500, 300_000)
    limits = settings.limits
    assert (limits.event_retention, limits.key_retention) == (2 * HOUR, 8 * DAY)
    assert limits.max_backlog == 7


@pytest.mark.parametrize(
    ("option", "value", "hint"),
    [
        ("--key-retention", "7d", "minimum of 8d"),
        ("--key-retention", "35", "minimum of 8d"),
        ("--poll-wait", "61", "maximum of 1m"),
        ("--ack-wait", "-1", "90s, 5m"),
        ("--event-retention", "1M", "minutes or months"),
        ("--max-backlog", "0", "range"),
        ("--bind", "8470", "HOST:PORT"),
        ("--bind", ":8470", "HOST:PORT"),
        ("--bind", "http://127.0.0.1:8470", "HOST:PORT"),
        ("--bind", "127.0.0.1:65536", "HOST:PORT"),
    ],
)
def test_a_bad_value_is_refused_with_its_option_and_a_hint(settings_from, option, value, hint):
    with pytest.raises(click.BadParameter) as raised:
        settings_from(option, value)
    assert option in raised.value.format_message() and hint in raised.value.format_message()


def test_a_bad_duration_is_one_line_and_creates_nothing(tmp_path):
    line = error_line(tocsin("serve", "--data", tmp_path / "data", TOCSIN_ACK_WAIT="soon"))
    assert "--ack-wait" in line and "'soon' is not a duration" in line
    assert list(tmp_path.iterdir()) == []


def test_a_port_that_is_taken_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bind = f"127.0.0.1:{taken.getsockname()[1]}"
        line = error_line(tocsin("serve", "--data", tmp_path, "--bind", bind))
    assert bind in line and "in use" in line


def test_a_directory_that_cannot_be_written_is_one_line(tmp_path):
    (tmp_path / "file").touch()  # a mode would not stop root
    data = tmp_path / "file" / "data"
    line = error_line(tocsin("serve", "--data", data, "--bind", "127.0.0.1:0"))
    assert f"cannot use {data}" in line


def test_a_directory_that_is_being_served_is_one_line(server):
    line = error_line(tocsin("serve", "--data", server.data, "--bind", "127.0.0.1:0"))
    assert f"{server.data} is in use" in line


def test_a_first_start_leaves_a_private_token_once_and_logs_no_secret(tmp_path, cli):
    key = str(uuid.uuid4())
    with Server(tmp_path, umask=0) as server:
        token_file = server.data / "admin.token"
        admin = Account(server.http, token_file.read_text().strip(), "default")
        subscription = admin.subscribe(any_scope("default"))
        admin.publish(subscription["scope"])
        assert len(admin.expect(200, "GET", "/v1/inspection")["channels"]) == 1
        for method, tail in [("POST", ""), ("GET", "?expires=1"), ("PUT", ""), ("GET", "/x")]:
            admin.request(method, f"/{key}{tail}")
        server.signal(signal.SIGINT)
        assert server.process.wait(30) == 0

        paths = [server.data, *server.data.rglob("*")]
        assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
        files = [path for path in paths if path.is_file()]
        assert [path for path in files if admin.token.encode() in path.read_bytes()] == [token_file]
        assert str(token_file) in server.log() and f"curl -d '' {server.url}/" in server.log()

        [id] = re.findall(r"tok_\w+", cli("token", "list", "--data", server.data).stdout)
        cli("token", "revoke", "--data", server.data, id)
        token_file.unlink()
        server.start()
        admin.expect(401, "GET", "/v1/inspection")
        assert not token_file.exists()
        assert admin.token not in server.log() and key not in server.log()


def test_sigterm_answers_waiting_polls_and_exits_with_0(tmp_path):
    server = Server(tmp_path, fresh=True)
    acme = server.account()
    with server, ThreadPoolExecutor() as pool:
        poll = pool.submit(acme.poll, acme.subscribe(any_scope()), wait=60)

        def receiving():
            return acme.expect(200, "GET", "/v1/inspection")["channels"][0]["listeners"][0]

        wait_until(lambda: receiving()["receiving"])
        assert server.stop() == 0
        assert poll.result() == []
        assert "Traceback" not in server.log()


def test_every_option_is_on_some_page_of_the_docs():
    pages = "".join(path.read_text() for path in (ROOT / "docs").rglob("*.md"))
    assert OPTIONS.keys() - set(re.findall(r"--[a-z-]+", pages)) == set()


def test_the_configuration_page_gives_real_options_and_their_defaults():
    page = (ROOT / "docs" / "configuration.md").read_text()
    rows = re.findall(r"^\| `(--[a-z-]+)[^|]*\| (?:`(.+?)`|[^|]*) \| ", page, re.MULTILINE)
    assert len(rows) > 15
    for name, default in rows:
        actual = OPTIONS[name].default
        assert default == (str(actual) if type(actual) in (str, int) else ""), name
