"""Clients that misbehave and leave take their tasks, sockets and memory with them."""

import gc
import random
from contextlib import ExitStack

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from tests.http.front.http2 import Http2
from tests.http.front.wire import BEAT, KEY, LIVE, Wire, call, pass_seconds, poll, request, until
from tests.overload import crowds
from tests.support.in_process import running_server
from tocsin.http.front import memory

AT_ONCE = 40


def garbage(wire, _poll, chance):
    wire.offer(chance.choice([b"", b"GET /", BEAT[:-2]]) + chance.randbytes(chance.randrange(600)))


def half_a_request(wire, _poll, chance):
    whole = request("POST", f"/{KEY}", b"x" * 100)
    wire.offer(whole[: chance.randrange(len(whole))])


def unread_replies(wire, _poll, chance):
    wire.offer(chance.choice([BEAT, LIVE]) * 3)


def a_parked_poll(wire, poll, _chance):
    wire.offer(poll)


def holdings(server):
    runtime = server.lane.api.actors.runtime.statistics()
    tasks = trio.lowlevel.current_statistics().tasks_living
    return tasks, server.lane.statistics().connections, runtime.parked, runtime.timers


async def at_rest(server):
    await wait_all_tasks_blocked()
    return holdings(server)


def objects():
    gc.collect()
    return len(gc.get_objects())


async def misbehave(server, mock_clock, behaviour, count):
    account, chance = server.account(), random.Random(0)
    ids = await crowds.subscribe(server.lane.api.actors, "acme", crowds.scope_of("acme"), AT_ONCE)
    polls = [poll(account, {"id": f"esub_{id.decode()}"}) for id in ids]
    before = await at_rest(server)

    async def a_wave(*, hanging_on):
        with ExitStack() as stack:
            wires = [stack.enter_context(Wire(server.port)) for _ in polls]
            for wire, each in zip(wires, polls, strict=True):
                behaviour(wire, each, chance)
            await wait_all_tasks_blocked()
            if behaviour is a_parked_poll:
                await until(lambda: holdings(server)[2] == AT_ONCE)
            for wire in wires:
                chance.choice([wire.shut, wire.reset, wire.__exit__, *[wire.read] * hanging_on])()
            if hanging_on:
                await pass_seconds(mock_clock, 220, step=10)
            await until(lambda: holdings(server) == before)

    await a_wave(hanging_on=True)
    warm = objects()
    for _ in range(count // AT_ONCE):
        await a_wave(hanging_on=False)
    await a_wave(hanging_on=True)
    assert objects() - warm < AT_ONCE


@pytest.mark.parametrize("behaviour", [garbage, half_a_request, unread_replies, a_parked_poll])
async def test_nothing_is_left(tmp_path, mock_clock, express, behaviour):
    async with running_server(tmp_path, express=express) as server:
        await misbehave(server, mock_clock, behaviour, AT_ONCE)


@pytest.mark.soak
async def test_nothing_is_left_of_10_000_aborted_polls(tmp_path, mock_clock, express):
    async with running_server(tmp_path, express=express) as server:
        await misbehave(server, mock_clock, a_parked_poll, 10_000)


async def test_garbage_on_http2_ends_only_its_connection(tmp_path, mock_clock):
    chance = random.Random(0)
    async with running_server(tmp_path) as server:
        before = await at_rest(server)
        for _ in range(60):
            with Http2(server.port) as client:
                await client.begin()
                client.open("POST", f"/{KEY}", end=False)
                size, kind, flags = chance.choice([0, 4, 5, 8]), *chance.sample(range(10), 2)
                stream = chance.choice([0, 1, 3]).to_bytes(4)
                frame = size.to_bytes(3) + bytes([kind, flags]) + stream + chance.randbytes(size)
                await client.send(client.h2.data_to_send() + frame)
        await until(lambda: holdings(server) == before)


async def test_large_replies_that_nobody_reads_are_bounded(tmp_path, mock_clock, monkeypatch):
    monkeypatch.setattr(memory, "ALLOWED_BYTES", 1)
    async with running_server(tmp_path) as server:
        accounts = [server.account(org=org) for org in ("acme", "other")]
        for account in accounts:
            scope = crowds.scope_of(account.org)
            await crowds.subscribe(server.lane.api.actors, account.org, scope, 1_000, "s" * 8_000)
        acme, other = (call(account, "GET", "/v1/inspection") for account in accounts)
        with Wire(server.port, receive_buffer=4_096) as deaf, Wire(server.port) as wire:
            await deaf.send(acme)
            refused = await wire.ask(acme)
            assert (refused.status, refused.json()["error"][:15]) == (429, "replies_unread:")
            assert (await wire.ask(other)).status == 200
            await pass_seconds(mock_clock, 31)
            assert (await wire.ask(acme)).status == 200
