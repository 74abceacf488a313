import re
import uuid

import trio
from prometheus_client.parser import text_string_to_metric_families

from tests.support.accounts import any_scope
from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import running_server
from tests.support.processes import ROOT, Broker, Server, tocsin, wait_until
from tests.support.provider import running_provider
from tests.support.receivers import HttpReceiver
from tocsin.actors.limits import Limits
from tocsin.server.metric_families import Histogram, RunningTotal


def samples(reply):
    """Each value by its name, or by its name and its labels' values in the order of their names."""
    assert reply.status_code == 200, reply.text
    return {
        (it.name, *(it.labels[name] for name in sorted(it.labels)))
        if it.labels
        else it.name: it.value
        for family in text_string_to_metric_families(reply.text)
        for it in family.samples
    }


def scrape(account):
    return account.request("GET", "/metrics", headers={"X-EventCanon-Organization": None})


async def test_it_takes_the_permission_and_no_organization(tmp_path):
    async with running_server(tmp_path) as server:
        assert refusal(await server.http.get("/metrics")) == (401, "token_missing")
        assert refusal(await scrape(server.account(allow=["inspect"]))) == (
            403,
            "permission_missing",
        )
        reply = await scrape(server.account(allow=["metrics"]))
        assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")


async def test_it_follows_what_happens_and_names_nobody(tmp_path, mock_clock, nursery):
    async with running_server(tmp_path, limits=Limits(max_backlog=2)) as server:
        reader, key = server.account(allow=["metrics"]), str(uuid.uuid4())
        other = User(server.account("private-subject", "private-org"))
        before = samples(await scrape(reader))
        await server.http.post(f"/{key}", content=b"")
        await server.http.get("/private-path")
        await other.subscription(any_scope("private-org", "private-source"), events=3)
        parked = await other.park(nursery, await other.subscription(), wait=60)
        rules = {"expire": 5, "tags": ["private-tag"], "alerts": ["private-target"]}
        body(await other.request("PUT", "/v1/watches/private-name", rules), 201)
        await skip(mock_clock, 6)
        reply = await scrape(reader)
        parked.scope.cancel()

    grown = {name: value - before.get(name, 0) for name, value in samples(reply).items()}
    expected = {
        ("tocsin_requests_total", "POST", "/<key>", "200"): 1,
        ("tocsin_requests_total", "GET", "/<key>", "400"): 1,
        ("tocsin_requests_total", "POST", "/v1/events", "201"): 3,
        ("tocsin_actors", "key"): 1,
        ("tocsin_actors", "subscription"): 2,
        ("tocsin_watches", "expired"): 1,
        ("tocsin_watches", "new"): 0,
        ("tocsin_losses_total", "backlog"): 1,
        "tocsin_resets_required_total": 1,
        "tocsin_parked_polls": 1,
        "tocsin_alert_unknown_targets": 1,
    }
    assert {name: grown[name] for name in expected} == expected
    assert grown["tocsin_sync_seconds_count"] >= 7 and grown["tocsin_sync_seconds_sum"] > 0
    assert "private" not in reply.text and key not in reply.text


async def test_with_every_part_in_use_the_docs_and_the_rules_name_what_there_is(tmp_path):
    def use(issuer):
        oidc = "--oidc-issuer", issuer, "--oidc-audience", "tocsin"
        with (
            HttpReceiver() as receiver,
            Broker(tmp_path) as broker,
            Server(tmp_path, "--nats", broker.url, *oidc) as server,
        ):
            receiver.status, acme = 500, server.account()
            where = "--data", server.data, "--org", "acme"
            added = tocsin("alert", "add", *where, "private-target", receiver.url)
            assert added.returncode == 0, added.stderr
            acme.publish(any_scope())
            wait_until(lambda: samples(scrape(acme))["tocsin_alert_targets", "ready"])
            acme.expect(201, "PUT", "/v1/watches/backup", {"expire": 0.1})
            wait_until(lambda: samples(scrape(acme))["tocsin_alert_targets", "failing"])
            broker.kill()
            wait_until(lambda: not samples(scrape(acme))["tocsin_pump_ready"])
            return scrape(acme)

    async with running_provider() as provider:
        reply = await trio.to_thread.run_sync(use, provider.issuer)
    values = samples(reply)
    assert values["tocsin_alert_failures_total"] >= 1
    assert (values["tocsin_pump_events_total"], values["tocsin_pump_outages_total"]) == (1, 1)
    assert "private" not in reply.text and "127.0.0.1" not in reply.text

    def named(path):
        """A cluster's are checked where there is one."""
        return set(re.findall(r"\btocsin_(?!cluster_)[a-z_]+", (ROOT / path).read_text()))

    exposed = set(re.findall(r"# TYPE (tocsin_\w+)", reply.text))
    assert named("docs/operations.md") == exposed
    assert named("deploy/tocsin.rules.yml") - exposed == {"tocsin_sync_seconds_bucket"}


def test_a_bucket_holds_everything_up_to_its_bound():
    histogram = Histogram([1, 2])
    for value in (0.5, 1, 1.5, 9):
        histogram.observe(value)
    assert [each.value for each in histogram.family("a", "b").samples] == [2, 3, 4, 4, 12]


def test_a_total_stands_when_one_of_its_counters_goes_or_starts_again():
    total = RunningTotal()
    readings = [{"a": 3, "b": 2}, {"a": 4}, {"a": 1}, {"a": 1, "b": 1}]
    assert [total.of(each) for each in readings] == [5, 6, 7, 8]
