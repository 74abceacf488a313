"""What a key can be sent, and the events that it stores."""

from typing import Literal, final

from tocsin.actors.runtime.kind import AnyKind, Event, Shift, Sweep, Value

# What a Check finds, in order of precedence.
MISSING, EXPIRED, RETIRABLE, NORMAL = range(4)

NO_ID = ""  # the run of a signal that names none


class Origin(Value, frozen=True):
    """Where a signal came from."""

    address: str
    method: str
    agent: str
    scheme: str


@final
class Beat(Value, frozen=True):
    """Move `refresh`, and `reset` too if one is given; a future one means now.

    The reply to this and to Delete is whether the key has a watch.
    """

    reset: int | None = None
    running: int | None = None  # for the watch: how long the sender's run has lasted
    run: str = NO_ID
    origin: Origin | None = None


@final
class Delete(Value, frozen=True):
    """The fields tell the watch which run ended, and how."""

    failed: bool = False
    exit_code: int | None = None
    output: bytes | None = None
    run: str = NO_ID
    origin: Origin | None = None
    cut: bool = False  # `output` is only the end of what was sent


@final
class Ping(Value, frozen=True):
    """A signal that only a watch takes, and that its filters may read as another kind."""

    kind: Literal["start", "success", "failure", "log"]
    origin: Origin
    run: str = NO_ID
    exit_code: int | None = None
    output: bytes | None = None
    cut: bool = False
    text: str = ""  # where keywords are looked for; it has secrets, and is never stored


@final
class Check(Value, frozen=True):
    """The reply is what was found, then `reset` and `refresh`."""

    expire: int | None = None
    retire: int | None = None


@final
class CheckMany(Value, frozen=True):
    """Sent to any key. The reply is the time, and what the check finds for each of these."""

    ids: list[bytes]
    check: Check


@final
class IfWatched(Value, frozen=True):
    """Handle the message only if the key has a watch."""

    message: Beat | Check | Delete | Ping


@final
class Accepted(Value, frozen=True):
    """From the key's watch: it has seen this signal, and the key is to change."""

    signal: Beat | Delete


Message = Beat | Delete | Check | CheckMany | IfWatched | Accepted | Sweep | Shift


class Watcher(Value, frozen=True):
    """The actor that gets a key's signals first, and sends back those that it accepts."""

    kind: AnyKind
    id: bytes
    # This run's beats bypass it, which keeps them cheap. It reads them from `refresh` instead.
    steady_run: str | None


@final
class Beaten(Event, frozen=True, tag="key.beat"):
    at: int
    reset: int | None


@final
class Deleted(Event, frozen=True, tag="key.deleted"):
    pass
