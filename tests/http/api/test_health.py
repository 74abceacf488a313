"""Liveness and readiness."""

from tests.support.calls import refusal


async def test_both_need_no_token_and_only_readiness_ends_with_a_stop(server):
    ready = ["/health/ready", "/health/ready?for=keys"]
    for path in ["/health/live", *ready]:
        assert (await server.http.get(path)).status_code == 204
    assert refusal(await server.http.get("/health/ready?for=key")) == (400, "parameter_invalid")
    server.lane.api.stopping = True
    assert (await server.http.get("/health/live")).status_code == 204
    for path in ready:
        assert refusal(await server.http.get(path)) == (503, "stopping")
