"""Where this member stands in its cluster: all that the rest of the server needs to know of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import trio


@dataclass(frozen=True)
class MemberStatus:
    url: str  # as it advertises itself
    version: str
    leads: bool
    lag: int  # commits that it has yet to store
    can_lead: bool  # it is up to date, its disk works, and it is not stopping
    silent_seconds: float  # since it was last heard from; 0 for this member


class Standing:
    """The protocol writes it, and everybody else reads it."""

    def __init__(
        self, url: str, member_key: bytes, steady: Callable[[], float] = trio.current_time
    ) -> None:
        self.url = url
        self.member_key = member_key  # 32 bytes that only members know, to recognise each other
        self.term = 0  # changes with every takeover
        # Another member's URL. None if this one is the leader, or no leader has been heard lately.
        self.leader: str | None = None
        self.serves_until = -math.inf  # the end of the lease, on the steady clock
        self.caught_up = False  # it has reached the stream's end at least once since its start
        self.disk_works = True
        self.takeovers = 0  # by this member, since its start
        self.members: Callable[[], Sequence[MemberStatus]] = tuple  # this one too, ordered by URL
        self.steady, self._changed = steady, trio.Event()

    @property
    def leading(self) -> bool:
        """Whether this member may answer from its own state, at this instant."""
        return self.steady() < self.serves_until

    async def changed(self) -> None:
        """Wait for the next change of `leading`, `leader`, `term` or `caught_up`."""
        await self._changed.wait()

    def announce_change(self) -> None:
        self._changed.set()
        self._changed = trio.Event()
