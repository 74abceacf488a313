"""The asyncio loop inside Trio."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
import trio

from tocsin.persistence.jetstream.guest import Guest


@asynccontextmanager
async def running_guest():
    guest = Guest()
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(guest.run)
            yield guest
            nursery.cancel_scope.cancel()
    finally:
        guest.close()


async def test_timers_threads_and_errors_come_through():
    async with running_guest() as guest:
        guest.start(asyncio.sleep(3600))
        assert await guest.call(asyncio.sleep(0.01, "timer")) == "timer"
        assert await guest.call(asyncio.to_thread(str, "thread")) == "thread"
        with pytest.raises(ValueError):
            await guest.call(asyncio.to_thread(int, "no number"))


async def test_names_are_looked_up():
    async def look_up():
        return await asyncio.get_running_loop().getaddrinfo("localhost", 1, family=socket.AF_INET)

    async with running_guest() as guest:
        assert (await guest.call(look_up()))[0][-1] == ("127.0.0.1", 1)


async def test_cancelling_the_caller_cancels_the_call():
    cancelled = trio.Event()

    async def wait():
        try:
            await asyncio.sleep(3600)
        finally:
            cancelled.set()

    async with running_guest() as guest:
        with trio.move_on_after(0.01):
            await guest.call(wait())
        await cancelled.wait()


async def test_closing_drops_a_connection_whose_peer_reads_nothing():
    ours, theirs = socket.socketpair()
    with theirs:
        async with running_guest() as guest:
            _, writer = await guest.call(asyncio.open_connection(sock=ours))
            writer.write(bytes(2**23))
        assert ours.fileno() == -1
