"""The lane is one task for all connections, so it keeps each one's trouble from the others."""

from contextlib import ExitStack

import pytest

from tests.http.front.wire import BEAT, KEY, Wire, call, request, until
from tests.support.in_process import running_server
from tocsin.http.exchange import BATCH_BYTES
from tocsin.http.front import connection


@pytest.mark.parametrize("earlier", [None, b"", BEAT], ids=["at once", "later", "pipelined"])
@pytest.mark.parametrize("step", ["parse", "operate"])
async def test_a_fault_ends_only_its_connection(tmp_path, monkeypatch, caplog, earlier, step):
    sound = getattr(connection.Connection, step)

    def faulty(self, data, *more):
        assert not data.startswith(b"GET")
        return sound(self, data, *more)

    monkeypatch.setattr(connection.Connection, step, faulty)
    async with running_server(tmp_path) as server:
        with Wire(server.port) as wire:
            if earlier is not None:
                await until(lambda: server.lane.statistics().connections)
            await wire.send((earlier or b"") + request("GET", f"/{KEY}"))
            assert len(await wire.rest()) == bool(earlier)
        assert (await server.http.post(f"/{KEY}", content=b"")).status_code == 200
    assert caplog.messages == ["a connection failed"]
    caplog.clear()


@pytest.mark.parametrize("neighbour", [("other", "acme"), ("slow", "globex")], ids="@".join)
async def test_unfinished_uploads_take_only_their_senders_share(tmp_path, express, neighbour):
    body = f'{{"keys":["{KEY}"]}}'.encode().ljust(BATCH_BYTES)
    async with running_server(tmp_path, express=express) as server:
        slow, other = (
            call(server.account(*sender), "POST", "/v1/batch/beats", body)
            for sender in (("slow", "acme"), neighbour)
        )
        with ExitStack() as stack:
            mine, *wires = [stack.enter_context(Wire(server.port)) for _ in range(201)]
            for wire in wires:
                wire.offer(slow[:1_000])
            held = 64 + 128 * express
            await until(lambda: sum(len(wire.ready()) for wire in wires) == len(wires) - held)
            errors = {reply.json()["error"] for wire in wires for reply in wire.ready()}
            assert [error.partition(" of ")[0] for error in errors] == [
                "uploads_unfinished: 64 MiB"
            ]
            assert (await mine.ask(other)).status == 200
        await until(lambda: server.lane.statistics().connections == 0)
        with Wire(server.port) as wire:
            reply = await wire.ask(slow)
            assert (reply.status, reply.by_lane) == (200, express)
