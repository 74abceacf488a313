"""What a token with less than every permission does not get to see."""

import re
from urllib.parse import quote

from tests.support.calls import User, body, refusal
from tocsin.http.api.routes import ROUTES


async def test_output_needs_the_permission_watch(server, acme):
    key = body(await acme.request("PUT", "/v1/watches/job", {"every": 60}), 201)["key"]
    await server.http.post(f"/ping/{key}/3", content=b"the password is swordfish")
    assert "swordfish" in (await acme.request("GET", "/v1/watches/job/history")).text
    inspector = server.account(allow=["inspect"])
    [run] = body(await inspector.request("GET", "/v1/watches/job/history"))["runs"]
    assert (run["exit_code"], run["output"]) == (3, None)
    for path in ("/v1/watches", "/v1/watches/job", "/v1/alerts", "/v1/inspection"):
        assert "swordfish" not in str(body(await inspector.request("GET", path)))


async def test_watches_and_alerts_belong_to_the_source_tocsin(server):
    limited = User(server.account(sources=["shop"]))
    allowed = User(server.account(sources=["shop", "tocsin"]))
    about_watches = re.compile(r"/v1/(alerts|watches|batch/(watches|pause|resume))").match
    routes = [each for each in ROUTES if about_watches(each.path)]
    assert len(routes) >= 11
    for route in routes:
        call = route.method, route.path.replace("<name>", "job")
        assert refusal(await limited.request(*call)) == (403, "source_forbidden"), call
        assert (await allowed.request(*call)).status_code != 403, call


async def test_an_organization_in_a_path_may_be_any_text(server):
    operator = server.account(allow=["admin"])
    for name in ("a/b", "/a//", "a b%2F🚨"):
        path = f"/v1/admin/organizations/{quote(name, safe='')}"
        body(await operator.request("PUT", path, {}))
        assert name in body(await operator.request("GET", path)).values()
