"""The Unix socket in a data directory, by which commands reach the server that has it open.

A connection carries one call. The server speaks first, so a command that has not been greeted has
sent nothing and can safely try again. Then each side sends one MessagePack value, and shuts.

Commands import this to make a call, so it loads nothing of the server.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

NAME = "control.sock"
GREETING = b"1"  # the version of this exchange
CATCH_UP = "catch up"  # a call's method: a member answers once its disk has all that was committed
# Over every route's limit, so a body that is cut here is refused as too large.
MOST_BODY_BYTES = 2 * 1024 * 1024
# The system's limit on a socket's address is 108 bytes, and 104 on macOS.
_LONGEST_ADDRESS = 100
# Time enough for a starting server to load its data, or for a slow call.
_PATIENCE_SECONDS = 300


class Call(msgspec.Struct, frozen=True):
    user: str  # for the audit trail
    method: str
    target: str  # the path and query
    body: bytes = b""


class Answer(msgspec.Struct, frozen=True):
    status: int
    body: bytes


@contextmanager
def address_in(directory: Path) -> Iterator[str]:
    """A long path is reached through a descriptor of the directory."""
    if len(os.fsencode(directory / NAME)) <= _LONGEST_ADDRESS:
        yield str(directory / NAME)
        return
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{NAME}"
    finally:
        os.close(descriptor)


def call_server(directory: Path, call: Call) -> Answer | None:
    """None if no server took the call: there is none, or it is stopping."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            with address_in(directory) as address:
                connection.connect(address)
            connection.settimeout(_PATIENCE_SECONDS)
            if connection.recv(1) != GREETING:
                return None
        except (FileNotFoundError, ConnectionError):
            return None
        except TimeoutError:
            raise OSError(f"the server that has {directory} open does not answer") from None
        except OSError as error:
            raise OSError(f"cannot use {directory} as the data directory: {error}") from None
        try:
            connection.sendall(msgspec.msgpack.encode(call))
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as stream:
                return msgspec.msgpack.decode(stream.read(), type=Answer)
        except (OSError, msgspec.DecodeError):
            raise OSError(
                "the server did not answer, and may or may not have made the change; look and see"
            ) from None
