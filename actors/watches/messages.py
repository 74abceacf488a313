"""What can be asked of a watch. Its key also passes on `Beat` and `Delete`."""

import os
import uuid
from typing import final

from tocsin.actors.access.audit import Author
from tocsin.actors.keys import Beat, Delete
from tocsin.actors.notifications.names import random_digits
from tocsin.actors.runtime.kind import Shift, Tick, Value
from tocsin.actors.watches.rules import Rules


class Identity(Value, frozen=True):
    """For the watch if it is new. Made by the sender, so that deciding needs no randomness."""

    id: str
    key: bytes
    status_id: str

    @staticmethod
    def random() -> "Identity":
        id = f"watch_{random_digits().decode()}"
        return Identity(id, uuid.uuid4().bytes, os.urandom(16).hex())


@final
class Put(Value, frozen=True):
    """The reply is whether the watch is new, and the watch."""

    organization: str
    name: str
    rules: Rules
    key: bytes | None
    identity: Identity
    by: Author | None = None


@final
class Describe(Value, frozen=True):
    """The reply to this, to Pause and to Resume is the watch."""


@final
class Pause(Value, frozen=True):
    until: int | None = None
    tag: str | None = None  # if it is for all the watches that have this tag
    by: Author | None = None


@final
class Resume(Value, frozen=True):
    tag: str | None = None
    by: Author | None = None


@final
class Remove(Value, frozen=True):
    by: Author | None = None


@final
class DropOutput(Value, frozen=True):
    """From another watch of the organization, which needs the room."""


Message = Beat | Delete | Tick | Put | Describe | Pause | Resume | Remove | DropOutput | Shift
