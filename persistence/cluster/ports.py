"""The two things that the protocol works on: the broker's stream, and this member's own copy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from tocsin.persistence.cluster.entries import Time
from tocsin.persistence.cluster.lineage import Lineage

if TYPE_CHECKING:
    from tocsin.persistence.cluster.term import Term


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
        """The answer may be out of date. Creates the stream if it is missing."""

    async def fetch(self, first: int, last: int) -> list[bytes | None]: ...

    async def trim(self, before: int) -> None: ...

    async def add_replicas(self) -> None:
        """Give the stream the replicas that it lacks, if the brokers now allow them."""

    def say(self, message: bytes) -> None:
        """Broadcast to the other members. It may be lost."""


class Replica(Protocol):
    """The state in memory and on this member's disk. The async calls may raise OSError."""

    @property
    def lineage(self) -> Lineage | None:
        """None until this copy belongs to a cluster."""

    @property
    def led(self) -> bool:
        """Whether this member was the leader when it stored its last commit."""

    @property
    def blank(self) -> bool: ...

    @property
    def restored(self) -> bool: ...

    @property
    def disk_works(self) -> bool:
        """False from a failed write until `open`, and while one hangs."""

    async def open(self) -> None:
        """Get the disk ready for writes, unless it is."""

    async def keep(self, commits: Sequence[bytes], lineage: Lineage, *, led: bool) -> None:
        """Write commits that the stream has; then apply them, or confirm the one submitted."""

    async def install(self, snapshot: bytes, lineage: Lineage) -> None: ...

    async def set_aside(self) -> str:
        """Copy the data before `install` replaces it, and say where to."""

    def capture(self) -> Iterator[bytes]:
        """A snapshot of what has been kept: taken now, and encoded piece by piece."""

    def time(self) -> Time | None: ...

    def hear_time(self, time: Time, *, fresh: bool) -> None:
        """A leader's time. `fresh`: it was sent just now. If not, it is as late as this copy."""

    def lead(self, term: "Term") -> None: ...

    def confirm(self) -> None: ...

    def note_delay(self) -> None:
        """Appends have been held up until now."""

    def stand_by(self, *, in_doubt: bool) -> None:
        """Undo what is not kept. `in_doubt`: the commit that was submitted may be in the stream."""
