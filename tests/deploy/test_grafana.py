"""The Grafana dashboard's queries, evaluated by Prometheus over a real server's metrics."""

import json

import pytest

from tests.deploy.test_files import output
from tests.support.processes import ROOT, Server

pytestmark = pytest.mark.deploy

# How many series each panel has for the tag `prod`, or for a single figure its value.
EXPECTED = {
    "In trouble": 1,
    "Watches": 4,
    "Paused": 1,
    "Never seen": 1,
    "Watches in trouble": 1,
    "Watches by state": 4,
    "Longest since a success": 1,
    "Longest runs": 1,
    "Lowest uptime": 4,
}


def scraped(folder):
    with Server(folder) as server:
        account = server.account()
        for name, tags, endings in (
            ("well", ["db", "prod"], ["/start", ""]),
            ("failed", ["prod", "www"], ["/fail"]),
            ("paused", ["prod"], []),
            ("new", ["prod"], []),
            ("other", ["preprod"], ["/fail"]),
        ):
            watch = account.expect(201, "PUT", f"/v1/watches/{name}", {"every": "1d", "tags": tags})
            for ending in endings:
                server.http.get(f"/ping/{watch['key']}{ending}")
        account.expect(200, "POST", "/v1/watches/paused/pause")
        return account.request("GET", "/metrics/watches").text


def test_each_panel_finds_what_it_is_for(tmp_path):
    metrics = scraped(tmp_path)
    assert output("promtool", "check", "metrics", input=metrics) == ""
    samples = [line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#")]
    queries = []
    for panel in json.loads((ROOT / "deploy/grafana-watches.json").read_text())["panels"]:
        query = panel["targets"][0]["expr"]
        for variable, value in (("$tag", "prod"), ("$name", ".*"), ("$__range", "1h")):
            query = query.replace(variable, value)
        queries.append(
            {
                "expr": query if panel["type"] == "stat" else f"count({query})",
                "eval_time": "1m",
                "exp_samples": [{"labels": "{}", "value": EXPECTED[panel["title"]]}],
            }
        )
    series = [{"series": series, "values": f"{value} {value}"} for series, value in samples]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": queries}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    assert "SUCCESS" in output("promtool", "test", "rules", tmp_path / "test.yml")
