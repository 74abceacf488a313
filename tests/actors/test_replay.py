"""After any history, the log gives the live state of every kind, and the same lookups."""

import random
import tempfile
from contextlib import suppress
from pathlib import Path

import trio
import trio.testing
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Struct, structs
from sortedcontainers import SortedList

from tests.actors.moves import LIMITS, NAMES, Moves
from tests.support.in_process import NEW_YEAR, FillingDisk, running_actors
from tocsin.actors.assembly import Actors
from tocsin.actors.limits import Limits
from tocsin.actors.notifications.key_records import KeyIndex, KeyRecords
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.notifications.subscription_state import Subscription, without_polls
from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import SHARDS, Kind
from tocsin.actors.runtime.recovery import Records, recover
from tocsin.actors.runtime.system import Runtime
from tocsin.persistence.frames import Frame

COMMON = ["signal", "put_watch", "subscribe", "publish", "poll", "poll_many", "acknowledge"]
STEPS = [*NAMES, *COMMON, *COMMON, "wait", "wait", "wait", "snapshot", "set_the_clock", "restart"]
# What kinds hold beside their lookups: counts since the start, and what has been wired to them.
NOT_LOOKUPS = {"losses", "losses_in", "_delivery", "followers"}


def portrait(value):
    """Plain values that are equal if the originals mean the same, however they are laid out."""
    match value:
        case str() | bytes() | int() | float() | None:
            return value
        case Subscription():
            return structs.asdict(without_polls(value))
        case SharedQueue():
            return value.first, value.between(value.first, value.end)
        case KeyRecords():
            numbers = range(value.first, value.end)
            return {number: (value.record(number), value.time_of(number)) for number in numbers}
        case KeyIndex():
            slots = filter(None, value.buckets)
            return sorted(each[at : at + 8] for each in slots for at in range(0, len(each), 8))
        case Kind():
            return value.name
        case Runtime() | Clock():
            return None
        case Struct():
            return type(value).__name__, portrait(structs.asdict(value))
        case dict():
            return {key: portrait(each) for key, each in value.items()}
        case set() | frozenset():
            return value
        case list() | tuple() | SortedList():
            return [portrait(each) for each in value]
        case Limits():
            return value, value.by_organization
    return None if callable(value) else portrait(vars(value))


def portraits(actors):
    return {
        (kind.name, name): portrait(value)
        for kind in actors.kinds
        for name, value in vars(kind).items()
        if name not in NOT_LOOKUPS and not callable(value)
    }


class History:
    """Takes steps on one directory, and keeps every frame, also those that snapshots drop."""

    def __init__(self, folder, compare_on_the_way):
        self._folder, self._disk = folder, FillingDisk(folder)
        self._clock_error, self._payloads = 0, {}
        self._compare_on_the_way = compare_on_the_way
        self.events = set()

    async def take(self, steps):
        """Each is a name, a seed, and whether the disk refuses its commit."""
        steps = iter(steps)
        while await self._run_until_a_restart(steps):
            pass

    async def _run_until_a_restart(self, steps):
        clock = Clock(self._wall, trio.current_time)
        async with running_actors(self._folder, disk=self._disk, clock=clock, **LIMITS) as actors:
            self._actors, store = actors, actors.runtime.store
            self._keep_frames(store)
            for name, seed, refused in steps:
                chance = random.Random(seed)
                if name == "restart":
                    if self._compare_on_the_way:
                        await self._compare()
                    self._clock_error = chance.choice([0, 0, 7_200])
                    return True
                self._disk.full = refused
                with suppress(Refusal, OSError):
                    await self._step(name, chance)
                self._disk.full = False
                if actors.runtime.writable_since is None:
                    if self._compare_on_the_way:
                        await self._compare()
                    await self._wait(1)
            await self._compare()
        return False

    def _wall(self):
        return NEW_YEAR + self._clock_error + trio.current_time()

    async def _step(self, name, chance):
        runtime = self._actors.runtime
        if name == "wait":
            await self._wait(chance.choice([1, 1, 2, 10, 130, 4_000]))
        elif name == "wait_an_hour":
            await self._wait(3_600)
        elif name == "snapshot":
            async with trio.open_nursery() as nursery:  # so that shards differ in what they lack
                for move in chance.sample(COMMON, 3):
                    nursery.start_soon(self._send, move, chance)
                with suppress(OSError):
                    await runtime.snapshot()
        elif name == "set_the_clock":
            self._clock_error = 0 if self._clock_error else chance.choice([-600, 600])
            await self._wait(1)
        else:
            await self._send(name, chance)

    async def _send(self, move, chance):
        with suppress(Refusal):
            messages = getattr(Moves(self._actors, chance), move)()
            assert Failed not in map(type, await self._actors.runtime.ask_all(messages))

    async def _wait(self, seconds):
        trio.lowlevel.current_clock().jump(seconds)
        await trio.testing.wait_all_tasks_blocked()

    def _keep_frames(self, store):
        self._payloads |= {frame.number: frame.payload for frame in store.reread()}
        append = store.append

        def keeping(payload):
            self._payloads[store.next_frame] = payload  # a failed one's number is used again
            return append(payload)

        store.append = keeping

    async def _compare(self):
        await trio.testing.wait_all_tasks_blocked()
        live, store = portraits(self._actors), self._actors.runtime.store
        assert self._actors.runtime.statistics().actor_restarts == 0

        def from_the_log_alone(kinds):
            states = {shard: {kind: {} for kind in kinds} for shard in range(SHARDS)}
            records = Records(kinds)
            for number in range(store.next_frame):
                frame = Frame(number, self._payloads[number], 0)
                records.apply(frame, states)
                self.events.update(type(event) for _, event in records.decode(frame))
            return states

        def from_snapshots(kinds):
            return recover(kinds, store, store.reread(), range(SHARDS))

        for replay in from_the_log_alone, from_snapshots:
            replayed = portraits(self._loaded(replay))
            assert replayed.keys() == live.keys()
            for name in live:
                assert replayed[name] == live[name], f"{name} differs {replay.__name__}"

    def _loaded(self, replay):
        runtime = self._actors.runtime
        actors = Actors(Runtime(runtime.store, runtime.clock), Limits(**LIMITS))
        for shard, tables in replay(actors.kinds).items():
            for kind, table in tables.items():
                for id, state in table.items():
                    kind.tables[shard][id] = state
                    kind.index(id, None, state)
        return actors

    def events_never_stored(self):
        """But for a member's own, which no turn makes: tests/simulation/members replays those."""
        kinds = [kind for kind in self._actors.kinds if kind is not self._actors.memberships]
        return {event for kind in kinds for event in kind.events} - self.events


def live_through(steps, compare_on_the_way=True):
    with tempfile.TemporaryDirectory() as folder:
        history = History(Path(folder), compare_on_the_way)
        trio.run(history.take, steps, clock=trio.testing.MockClock())
        return history


seldom = st.sampled_from([False] * 11 + [True])
steps = st.tuples(st.sampled_from(STEPS), st.integers(0, 2**16), seldom)


@settings(max_examples=8 if settings().derandomize else settings().max_examples // 10)
@given(st.lists(steps, min_size=30, max_size=80))
def test_replay_gives_the_live_state(steps):
    live_through(steps)


def test_so_it_does_after_a_history_with_every_event_of_every_kind():
    """A new kind or event fails here until `Moves` can bring it about."""
    chance = random.Random(0)
    steps = [(chance.choice(STEPS), chance.random(), chance.random() < 0.02) for _ in range(900)]
    # Chance seldom leaves a subscription alone for long enough that its poll is stored.
    quiet = ["subscribe", "subscribe", "change_subscription", "wait_an_hour", "poll", "poll"]
    steps += [(name, chance.random(), False) for name in quiet * 8]
    # Each move many times in a row, so that the outcome does not hang on the seed.
    steps += [(name, chance.random(), False) for name in NAMES for _ in range(6)]
    steps += [(name, chance.random(), False) for name in ["subscribe", "change_subscription"] * 30]
    steps += [("wait_an_hour", 0, False)]
    assert live_through(steps, compare_on_the_way=False).events_never_stored() == set()
