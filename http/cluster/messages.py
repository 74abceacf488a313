"""What two members say to each other. A new field goes last, and has a default."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import final

from msgspec import Struct

# Of a reply that comes in pieces, this much may be on its way to the client.
WINDOW_BYTES = 256 * 1024

# A tunnel's id and a call's number: an earlier attempt, of which no answer came.
Attempt = tuple[bytes, int]


class _Message(Struct, array_like=True, gc=False):
    pass


@final
class Call(_Message, tag=1):
    """A request, as far as the member that received it has read it."""

    number: int  # rises from call to call
    route: str  # its name; empty to do nothing but commit the number
    method: str
    values: Sequence[bytes]
    query: bytes
    headers: Mapping[bytes, bytes]
    body: bytes | None
    address: str
    scheme: str
    user: str | None  # set for a command from the control socket
    attempts: Sequence[Attempt]
    gone: bool = False  # its client has stopped sending
    waited: int = 0  # milliseconds
    connection: int = 0  # tells its client's connection from others; 0 while there are few


@final
class Leave(_Message, tag=2):
    """The client has stopped sending. The call is answered all the same."""

    number: int


@final
class Credit(_Message, tag=3):
    """The client can take this much more. The first credit starts the pieces."""

    number: int
    size: int


@final
class Stop(_Message, tag=4):
    """The client wants no more pieces."""

    number: int


@final
class Pulse(_Message, tag=5):
    """A sign of life, both ways."""

    turned_away: bool = False  # a signal may have been lost at the standby
    connections: int = 0  # the most that the standby can have
    trouble: tuple[str, str] | None = None  # the leader's, with the broker of --nats


@final
class Goodbye(_Message, tag=6):
    """Nothing follows. Whoever gets it hangs up, so that nothing before it is lost to a reset."""


class Rest(IntEnum):
    """What follows an answer."""

    NOTHING = 0
    DOWNLOAD = 1
    STREAM = 2


@final
class Answer(_Message, tag=7):
    number: int
    head: bytes  # as HTTP/1.1 has it
    body: bytes
    rest: Rest = Rest.NOTHING


@final
class Piece(_Message, tag=8):
    number: int
    body: bytes


@final
class End(_Message, tag=9):
    number: int
    last: bytes | None  # None if the reply is cut short


ToLeader = Call | Leave | Credit | Stop | Pulse | Goodbye
FromLeader = Answer | Piece | End | Pulse | Goodbye
