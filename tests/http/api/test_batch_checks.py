"""Many keys checked in one request."""

import uuid

from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import running_server


def check(user, keys, query="", **timeouts):
    return user.request("POST", f"/v1/batch/checks{query}", {"keys": keys, **timeouts})


async def test_each_key_gets_what_its_own_check_would(server, acme, mock_clock):
    keys = [str(uuid.uuid4()) for _ in range(3)]
    for beaten in (keys[:2], keys[1:]):
        await skip(mock_clock, 10)
        await acme.request("POST", "/v1/batch/beats", {"keys": beaten})
    keys.append(str(uuid.uuid1()))
    results = body(await check(acme, keys, expire=10.0, retire=9.5))["results"]
    assert [each.pop("state") for each in results] == ["expired", "retirable", "normal", "missing"]
    assert results[1:] == [*[(await server.http.get(f"/{it}")).json() for it in keys[1:3]], {}]
    for timeouts, state in [
        ({}, "normal"),
        ({"expire": 0}, "expired"),
        ({"retire": 0}, "retirable"),
    ]:
        assert body(await check(acme, keys[2:3], **timeouts))["results"][0]["state"] == state


async def test_a_bad_key_fails_alone_and_a_bad_timeout_fails_all(server, acme):
    key = str(uuid.uuid4())
    for bad in (key.upper(), "", f"{key},{key}", key.replace("-", "0"), "é" * 18, 7):
        first, second = body(await check(acme, [bad, key]))["results"]
        assert (first["state"], "error" in first, second) == ("invalid", True, {"state": "missing"})
    assert body(await check(acme, ["typo"]))["results"][0]["state"] == "invalid"
    assert refusal(await check(acme, [key], expire=-1)) == (400, "value_invalid")
    assert refusal(await check(acme, [key], expires=1)) == (422, "field_invalid")
    assert refusal(await check(acme, [key], "?expire=1")) == (400, "parameter_invalid")
    assert refusal(await check(acme, [key] * 1001)) == (413, "batch_too_large")
    assert refusal(await server.http.post("/v1/batch/checks")) == (401, "token_missing")


async def test_silence_during_an_outage_can_be_told_from_a_death(tmp_path, mock_clock):
    key = str(uuid.uuid4())
    async with running_server(tmp_path) as server:
        await server.http.post(f"/{key}", content=b"")
    mock_clock.jump(30)
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        early = body(await check(acme, [key], expire=2))
        for _ in range(8):
            await skip(mock_clock, 0.25)
        late = body(await check(acme, [key], expire=2))
    assert early["listening_since"] == late["listening_since"] == "2030-01-01T00:00:30.000Z"
    results = early["results"] + late["results"]
    assert [(it["state"], it.get("doubtful")) for it in results] == [
        ("expired", True),
        ("expired", None),
    ]


async def test_a_timeout_may_be_written_with_units(server, acme, mock_clock):
    key = str(uuid.uuid4())
    await server.http.post(f"/{key}", content=b"")
    await skip(mock_clock, 10)
    [result] = body(await check(acme, [key], expire="1 min", retire="PT9S"))["results"]
    assert result["state"] == "retirable"
    for bad in "soon", "1M", "30000d":
        assert refusal(await check(acme, [key], expire=bad)) == (400, "value_invalid")
