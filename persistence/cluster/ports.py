"""The two things that the protocol works on: the broker's stream, and this member's own copy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from tocsin.persistence.cluster.entries import Time
from tocsin.persistence.cluster.history import History


class Fenced(Exception):
    """The stream does not end where the append expected it to, so the append does not count."""


@dataclass(frozen=True)
class Bounds:
    first: int
    last: int
    has_holes: bool = False


class Link(Protocol):
    """Any call may raise LinkError, and may have had its effect all the same, even later."""

    largest_message: int

    async def run(
        self, on_stored: Callable[[int, bytes], None], on_said: Callable[[bytes], None]
    ) -> None:
        """Stay connected, and pass on new messages as they come. Some may be left out."""

    async def append(self, message: bytes, after: int | None) -> None:
        """Store the message right behind this sequence, or raise Fenced. None is anywhere."""

    async def bounds(self) -> Bounds:
        """They may be out of date. A stream that is missing is created."""

    async def fetch(self, first: int, last: int) -> list[bytes | None]: ...

    async def trim(self, before: int) -> None: ...

    async def add_replicas(self) -> None:
        """If the stream has too few, and the broker has come to allow more."""

    def say(self, message: bytes) -> None:
        """To the other members, if they happen to hear it."""


class Leadership(Protocol):
    @property
    def within_lease(self) -> bool: ...

    @property
    def held_up(self) -> bool:
        """Whether appends are so late that signals have to wait."""

    def submit(self, commit: bytes) -> None:
        """One at a time. `keep` follows, or `confirm` for an empty one, or else `stand_by`."""


class Replica(Protocol):
    """The state in memory and on this member's disk. The async calls may raise OSError."""

    @property
    def history(self) -> History | None:
        """None if the data, if there is any, is no cluster's."""

    @property
    def led(self) -> bool:
        """Whether it was the leader that made its last commit."""

    @property
    def blank(self) -> bool: ...

    @property
    def restored(self) -> bool: ...

    @property
    def disk_works(self) -> bool:
        """False from a failed write until `open`, and while one hangs."""

    async def open(self) -> None:
        """Get the disk ready for writes, unless it is."""

    async def keep(self, commits: Sequence[bytes], history: History, *, led: bool) -> None:
        """Write commits that the stream has; then apply them, or confirm the one submitted."""

    async def install(self, snapshot: bytes, history: History) -> None: ...

    async def set_aside(self) -> str:
        """Copy the data before `install` replaces it, and say where to."""

    def capture(self) -> Iterator[bytes]:
        """A snapshot of what has been kept: taken now, and encoded piece by piece."""

    def time(self) -> Time | None: ...

    def hear_time(self, time: Time, *, fresh: bool) -> None:
        """From an entry that has just been stored, or else from one at the copy's own position."""

    def lead(self, leadership: Leadership) -> None: ...

    def confirm(self) -> None: ...

    def note_delay(self) -> None:
        """Appends have been held up until now."""

    def stand_by(self, *, in_doubt: bool) -> None:
        """Undo what is not kept. `in_doubt`: the commit that was submitted may be in the stream."""
