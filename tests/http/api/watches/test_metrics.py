"""Each watch's metrics, and the Grafana dashboard that reads them."""

import json
import re

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import ROOT

ODD = 'a "b" \\n, c="ä"}'


async def scraped(team, query="", **token):
    """As Prometheus asks: with a token, and no organization."""
    headers = {"Authorization": f"Bearer {team.server.account(**token).token}"}
    reply = await team.http.get(f"/metrics/watches{query}", headers=headers)
    assert reply.status_code == 200
    return {it.name: it.samples for it in text_string_to_metric_families(reply.text)}


async def test_a_token_sees_its_organizations_watches(team, mock_clock):
    ran = await team.create(ODD, every="1h", tags=["prod", 'x"y'])
    failed = await team.create("failed", every="1h")
    await team.colleague(org="other").create("theirs", every="1h")
    await team.http.get(f"/ping/{ran['key']}/start")
    await team.wait(2.5)
    await team.http.get(f"/ping/{ran['key']}")
    await team.http.get(f"/ping/{failed['key']}/fail")

    found = await scraped(team, allow=["inspect"])
    one, other = {"name": ODD, "tags": 'prod x"y'}, {"name": "failed", "tags": ""}
    assert {name: [(it.labels, it.value) for it in each] for name, each in found.items()} == {
        "tocsin_watch_state": [(one | {"state": "idle"}, 1), (other | {"state": "failed"}, 1)],
        "tocsin_watch_up": [(one, 1), (other, 0)],
        "tocsin_watch_last_success_timestamp_seconds": [(one, 1_893_456_002.5)],
        "tocsin_watch_last_duration_seconds": [(one, 2.5)],
    }
    assert [it.labels for it in (await scraped(team, "?tag=prod"))["tocsin_watch_up"]] == [one]

    dashboard = json.loads((ROOT / "deploy/grafana-watches.json").read_text())
    queries = " ".join(it["expr"] for panel in dashboard["panels"] for it in panel["targets"])
    assert set(re.findall(r"tocsin_\w+", queries)) == set(found)


async def test_each_of_many_watches_is_there_once(team):
    for start in range(0, 2_100, 700):
        watches = [{"name": f"{n:04}", "every": 60} for n in range(start, start + 700)]
        await team.expect(200, "POST", "/v1/batch/watches", {"watches": watches})
    names = [it.labels["name"] for it in (await scraped(team))["tocsin_watch_up"]]
    assert names == [f"{n:04}" for n in range(2_100)]
