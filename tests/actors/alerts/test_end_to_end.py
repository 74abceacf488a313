"""A real server, with real receivers."""

import time
import uuid

import pytest
import standardwebhooks
from click.testing import CliRunner

import tocsin.cli
from tests.crash.test_own_trouble import HangingServer, beat
from tests.support.processes import Broker, Server, wait_until
from tests.support.receivers import HttpReceiver, Mailbox


@pytest.fixture
def hook():
    with HttpReceiver() as receiver:
        yield receiver


@pytest.fixture
def mailbox():
    with Mailbox() as mailbox:
        yield mailbox


def alert(server, command, *words):
    words = ["alert", command, "--data", str(server.data), "--org", "acme", *words]
    result = CliRunner().invoke(tocsin.cli.tocsin, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.strip()


def targets(account):
    return {each["name"]: each for each in account.expect(200, "GET", "/v1/alerts")["targets"]}


def test_an_alert_and_its_recovery_arrive_across_a_sigkill(tmp_path, hook, mailbox):
    server = Server(tmp_path)
    secret = alert(server, "add", "hook", f"{hook.url}/hunter2")
    alert(server, "add", "mail", f"{mailbox.url}&name=hunter2")
    account, stranger = server.account(), server.account(org="globex")
    publisher = server.account(allow=["publish"])
    hook.status, mailbox.refusing = 503, True
    with server:
        rules = {"every": "1d", "alerts": ["hook", "mail", "typo"]}
        key = account.expect(201, "PUT", "/v1/watches/backup", rules)["key"]
        server.http.post(f"/ping/{key}/3", content=f"+ curl /ping/{key}\ndisk full")
        wait_until(lambda: {each["health"] for each in targets(account).values()} == {"failing"})
        shown = account.expect(200, "GET", "/v1/alerts")
        assert [(each["name"], each["kind"], each["backlog"]) for each in shown["targets"]] == [
            ("hook", "webhook", 1),
            ("mail", "mailto", 1),
        ]
        assert shown["targets"][0]["last_error"] == "it answered 503"
        assert shown["unknown_targets"] == [{"name": "typo", "watches": 1}]
        assert stranger.expect(200, "GET", "/v1/alerts") == {"targets": [], "unknown_targets": []}
        publisher.expect(403, "GET", "/v1/alerts")

        server.kill()
        hook.status, mailbox.refusing = 200, False
        server.start()
        mailbox.taken(1)
        server.http.post(f"/ping/{key}")
        mails, webhooks = mailbox.taken(2), hook.taken(2)
        wait_until(lambda: not any(each["backlog"] for each in targets(account).values()))
        assert server.stop() == 0

    verify = standardwebhooks.Webhook(secret).verify
    types = [verify(each.body, each.headers)["type"] for each in webhooks]
    assert types == ["tocsin.alert.trouble", "tocsin.alert.recovery"]
    refused = hook.requests[0]
    assert refused.headers["webhook-id"] == webhooks[0].headers["webhook-id"]
    assert refused.body == webhooks[0].body
    subjects = [each["subject"] for each in mails]
    assert subjects == ["[acme] backup has failed", "[acme] backup has recovered"]
    assert "| disk full" in mails[0].get_content()
    assert key not in mails[0].get_content() + refused.body.decode()
    log = server.log()
    assert "alert target 'mail' of 'acme' is failing" in log
    for hidden in ("hunter2", secret, hook.address, "example.org", "Traceback"):
        assert hidden not in log + str(shown)


def test_alerts_go_on_with_the_broker_down_and_the_heartbeat_stops(tmp_path, hook, mailbox):
    with Broker(tmp_path) as broker, HttpReceiver() as monitor:
        pinging = ["--heartbeat-url", f"{monitor.url}/beat", "--heartbeat-every", "0.1"]
        server = Server(tmp_path, "--nats", broker.url, *pinging)
        account = server.account()
        with server:
            assert {(each.method, each.path) for each in monitor.taken(2)} == {("POST", "/beat")}
            broker.kill()
            wait_until(lambda: server.status("/health/ready") == 503)
            alert(server, "add", "hook", hook.url)
            alert(server, "add", "mail", mailbox.url)
            wait_until(lambda: len(targets(account)) == 2)
            key = account.expect(201, "PUT", "/v1/watches/worker", {"expire": 0.1})["key"]
            hook.taken(1)
            pings = len(monitor.requests)
            mailbox.taken(1)
            account.expect(200, "PUT", "/v1/watches/worker", {"expire": "1h"})
            server.http.post(f"/{key}", content=b"")
            states = [each.json["data"]["alerts"][0]["state"] for each in hook.taken(2)]
            assert states == ["expired", "recovered"]
            subjects = [each["subject"] for each in mailbox.taken(2)]
            assert subjects == ["[acme] worker has gone silent", "[acme] worker has recovered"]
            assert len(monitor.requests) == pings

            alert(server, "remove", "hook")
            wait_until(lambda: list(targets(account)) == ["mail"])


@pytest.mark.soak
def test_a_hung_disk_stops_the_heartbeat_and_is_told_to_the_targets(tmp_path, hook, mailbox):
    flag = tmp_path / "hang"
    with HttpReceiver() as monitor:
        pinging = ["--heartbeat-url", monitor.url, "--heartbeat-every", "0.1"]
        with HangingServer(tmp_path, *pinging) as server:
            alert(server, "add", "hook", hook.url)
            alert(server, "add", "mail", mailbox.url)
            monitor.taken(1)
            flag.touch()
            assert beat(server, uuid.uuid4()) == 503
            time.sleep(1)
            pings = len(monitor.requests)
            time.sleep(20)
            assert hook.requests == []
            [told] = mailbox.taken(1)
            assert told["subject"] == "[acme] Tocsin is in trouble: it cannot record anything"
            assert len(monitor.requests) == pings
            flag.unlink()
            types = [each.json["type"] for each in hook.taken(2)]
            assert types == ["tocsin.alert.server_trouble", "tocsin.alert.server_recovery"]
            monitor.taken(pings + 1)
