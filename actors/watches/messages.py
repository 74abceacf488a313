"""What can be asked of a watch. Its key also passes on each `Beat` and `Delete` that matters."""

import os
import uuid

from tocsin.actors.notifications.names import random_digits
from tocsin.actors.runtime.kind import Value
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


class Put(Value, frozen=True):
    """The reply is whether the watch is new, and the watch."""

    organization: str
    name: str
    rules: Rules
    key: bytes | None
    identity: Identity


class Describe(Value, frozen=True):
    """The reply to this, to Pause and to Resume is the watch."""


class Pause(Value, frozen=True):
    until: int | None = None


class Resume(Value, frozen=True):
    pass


class Remove(Value, frozen=True):
    pass
