"""What a ping counts as, and what is kept of it."""

from ipaddress import ip_network

import pytest

from tocsin.actors.limits import Limits

KEYWORDS = {"start_keywords": ["BEGIN"], "success_keywords": ["ok", "done"]}
KEYWORDS["failure_keywords"] = ["FATAL", "token=1"]


@pytest.mark.parametrize(
    ("rules", "method", "ending", "body", "kind"),
    [
        (KEYWORDS, "POST", "", "BEGIN done FATAL: nothing was copied", "failure"),
        (KEYWORDS, "POST", "/3", "BEGIN done", "success"),
        (KEYWORDS, "POST", "/log", "BEGIN", "start"),
        (KEYWORDS, "POST", "", "ok http://a/?token=1", "failure"),
        (KEYWORDS, "POST", "/fail", "fatal", "ignored"),
        ({**KEYWORDS, "unmatched": "accept"}, "POST", "/start", "fatal", "start"),
        ({"failure_keywords": ["FATAL"]}, "POST", "", "copied", "success"),
        ({"failure_keywords": ["FATAL"]}, "POST", "/3", "disk full", "failure"),
        ({"start_keywords": ["BEGIN"], "unmatched": "ignore"}, "POST", "", "copied", "ignored"),
        ({"unmatched": "fail"}, "GET", "", None, "failure"),
        ({**KEYWORDS, "use_keywords": False}, "POST", "", "FATAL", "success"),
        ({"post_only": True, "unmatched": "fail"}, "GET", "", None, "ignored"),
        ({"post_only": True}, "HEAD", "/fail", None, "ignored"),
        ({"post_only": True}, "POST", "", None, "success"),
        ({}, "POST", "/log", "half way", "log"),
    ],
)
async def test_filters_say_what_a_ping_counts_as(team, rules, method, ending, body, kind):
    key = (await team.create(every=60, **rules))["key"]
    assert (await team.http.request(method, f"/ping/{key}{ending}", content=body)).is_success
    history = await team.history()
    assert [(it["number"], it["kind"]) for it in history["pings"]] == [(1, kind)]
    state = {"failure": "failed", "success": "idle", "start": "running"}.get(kind, "new")
    assert (await team.state(), len(history["changes"])) == (state, 1 + (state != "new"))


async def test_the_key_api_is_not_filtered(team):
    key = (await team.create(every=60, post_only=True, **KEYWORDS))["key"]
    await team.http.request("DELETE", f"/{key}", content=b"FATAL")
    [run] = (await team.history())["runs"]
    assert (run["outcome"], run["output"]) == ("success", "FATAL")


async def test_the_latest_failure_outlasts_successes_and_says_if_it_was_cut(team, mock_clock):
    key = (await team.create(every="1d", grace="10d"))["key"]
    await team.http.post(f"/ping/{key}/3?rid=a", content=b"x" * 10_001)
    failure = (await team.watch())["last_failure"]
    assert (failure["exit_code"], len(failure["output"]), failure["output_cut"]) == (
        3,
        10_000,
        True,
    )
    assert (await team.page())["watches"][0]["last_failure"] == {**failure, "output": None}
    await team.wait(86_400)
    for _ in range(105):
        await team.http.get(f"/ping/{key}")
    await team.wait(7 * 86_400 - 3_600)
    watch, history = await team.watch(), await team.history()
    assert watch["last_failure"] == history["runs"][-1] == failure
    assert (watch["pings"], watch["last_success"]) == (106, "2030-01-02T00:00:00.000Z")
    assert watch["uptime"] == {"7d": 167 / 168, "30d": 167 / 191, "90d": 167 / 191}
    assert [it["to"] for it in history["flips"]] == ["up", "down", "new"]
    await team.http.get(f"/ping/{key}/9")
    failure = (await team.watch())["last_failure"]
    assert (failure["exit_code"], failure["output"], failure["output_cut"]) == (9, None, False)


async def test_chatter_never_costs_a_failure_its_output(serve):
    async with serve(limits=Limits(max_output_bytes=25_000)) as team:
        quiet, loud = [(await team.create(name, every=60))["key"] for name in ("backup", "loud")]
        await team.http.post(f"/ping/{quiet}/fail", content=b"f" * 9_000)
        for ending in "", "/log", "/fail", "/fail", "/fail", "":
            await team.http.post(f"/ping/{loud}{ending}", content=b"x" * 9_000)
        assert (await team.watch())["last_failure"]["output"] == "f" * 9_000
        kept = [it["number"] for it in (await team.history("loud"))["pings"] if it["output"]]
        assert kept == [5]


@pytest.mark.parametrize(
    ("proxies", "chain", "address", "scheme"),
    [
        ([], "192.0.2.1", "127.0.0.1", "http"),
        (["10.0.0.0/8"], "192.0.2.1", "127.0.0.1", "http"),
        (["127.0.0.1"], "203.0.113.9, 192.0.2.1:4711", "192.0.2.1", "https"),
        (
            ["127.0.0.1", "10.0.0.0/8"],
            "10.9.9.9, [2001:DB8::1]:80,10.0.0.2",
            "2001:db8::1",
            "https",
        ),
        (["127.0.0.1"], "192.0.2.1, <script>", "127.0.0.1", "https"),
    ],
)
async def test_only_a_trusted_proxy_can_say_where_a_ping_came_from(
    serve, proxies, chain, address, scheme
):
    async with serve(trusted_proxies=tuple(map(ip_network, proxies))) as team:
        key = (await team.create(every=60))["key"]
        headers = {"x-forwarded-for": chain, "x-forwarded-proto": "https"}
        headers["user-agent"] = f"job/1\t{key} " + "x" * 300
        for path in f"/ping/{key}", f"/{key}":
            await team.http.post(path, headers=headers)
        first, second = (it["origin"] for it in (await team.history())["pings"])
        assert first == second == (await team.watch())["origin"]
        assert (first["address"], first["scheme"], first["method"]) == (address, scheme, "POST")
        assert (len(first["user_agent"]), key in first["user_agent"]) == (200, False)
        seen = await team.colleague(allow=["inspect"]).history()
        assert [it["origin"] for it in seen["pings"] + seen["runs"]] == [None] * 4
