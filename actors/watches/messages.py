"""What can be asked of a watch. Its key also passes on `Beat`, `Delete` and `Ping`."""

import os
import uuid
from typing import final

from tocsin.actors.access.audit import Author
from tocsin.actors.keys import Beat, Delete, Ping
from tocsin.actors.notifications.names import random_digits
from tocsin.actors.runtime.kind import Shift, Tick, Value
from tocsin.actors.watches.machine import Past
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import Watch
from tocsin.wire.watches import WatchPatch


class Identity(Value, frozen=True):
    """For the watch if it is new. Made by the sender, so that deciding needs no randomness."""

    id: str
    key: bytes
    status_id: str

    @staticmethod
    def random(key: bytes | None = None) -> "Identity":
        id = f"watch_{random_digits().decode()}"
        return Identity(id, key or uuid.uuid4().bytes, os.urandom(16).hex())


class Condition(Value, frozen=True):
    """What must hold of the watch for an edit to be made."""

    etags: tuple[str, ...] | None = None  # it has one of them; any, for "*"
    must_be_new: bool = False


@final
class Put(Value, frozen=True):
    """The reply is whether the watch is new, and the watch."""

    organization: str
    name: str
    rules: Rules
    key: bytes | None
    identity: Identity
    by: Author | None = None
    condition: Condition | None = None
    parents: tuple[str, ...] = ()  # the names for the rules' `depends_on`
    # For the watch if it is new. These times are the system clock's.
    past: Past | None = None
    ping_count: int = 0


@final
class Patch(Value, frozen=True):
    """The reply is the watch."""

    changes: WatchPatch
    key: bytes | None = None  # in place of the one among the changes, which may ask for any
    by: Author | None = None
    condition: Condition | None = None


@final
class MoveIn(Value, frozen=True):
    """From a watch that is being renamed, to its new address."""

    watch: Watch


@final
class Describe(Value, frozen=True):
    """The reply to this, to Pause and to Resume is the watch."""


@final
class Pause(Value, frozen=True):
    until: int | None = None
    tag: str | None = None  # if it is for all the watches that have this tag
    by: Author | None = None
    until_signal: bool = False
    forgets_runs: bool = False  # the open ones, which then raise no alarm after the pause


@final
class Resume(Value, frozen=True):
    tag: str | None = None
    by: Author | None = None
    afresh: bool = False  # as a new watch, which knows of no signal and no trouble


@final
class Remove(Value, frozen=True):
    by: Author | None = None
    condition: Condition | None = None


@final
class MakeRoom(Value, frozen=True):
    """Bring the organization's output within its limit, by dropping so many outputs at most."""

    # The bound keeps a turn short after the limit was lowered. Later pings free the rest.
    most: int = 60


@final
class Changed(Value, frozen=True):
    """From the watch to itself once a change is applied, so that `on_change` sees the result."""

    old: Watch


Signal = Beat | Delete | Ping
Edit = Put | Patch | MoveIn | Pause | Resume | Remove
Message = Signal | Edit | Tick | Describe | MakeRoom | Changed | Shift
