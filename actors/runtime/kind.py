"""What a kind of actor is: a name, a state and the two functions `decide` and `evolve`."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar, Generic, Protocol, final

import msgspec
import trio
from msgspec import Struct
from typing_extensions import TypeVar

# An id is bytes, and its last byte picks the shard. Part of the storage format.
SHARDS = 4

State = TypeVar("State")
Message = TypeVar("Message", default=Any)


class Value(Struct, frozen=True, array_like=True, gc=False):
    """A message or a state. Never changed in place: undoing is putting the old one back."""


class Change(Value, frozen=True):
    """An effect that `evolve` applies, and that a restart may forget."""

    is_stored: ClassVar[bool] = False  # `isinstance` is slow for a Struct
    # False promises that it changes no index and brings no deadline nearer, so a turn skips both.
    moves_lookups: ClassVar[bool] = True


class Event(Change, frozen=True):
    """A change that is stored. Its tag, and the order of its fields, are the storage format."""

    is_stored: ClassVar[bool] = True


@final
class Overwrite(Change, frozen=True):
    """Not an actor's own: puts a whole state in place, to load it, undo a change or mend it."""

    state: Any


@final
class Tell(Value, frozen=True):
    """An effect: another actor handles a message in this turn, so both commit or neither."""

    kind: "Kind[Any]"
    id: bytes
    message: Any


@final
class Wake(Value, frozen=True):
    """An effect: try the messages again that are parked on this topic or at this actor."""

    topic: bytes


@final
class AfterCommit(Value, frozen=True):
    """An effect: call this once the turn is durable. Never in a replay, nor if it is undone."""

    action: Callable[[], object]


@final
class Park(Value, frozen=True):
    """In place of a reply: handle `message` again when woken, or at `until`.

    The caller gets `otherwise` if it leaves or the server stops first.
    """

    message: Any
    until: int
    topic: bytes
    otherwise: Any
    also: Sequence[bytes] = ()  # more topics and actors to wait at; those of its first Park stay


@final
class Tick(Value, frozen=True):
    """The message that an actor gets when its `deadline` has come."""


@final
class Shift(Value, frozen=True):
    """The server's time is being corrected: add `by` to every stamp that is later than `after`.

    An actor gets it if its `latest` is. The turn's `now` is the corrected time already.
    """

    after: int
    by: int

    def moved(self, stamp: int) -> int:
        return stamp + self.by if stamp > self.after else stamp


@final
class Sweep(Value, frozen=True):
    """The message that an actor gets if it may have been unused since before this time."""

    before: int


class Caller(Protocol):
    """Where a reply goes. It gets exactly one, which may be a Refusal, and must not block."""

    gone: bool

    def answer(self, reply: Any) -> None: ...


Effect = Change | Tell | Wake | AfterCommit
Decision = tuple[Sequence[Effect], Any]
NOTHING: Decision = ((), None)


class Kind(Generic[State, Message]):
    """All actors of one kind. An actor with no state is None, and takes no memory.

    `Message` is the union of all that they can be sent. Times are the server's own, in
    milliseconds: see `Clock`. `decide` may read other actors, and changes nothing.
    """

    name: ClassVar[str]
    events: ClassVar[tuple[type[Event], ...]]
    queries: ClassVar[tuple[type, ...]] = ()  # the messages that promise their senders no change
    # The query, if any, that reads its own actor alone: it need not wait for others' changes.
    own_query: ClassVar[type | None] = None
    state_type: ClassVar[Any]

    def __init__(self) -> None:
        self.tables: list[dict[bytes, State]] = [{} for _ in range(SHARDS)]
        # Most turns are of kinds without these, which need not pay for calling them.
        self.has_deadline = type(self).deadline is not Kind.deadline
        self.has_lookups = self.has_deadline or type(self).index is not Kind.index
        self.has_followers = type(self).replicated is not Kind.replicated

    def decide(self, id: bytes, state: State | None, message: Message, now: int) -> Decision:
        """The effects of a message, in order, and the reply; or raise a Refusal."""
        raise NotImplementedError

    def evolve(self, state: State | None, change: Any) -> State | None:
        """The state after a change. Replay calls it too, so it reads nothing else."""
        raise NotImplementedError

    def deadline(self, state: State) -> int | None:
        """When the actor wants a Tick."""
        return None

    def latest(self, state: State) -> int:
        """The newest of its stamps that a Shift must move; 0 if the kind takes no Shift."""
        return 0

    def index(self, id: bytes, old: State | None, new: State | None) -> None:
        """Keep this kind's own lookups in step with a state, and do nothing else.

        It is also called to load a state and to undo a change.
        """

    def replicated(self, id: bytes, old: State | None, new: State | None) -> None:
        """On a standby, which takes no turns and so has no AfterCommit: a change is durable."""

    def durable(self, state: State) -> State:
        """The state as a restart should find it."""
        return state

    def dump(self, table: Mapping[bytes, State]) -> Iterator[Any]:
        """A table as CBOR values, each small enough to make in about a millisecond."""
        actors = iter(table.items())
        while part := [(id, self.durable(state)) for id, state in islice(actors, 64)]:
            yield to_plain(part)

    def load(self, table: dict[bytes, State], part: Any) -> None:
        """Add one of the parts that `dump` made."""
        state_type: Any = self.state_type
        table.update(from_plain(part, list[tuple[bytes, state_type]]))

    def get(self, id: bytes) -> State | None:
        """An actor's state, which may not be durable yet: see `Runtime.read`."""
        return self.tables[id[-1] % SHARDS].get(id)

    async def in_slices(self) -> AsyncIterator[list[tuple[bytes, State]]]:
        """The actors that there are now, a few at a time, with other tasks run in between."""
        for shard in range(SHARDS):
            ids = list(self.tables[shard])
            for start in range(0, len(ids), 512):
                await trio.lowlevel.checkpoint()
                table = self.tables[shard]
                yield [(id, table[id]) for id in ids[start : start + 512] if id in table]

    def count(self) -> int:
        return sum(map(len, self.tables))

    def size(self) -> int:
        """How many things it stores. When that has halved, a snapshot gives back their space."""
        return self.count()


AnyKind = Kind[Any, Any]
Addressed = tuple[AnyKind, bytes, Any]  # a message, after the kind and id of its actor


def apply(kind: Kind[State], table: dict[bytes, State], id: bytes, change: Change) -> State | None:
    """The one way in which a table changes: in a turn, an undo, a replay or a repair."""
    state = change.state if type(change) is Overwrite else kind.evolve(table.get(id), change)
    if state is None:
        table.pop(id, None)
    else:
        table[id] = state
    return state


def discard(groups: dict[Any, set[bytes]], group: Any, id: bytes) -> None:
    """Take an id out of an index, and with it a group that is left empty."""
    if ids := groups.get(group):
        ids.discard(id)
        if not ids:
            del groups[group]


def to_plain(value: Any) -> Any:
    """Structs as the lists that CBOR can hold."""
    return msgspec.to_builtins(value, builtin_types=(bytes,))


def from_plain(plain: Any, type: Any) -> Any:
    return msgspec.convert(plain, type, builtin_types=(bytes,))
