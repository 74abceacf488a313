"""The smallest kind of actor that can use all of the runtime."""

import random
from contextlib import asynccontextmanager

import trio

from tests.simulation.disk import SimulatedDisk
from tests.support.in_process import trio_clock
from tocsin.actors.runtime.kind import Event, Kind, Park, Tell, Tick, Value, Wake
from tocsin.actors.runtime.system import Runtime
from tocsin.persistence.store import Store

A, B, C = b"\x00", b"\x01", b"\x04"  # A and C share a shard


class Add(Event, frozen=True, tag="counter.added"):
    amount: int
    alarm: int | None = None  # when to add a hundred


class Then(Value, frozen=True):
    """Add one, and tell another counter something."""

    id: bytes
    message: object


class WaitFor(Value, frozen=True):
    total: int
    until: int


class Effects:
    def __init__(self, *effects):
        self.effects = effects


class Counters(Kind):
    name, events, state_type = "counter", (Add,), tuple[int, int | None]
    queries = (str, WaitFor)
    own_query = str

    def decide(self, id, state, message, now):
        total = state[0] if state else 0
        match message:
            case "read":
                return (), total
            case Add():
                return (message, Wake(id)), None
            case Effects():
                return message.effects, None
            case Tick():
                return (Add(100), Wake(id)), None
            case Then(other, told):
                return (Add(1), Tell(self, other, told)), None
            case WaitFor(wanted, until) if total < wanted and now < until:
                return (), Park(message, until, b"no topic", "gave up")
            case WaitFor():
                return (), total
        raise ValueError("decide fails")

    def evolve(self, state, change):
        if change.amount < 0:
            raise ValueError("evolve fails")
        return (state[0] if state else 0) + change.amount, change.alarm

    def deadline(self, state):
        return state[1]


class GatedDisk(SimulatedDisk):
    """While `gate` is an unset event, slow work waits for it."""

    def __init__(self):
        super().__init__(random.Random(0))
        self.start(slow=True)
        self.gate = None

    async def offload(self, work):
        if self.gate is not None:
            await self.gate.wait()
        return await super().offload(work)


class Running:
    def __init__(self, runtime, counters):
        self.runtime, self.counters = runtime, counters

    async def ask(self, id, message):
        return await self.runtime.ask(self.counters, id, message)

    def send(self, id, message):
        self.runtime.send(self.counters, id, message, caller := Caller())
        return caller.replies

    def break_shard(self, number):
        """A fault of the runtime itself, which no turn contains."""
        self.runtime.shards[number].woken.append(None)
        self.runtime.round_after(lambda: None)


class Caller:
    def __init__(self):
        self.gone, self.replies = False, []

    def answer(self, reply):
        self.replies.append(reply)


@asynccontextmanager
async def running(disk):
    runtime, counters = Runtime(Store(disk, 4_096, disk.stopwatch), trio_clock()), Counters()
    async with runtime.running([counters]):
        await trio.lowlevel.checkpoint()
        yield Running(runtime, counters)
