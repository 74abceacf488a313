import json

import pytest
import standardwebhooks
import trio
from click.testing import CliRunner

import tocsin.cli
from tests.support.accounts import issue_token
from tests.support.in_process import running_server
from tests.support.receivers import HttpReceiver, Mailbox

URL = "http://127.0.0.1:1/hunter2"


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def alert(data):
    """No command may ever print the secret part of a URL."""
    runner = CliRunner(env={"TOCSIN_DATA": str(data), "TOCSIN_ORG": "acme"})

    def run(*words, expect=0, input=None):
        result = runner.invoke(tocsin.cli.tocsin, ["alert", *words], input, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        assert "hunter2" not in result.output
        return result

    return run


def test_targets_are_added_listed_and_removed(alert, data):
    assert alert("add", "hook", URL).stdout.startswith("whsec_")
    assert alert("add", "pager", "-", input="\ufeffpagerduty://hunter2@hunter2\r\n").stdout == ""
    alert("add", "--org", "globex", "hook", URL)
    assert [row.split()[:3] for row in alert("list").stdout.splitlines()] == [
        ["ORG", "NAME", "KIND"],
        ["acme", "hook", "webhook"],
        ["acme", "pager", "pagerduty"],
        ["globex", "hook", "webhook"],
    ]
    alert("remove", "hook")
    assert "has no target 'hook'" in alert("remove", "hook", expect=1).stderr
    listed = json.loads(alert("list", "--org", "acme", "--json").stdout)
    assert [each["name"] for each in listed] == ["pager"]
    alert("add", "pager", "pagerduty://hunter2@hunter2")  # the same URL, or it would be refused
    assert data.stat().st_mode & 0o077 == 0


def test_adding_again_changes_nothing_and_replacing_keeps_the_secret(alert):
    with HttpReceiver() as receiver:
        secret = alert("add", "hook", f"{receiver.url}/old").stdout
        assert alert("add", "hook", f"{receiver.url}/old").stdout == secret
        assert "--replace" in alert("add", "hook", f"{receiver.url}/new", expect=1).stderr
        alert("test", "hook")
        assert alert("add", "--replace", "hook", f"{receiver.url}/new").stdout == secret
        alert("test", "hook")
    assert [each.path for each in receiver.requests] == ["/old", "/new"]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ((URL, "hook"), "name first"),
        (("hook", "127.0.0.1/hunter2"), "begin with a scheme"),
        (("hook", "http:///hunter2"), "HOST"),
        (("hook", "http://127.0.0.1:99999/hunter2"), "PORT"),
        (("hook", "http://user:hunter2/x@127.0.0.1"), "HOST"),
        (("hook", f"{URL} x"), "%20"),
        (("hook", f"{URL}\nx"), "one line"),
        (("hook", URL, "hunter2"), "in quotes"),
        (("hook", "nosuch://hunter2"), "scheme is unknown"),
        (("hook", "slack://hunter2"), "part is missing"),
        (("hook", "mailto://127.0.0.1?from=a@example.org&to=a@example.org,hunter2"), "recipient"),
        ((" hook", URL), "no space at either end"),
        (("hook", URL, "--secret", "hunter2"), "whsec_"),
        (("hook", "json://127.0.0.1", "--secret", "A" * 32), "only for http"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(alert, data, words, advice):
    assert advice in alert("add", *words, expect=2).stderr
    assert not data.exists()


def test_a_chat_services_own_address_gets_a_warning(alert):
    added = alert("add", "chat", "https://hooks.slack.com/services/T000/B000/hunter2")
    assert "slack://" in added.stderr


def test_a_test_message_arrives_or_the_command_fails(alert):
    with HttpReceiver() as receiver, Mailbox() as mailbox:
        secret = alert("add", "hook", f"{receiver.url}/hunter2").stdout.strip()
        alert("add", "mail", mailbox.url)
        alert("test", "hook")
        alert("test", "mail")
        [request] = receiver.requests
        verified = standardwebhooks.Webhook(secret).verify(request.body, request.headers)
        assert verified["type"] == "tocsin.alert.test"
        assert [each["subject"] for each in mailbox.mails] == ["[acme] Test alert from Tocsin"]
        receiver.status = 500
        assert "not delivered: it answered 500" in alert("test", "hook", expect=1).stderr


def test_a_test_incident_is_resolved(alert):
    with HttpReceiver() as receiver:
        alert("add", "pager", f"opsimate://hunter2@{receiver.address}")
        alert("test", "pager")
    opened, resolved = (each.json for each in receiver.requests)
    assert (opened["status"], resolved["status"]) == ("firing", "resolved")
    assert opened["id"] == resolved["id"]


def test_an_organization_that_no_token_has_is_pointed_out(alert, data):
    issue_token(data, "orders", "acme")
    assert "no token" not in alert("add", "hook", URL).stderr
    assert "no token here is for 'acne'" in alert("add", "--org", "acne", "hook", URL).stderr


def test_a_proxy_never_sees_a_webhook_meant_for_this_machine(alert, monkeypatch):
    with HttpReceiver() as receiver, HttpReceiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        alert("add", "hook", receiver.url)
        alert("test", "hook")
    assert (len(receiver.requests), proxy.requests) == (1, [])


async def test_the_commands_work_through_a_servers_url(tmp_path):
    async with running_server(tmp_path) as server:
        token = server.account(allow=["admin"]).token
        runner = CliRunner(env={"TOCSIN_TOKEN": token, "TOCSIN_ORG": "acme"})

        async def run(command, *words):
            words = ["alert", command, "--url", f"http://127.0.0.1:{server.port}", *words]
            return (await trio.to_thread.run_sync(runner.invoke, tocsin.cli.tocsin, words)).stdout

        with HttpReceiver() as receiver:
            assert (await run("add", "a/b ?", receiver.url)).startswith("whsec_")
            assert await run("test", "a/b ?") == "Delivered.\n"
        assert "a/b ?" in await run("list")
        await run("remove", "a/b ?")
        assert await run("list", "--json") == "[]\n"


def test_tags_and_the_report_stay_until_they_are_named_again(alert):
    def after(*options):
        alert("add", "hook", URL, *options)
        [listed] = json.loads(alert("list", "--json").stdout)
        return listed["tags"], listed["report"]

    assert after("--tag", "prod", "--tag", "db", "--report") == (["db", "prod"], "0 8 * * 1")
    assert after() == (["db", "prod"], "0 8 * * 1")
    assert after("--no-tags", "--report-at", "@daily") == ([], "@daily")
    assert after("--no-report") == ([], None)
    assert "five fields" in alert("add", "hook", URL, "--report-at", "soon", expect=2).stderr
    assert "tag" in alert("add", "hook", URL, "--tag", "a b", expect=1).stderr
    for url in ("pagerduty://hunter2@hunter2", "alertmanager://127.0.0.1:1/hunter2"):
        assert "would page" in alert("add", "other", url, "--report", expect=2).stderr
    assert "url_invalid" in alert("add", "other", "alertmanager:///hunter2", expect=2).stderr
