"""A body that no operation will read takes no memory, however long its request lasts."""

import tracemalloc
from contextlib import contextmanager

import pytest
from h2.settings import SettingCodes

from tests.http.front.http2 import Http2
from tests.http.front.wire import KEY, Wire, fields_of, request, until
from tests.support.accounts import any_scope
from tests.support.in_process import running_server

PIECE = bytes(16_000)
PIECES = 250
LENGTH = len(PIECE) * PIECES


@contextmanager
def little_memory_kept():
    tracemalloc.start()
    try:
        yield
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < LENGTH // 4


@pytest.mark.parametrize(
    ("path", "status"), [(f"/{KEY}", 400), ("/v1/batch/events", 401), ("/no/such/route", 404)]
)
async def test_a_stranger_sends_on_and_does_not_read_the_refusal(tmp_path, path, status):
    async with running_server(tmp_path) as server:
        with Http2(server.port) as client:
            await client.begin()
            client.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 0})
            fields = [("content-length", str(LENGTH + 1))]
            stream = client.open("POST", path, fields=fields, end=False)
            with little_memory_kept():
                for _ in range(PIECES):
                    await until(
                        lambda: client.take_in().h2.local_flow_control_window(stream) >= len(PIECE)
                    )
                    client.h2.send_data(stream, PIECE)
                    await client.flush()
            assert client.statuses[stream] == status
            assert stream not in client.finished


async def test_a_parked_poll_comes_with_a_body(tmp_path):
    async with running_server(tmp_path) as server:
        account = server.account()
        created = await account.request("POST", "/v1/subscriptions", {"scope": any_scope()})
        path = f"/v1/subscriptions/{created.json()['id']}/events?wait=60"
        head = request("GET", path, fields=[*fields_of(account), f"Content-Length: {LENGTH}"])
        with Wire(server.port) as wire, little_memory_kept():
            await wire.send(head, *[PIECE] * PIECES)
            assert server.lane.api.actors.runtime.statistics().parked == 1
