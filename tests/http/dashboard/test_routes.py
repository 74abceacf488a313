import re

import pytest

from tests.support.in_process import running_server
from tocsin.http.dashboard.files import FOLDER


@pytest.fixture
async def server(tmp_path):
    async with running_server(tmp_path) as server:
        yield server


@pytest.mark.parametrize("path", ["/", "/ui"])
async def test_a_browser_is_led_to_the_page_by_a_relative_address(server, path):
    reply = await server.http.get(path, headers={"accept": "text/html,*/*"})
    assert (reply.status_code, reply.headers["location"]) == (302, "ui/")


async def test_a_job_whose_key_is_empty_gets_an_error(server):
    for method in ("GET", "POST", "DELETE"):
        assert (await server.http.request(method, "/")).is_client_error


async def test_every_file_is_served_under_the_policy_and_only_once(server):
    for path in FOLDER.iterdir():
        reply = await server.http.get(f"/ui/{path.name}")
        assert reply.content == path.read_bytes()
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        held = {"if-none-match": f"W/{reply.headers['etag']}"}
        assert (await server.http.get(f"/ui/{path.name}", headers=held)).status_code == 304


@pytest.mark.parametrize("name", ["files.py", "..%2Ffiles.py", "%2E%2E", "main.js%00"])
async def test_nothing_else_is_served(server, name):
    assert (await server.http.get(f"/ui/{name}")).status_code == 404


def test_no_file_names_another_host():
    text = "".join(path.read_text() for path in FOLDER.iterdir())
    assert set(re.findall(r"https?://[^\"' ]+", text)) == {"http://www.w3.org/2000/svg"}


async def test_a_token_tells_its_holder_what_it_allows(server):
    token = server.account("ops", "Åland", allow=["watch", "inspect"], sources=["shop"]).token
    reply = await server.http.get("/v1/whoami", headers={"authorization": f"Bearer {token}"})
    assert reply.json() == {
        "subject": "ops",
        "organizations": [{"name": "Åland", "permissions": ["inspect", "watch"]}],
        "sources": ["shop"],
        "expires_at": None,
    }
    wrong = await server.http.get("/v1/whoami", headers={"authorization": f"Bearer {token}x"})
    assert wrong.status_code == 401
