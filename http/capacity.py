"""How the connections that the process can have are divided.

An eighth is the reserve: requests made in an organization can never keep it busy, so signals and
health checks always find a place. Another eighth is first come, first served, and below it nothing
is counted. The rest is shared: an organization gets more only while it holds less than four times
what is still free. So one may take most of an empty server, some is always left for the next, and
the shares even out as requests end.
"""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

from tocsin.actors.refusals import TooMany

_TIMES_THE_FREE = 4


class Wait(NamedTuple):
    """The server is waiting for a client to send or to read. Times are Trio's."""

    since: float
    idle: bool  # between two requests, so that closing the connection loses nothing


class Client(Protocol):
    """A connection, in the lane or with Hypercorn."""

    busy: bool

    def wait(self) -> Wait | None:
        """None while it is the server that has work to do."""

    def close(self) -> None: ...


class Seat(NamedTuple):
    """A connection that an organization keeps busy. Polls have a share apart from its others."""

    organization: str
    parks: bool
    connection: Hashable


class Capacity:
    def __init__(self, most: int = 0) -> None:
        self.clients: set[Client] = set()
        self.most = most
        self.few = most // 8  # up to here, no seats are taken
        self.many = most - most // 8  # past this, no connection is kept for another request
        self._requests: dict[Seat, int] = {}  # on HTTP/2 a seat may have several
        self._held: dict[tuple[str, bool], int] = {}

    def take(self, seat: Seat) -> bool:
        if seat not in self._requests:
            free = self.many - self.few - len(self._requests)
            if seat.parks:  # polls leave room for the publishes and acknowledgements
                free -= self.most // 16
            if (held := self._held.get(seat[:2], 0)) >= _TIMES_THE_FREE * free:
                return False
            self._held[seat[:2]] = held + 1
        self._requests[seat] = self._requests.get(seat, 0) + 1
        return True

    def release(self, seat: Seat) -> None:
        if others := self._requests.pop(seat) - 1:
            self._requests[seat] = others
        elif held := self._held.pop(seat[:2]) - 1:
            self._held[seat[:2]] = held

    def refusal(self) -> TooMany:
        return TooMany(
            "connection_share",
            f"the organization has used up its share of the server's {self.most} connections;"
            " keep fewer requests open, or have the operator raise ulimit -n",
        )

    def make_room(self, waiting_since: float) -> list[Wait]:
        """Close connections that have kept the server waiting since then, the longest first."""
        waits = [(wait, client) for client in self.clients if (wait := client.wait())]
        stale = sorted((it for it in waits if it[0].since <= waiting_since), key=lambda it: it[0])
        del stale[max(len(self.clients) - self.many + self.most // 16, 0) :]
        for _, client in stale:
            client.close()
        return [wait for wait, _ in stale]
