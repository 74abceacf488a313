"""A client has 30 seconds to send a request and 30 to read a reply; waiting costs it nothing."""

import pytest
from trio.testing import wait_all_tasks_blocked

from tests.http.front.wire import (
    BEAT,
    CHECK,
    KEY,
    LIVE,
    Wire,
    call,
    pass_seconds,
    poll,
    request,
    until,
)
from tests.support.accounts import any_scope, change
from tests.support.in_process import running_server
from tocsin.http.api.routes import ROUTES

WITH_BODY = request("POST", f"/{KEY}", b"x" * 100)


def connections(server):
    return server.lane.statistics().connections


@pytest.mark.parametrize("earlier", [b"", CHECK, LIVE], ids=["first", "after a key", "after Quart"])
@pytest.mark.parametrize("start", [1, len(WITH_BODY) - 100], ids=["head", "body"])
async def test_a_slow_sender_is_cut_off(tmp_path, mock_clock, express, earlier, start):
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            if earlier:
                await wire.ask(earlier)
                await pass_seconds(mock_clock, 50)
            await wire.send(WITH_BODY[:start])
            for at in range(start, start + 28):
                await pass_seconds(mock_clock, 1)
                await wire.send(WITH_BODY[at : at + 1])
            assert not wire.ready() and not wire.ended
            await pass_seconds(mock_clock, 4)
            assert [reply.status for reply in await wire.rest()] in ([], [408])
            await pass_seconds(mock_clock, 3)
            assert connections(server) == 0
        assert (await server.http.get(f"/{KEY}")).status_code == 404


async def test_a_slow_head_leaves_less_time_for_the_body(tmp_path, mock_clock, express):
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            await wire.send(WITH_BODY[:10])
            await pass_seconds(mock_clock, 25)
            await wire.send(WITH_BODY[10:-1])
            await pass_seconds(mock_clock, 7)
            assert [reply.status for reply in await wire.rest()] == [408]


async def test_a_silent_connection_is_closed(tmp_path, mock_clock, express):
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            await pass_seconds(mock_clock, 28)
            assert connections(server) == 1
            await pass_seconds(mock_clock, 6)
            assert await wire.rest() == [] and connections(server) == 0


@pytest.mark.parametrize("sent", [BEAT, LIVE], ids=["key", "Quart"])
async def test_an_idle_connection_is_kept_for_two_minutes(tmp_path, mock_clock, express, sent):
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            for _ in range(2):
                await wire.ask(sent)
                await pass_seconds(mock_clock, 118)
            assert not wire.read().ended
            await pass_seconds(mock_clock, 6)
            assert await wire.rest() == [] and connections(server) == 0


async def test_a_parked_poll_outlasts_the_deadlines(tmp_path, mock_clock, express):
    async with running_server(tmp_path, express=express) as server:
        account, scope = server.account(), any_scope()
        created = await account.request("POST", "/v1/subscriptions", {"scope": scope})
        with Wire(server.port) as wire:
            await wire.send(poll(account, created.json()))
            await pass_seconds(mock_clock, 59)
            await account.request("POST", "/v1/events", change(scope))
            assert len((await wire.reply()).json()["deliveries"]) == 1


async def test_a_client_that_never_reads_is_cut_off(tmp_path, mock_clock, express):
    async with running_server(tmp_path, express=express) as server:
        account = server.account()
        # Each reply is twenty times the size of its request, so few fill the kernel's buffers.
        refused = call(account, "POST", "/v1/batch/beats", {"keys": [""] * 1_000})
        [route] = [each for each in ROUTES if each.path == "/v1/batch/beats"]
        before = sum(route.answered.values())
        with Wire(server.port, receive_buffer=4_096) as wire:
            rest = refused * 400
            while len(rest) > len(rest := wire.offer(rest)):
                await wait_all_tasks_blocked(0.01)
            await until(lambda: sum(route.answered.values()) > before)
            await pass_seconds(mock_clock, 28)
            assert connections(server) == 1
            await pass_seconds(mock_clock, 6)
            assert connections(server) == 0
        assert sum(route.answered.values()) - before < 400, "replies piled up in the server"
