"""The key API, over a socket and on a mock clock."""

import uuid

import pytest
import trio
import trio.testing

from tests.support.calls import skip
from tests.support.in_process import running_server
from tocsin.actors.limits import Limits

KEY = "/7b0e5c1a-93d4-4f6e-a2b8-0c5d9e1f3a47"
NOT_RANDOM = KEY.replace("-4f6e", "-1f6e")
MEGABYTE = 1_048_576


@pytest.fixture(params=[True, False], ids=["express", "quart"])
async def http(request, tmp_path):
    async def never_cached(reply):
        assert reply.headers["cache-control"] == "no-store"

    async with running_server(tmp_path, express=request.param) as server:
        server.http.event_hooks["response"].append(never_cached)
        yield server.http


def times(reset, refresh):
    return {"reset": f"2030-01-01T{reset}Z", "refresh": f"2030-01-01T{refresh}Z"}


async def begin_post(http, path, *fields):
    stream = await trio.open_tcp_stream("127.0.0.1", http.base_url.port)
    lines = [f"POST {path} HTTP/1.1", "Host: x", *fields, "", ""]
    await stream.send_all("\r\n".join(lines).encode())
    return stream


async def status_of(stream):
    return int((await stream.receive_some()).split()[1])


async def test_a_key_is_started_expires_is_refreshed_retires_and_is_deleted(http, mock_clock):
    async def check():
        return await http.get(f"{KEY}?expire=60&retire=90")

    assert "missing" in (await check()).text
    await skip(mock_clock, 0.75)
    started = await http.post(KEY)
    assert (started.status_code, started.content) == (200, b"")
    await skip(mock_clock, 59.5)  # whole seconds would make this 60
    assert (await check()).json() == times("00:00:00", "00:00:00")
    await skip(mock_clock, 0.5)
    expired = await check()
    assert expired.status_code == 404 and "expired" in expired.text
    await http.post(KEY)
    await skip(mock_clock, 30)
    retirable = await check()
    assert (retirable.status_code, retirable.json()) == (409, times("00:00:00", "00:01:00"))
    await http.post(f"{KEY}?reset=now")
    normal = await check()
    assert (normal.status_code, normal.json()) == (200, times("00:01:30", "00:01:30"))
    assert [(await http.delete(KEY)).status_code for _ in range(2)] == [200, 200]
    assert (await check()).status_code == 404


async def test_the_body_follows_the_state_whatever_the_code_and_head_mirrors_it(http):
    await http.post(KEY)
    for url, media_type in {
        f"{NOT_RANDOM}?missing-status": "text/plain",
        f"{KEY}?expire=0&retire=0&expire-status": "text/plain",
        f"{KEY}?retire=0&retire-status": "application/json",
        f"{KEY}?normal-status": "application/json",
    }.items():
        for status in (200, 204, 404, 409):
            reply, head = await http.get(f"{url}={status}"), await http.head(f"{url}={status}")
            assert (reply.status_code, head.status_code, head.content) == (status, status, b"")
            length = None if status == 204 else str(len(reply.content))
            assert reply.headers.get("content-length") == length
            assert head.headers.get("content-length") == length
            assert status == 204 or reply.headers["content-type"].startswith(media_type)


async def test_a_future_reset_is_now_and_the_year_1_is_printed_in_full(http, mock_clock):
    for text in ["1893456000000", "9" * 400, "9999-12-31T23:59:60-23:59"]:
        await http.post(f"{KEY}?reset=-62135596800")
        assert (await http.get(KEY)).json()["reset"] == "0001-01-01T00:00:00Z"
        await http.post(f"{KEY}?reset={text}")
        assert (await http.get(KEY)).json() == times("00:00:00", "00:00:00")


async def test_a_get_writes_nothing_and_checks_parameters_that_it_does_not_use(http, mock_clock):
    await http.post(KEY)
    await skip(mock_clock, 5)
    for _ in range(2):
        assert (await http.get(f"{KEY}?reset=now")).json() == times("00:00:00", "00:00:00")
    for query in ["expire-status=500", "missing-status=", "reset=soon"]:
        reply = await http.get(f"{KEY}?{query}")
        assert reply.status_code == 400
        assert reply.headers["content-type"].startswith("text/plain")


async def test_the_errors_of_a_post_come_in_order_and_change_nothing(http):
    too_long = f"Content-Length: {MEGABYTE + 1}"
    for path, fields, status, hint in [
        (NOT_RANDOM.upper(), [], 400, b"lower case"),
        (NOT_RANDOM, [], 403, b"version 4"),
        (KEY, [], 411, b"curl -d ''"),
        (KEY, [too_long], 400, b"1048576"),  # with none of the body sent
        (KEY, ["Content-Length: 0"], 400, b"reset must"),
    ]:
        fields = [*fields, "Connection: close"]
        async with await begin_post(http, f"{path}?reset=soon", *fields) as stream:
            reply = b""
            while hint not in reply and (piece := await stream.receive_some()):
                reply += piece
        assert int(reply.split()[1]) == status and hint in reply

    async def chunks():
        yield b"x"

    assert (await http.post(KEY, content=chunks())).status_code == 411
    assert (await http.get(KEY)).status_code == 404


async def test_a_beat_counts_once_its_whole_body_has_arrived(http):
    fields = f"Content-Length: {MEGABYTE}", "Content-Type: application/json", "Expect: 100-continue"
    async with await begin_post(http, KEY, *fields) as stream:
        assert await status_of(stream) == 100
        await stream.send_all(b"\xff" * (MEGABYTE - 1))
        await trio.testing.wait_all_tasks_blocked()
        assert (await http.get(KEY)).status_code == 404
        await stream.send_all(b"\xff")
        assert await status_of(stream) == 200
    assert (await http.get(KEY)).status_code == 200


async def test_other_versions_slashes_and_methods(http):
    assert (await http.get(NOT_RANDOM)).status_code == 404
    assert (await http.delete(NOT_RANDOM)).status_code == 200
    assert (await http.delete("/nonsense")).status_code == 400
    assert (await http.post(f"{KEY}/")).status_code == 200
    assert (await http.get(KEY)).status_code == (await http.get(f"{KEY}/")).status_code == 200
    assert not (await http.get(f"{KEY}//")).is_redirect
    for method in ("PUT", "PATCH", "OPTIONS"):
        reply = await http.request(method, KEY)
        assert (reply.status_code, reply.headers["allow"]) == (405, "DELETE, GET, HEAD, POST")
        assert reply.headers["content-type"].startswith("text/plain")


async def test_at_the_limit_only_new_keys_are_refused_until_old_ones_go(tmp_path, mock_clock):
    async with running_server(tmp_path, limits=Limits(max_keys=1)) as server:
        http, other = server.http, f"/{uuid.uuid4()}"
        await http.post(KEY)
        refused = await http.post(other)
        assert refused.status_code == 503 and "--max-keys" in refused.text
        assert (await http.post(KEY)).status_code == 200
        await skip(mock_clock, 35 * 86_400 - 1)
        assert (await http.get(KEY)).status_code == 200
        await skip(mock_clock, 1)
        assert (await http.get(f"{KEY}?expire=1&expire-status=200")).status_code == 404
        await skip(mock_clock, 3_600)
        assert (await http.post(other)).status_code == 200
