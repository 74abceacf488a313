import pytest

from tests.http.api.watches.conftest import serve, team  # noqa: F401

PING_KEY = "Zq3-an_example-KEY-001"


class Project:
    """An organization as a client of Healthchecks sees it."""

    def __init__(self, server, version=3, **token):
        self.http, self.base = server.http, f"/api/v{version}"
        self.token = server.account(**token).token

    async def call(self, method, path, status=200, **body):
        url, headers = f"{self.base}/{path}", {"X-Api-Key": self.token}
        reply = await self.http.request(method, url, json=body or None, headers=headers)
        assert reply.status_code == status, reply.text
        return reply.json() if "json" in reply.headers["content-type"] else reply.text

    async def create(self, **check):
        return await self.call("POST", "checks/", 201, **check)

    async def get(self, check, part=""):
        return await self.call("GET", f"checks/{check['uuid']}{part}")

    async def status(self, check):
        return (await self.get(check))["status"]

    async def names(self, query=""):
        return [it["name"] for it in (await self.call("GET", f"checks/{query}"))["checks"]]

    async def ping(self, check, ending="", method="POST", **details):
        reply = await self.http.request(method, check["ping_url"] + ending, **details)
        assert (reply.status_code, reply.text) == (200, "OK")


@pytest.fixture
async def project(team):  # noqa: F811
    await team.expect(200, "PUT", "/v1/ping-key", {"key": PING_KEY})
    return Project(team.server)
