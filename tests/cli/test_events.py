import json
import signal
import subprocess

import pytest

from tests.client.fixtures import MAX_BACKLOG
from tests.support.processes import TOCSIN, wait_until
from tocsin.client import change, resource


def listeners(client, scope):
    channels = client.inspect().channels
    return [each for channel in channels if channel.scope == scope for each in channel.listeners]


def test_a_named_tail_resumes_where_it_stopped(cli, client, scope):
    channel = (scope.source, scope.resource)
    client.subscribe(scope, "mine")
    ids = [
        cli("publish", *channel, "paid", "--affected", f"order_{n}").stdout.strip()
        for n in range(4)
    ]
    first = cli("tail", *channel, "--name", "mine", "--count", "2").stdout.splitlines()
    rest = cli("tail", *channel, "--name", "mine", "--count", "2", "--json").stdout.splitlines()
    assert [line.split()[2:4] for line in first] == [["paid", "order_0"], ["paid", "order_1"]]
    events = [json.loads(line) for line in rest]
    assert [event["id"] for event in events] == ids[2:]
    assert events[0]["data"]["resource"] == resource("order", 2)
    assert int(events[0]["data"]["revision"]) < int(events[1]["data"]["revision"])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "its reader leaves"])
def test_a_tail_leaves_no_subscription_behind(server, client, scope, ending):
    command = [*TOCSIN, "tail", scope.source, scope.resource]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=server.environment(), text=True, **pipes) as tail:
        assert tail.stderr.readline().startswith("Listening to")
        client.publish(scope, "paid", resource("order", 1), 7)
        assert "paid  order_1  revision 7" in tail.stdout.readline()
        wait_until(lambda: listeners(client, scope)[0].receiving)
        if isinstance(ending, str):
            tail.stdout.close()
            client.publish(scope, "paid", resource("order", 1), 8)
        else:
            tail.send_signal(ending)
        assert tail.stderr.read().strip() == ""
    assert listeners(client, scope) == []


def test_publishing_again_under_a_key_makes_no_second_event(cli, scope):
    command = ["publish", scope.source, scope.resource, "paid", "--idempotency-key", scope.resource]
    assert "needs --revision" in cli(*command, expect=2).stderr
    first = cli(*command, "--revision", "1").stdout.strip()
    assert json.loads(cli(*command, "--revision", "1", "--json").stdout) == {"id": first}
    assert "HTTP 409" in cli(*command, "--revision", "2", expect=1).stderr


def test_inspect_shows_a_backlog(cli, client, scope):
    subscription = client.subscribe(scope, "idle")
    cli("publish", scope.source, scope.resource, "paid")
    heading, *rows = cli("inspect").stdout.splitlines()
    [row] = [row for row in rows if scope.resource.partition("_")[2].lstrip("0") in row]
    assert f"tests #{subscription.id[-6:]}" in row
    assert row[heading.index("HEALTH") :].split() == ["reconciling", "no", "1", "0", "0"]
    channels = json.loads(cli("inspect", "--json").stdout)["channels"]
    assert scope.resource in [channel["scope"]["resource"] for channel in channels]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["publish", "shop", "Order 1", "paid"], 2, "as in order_42"),
        (["publish", "Shop", "orders", "paid"], 1, "source"),
        (["publish", "shop", "orders", "paid", "--owner", "other"], 1, "HTTP 403"),
        (["tail", "shop"], 2, "a source and a resource"),
        (["inspect", "--token", " "], 2, "set TOCSIN_TOKEN"),
        (["inspect", "--token", "tocsin-data/admin.token"], 2, "a file's name"),
        (["inspect", "--token", "wrong"], 1, "HTTP 401"),
        (["inspect", "--url", "localhost:1"], 2, "must look like http://"),
    ],
)
def test_a_mistake_is_named(cli, arguments, code, message):
    assert message in cli(*arguments, expect=code).stderr


def test_a_mistake_in_the_url_is_named(cli, server, dead_url, proxy):
    proxy.answer("GET", 308, headers={"Location": "https://127.0.0.1:1/"})
    for url, message in {
        dead_url: "is the server running",
        server.url.replace("http:", "https:"): "write http://",
        f"{server.url}/v1": "without a path",
        proxy.url: "may need https://",
    }.items():
        assert message in cli("inspect", "--url", url, expect=1).stderr


def test_a_tail_follows_several_channels(cli, client, scope):
    other = client.scope("bank", scope.resource)
    for each in (scope, other):
        client.subscribe(each, "both")
        client.publish(each, "paid", resource("order", 1), 7)
    words = "shop", scope.resource, "bank", scope.resource
    lines = cli("tail", *words, "--name", "both", "--count", 2).stdout.splitlines()
    assert sorted(line.split()[2] for line in lines) == ["bank", "shop"]
    assert "as in order_42" in cli("tail", *words[:3], "Bad", expect=2).stderr


def test_listeners_shows_who_is_behind_and_why_one_must_reset(cli, client, scope):
    lost = client.subscribe(scope, "lost")
    client.publish_many(change(scope, "paid", scope.resource, n) for n in range(MAX_BACKLOG))
    behind = client.subscribe(scope, "behind")
    client.publish(scope, "paid", scope.resource, 1)
    rows = {
        row.split()[1][1:]: row for row in cli("listeners", "--limit", 1000).stdout.splitlines()
    }
    assert "reset_required (backlog)" in rows[lost.id[-6:]]
    assert f"1 of {MAX_BACKLOG}" in rows[behind.id[-6:]]
    assert cli("listeners", "--partners").stdout.startswith("PARTNER")
