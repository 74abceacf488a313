"""What can go wrong with the broker. Each reads as one line, and holds no secret."""

from enum import IntEnum


class Code(IntEnum):
    """JetStream's `err_code`. The numbers are the same from nats-server 2.9 to 2.14."""

    ACCOUNT_FULL = 10002
    NO_PEERS = 10005
    SERVER_FULL = 10023
    NO_MESSAGE = 10037
    NOT_CLUSTERED = 10074
    NO_STREAM = 10059
    WRONG_SEQUENCE = 10071
    NOT_STORED = 10077  # as when a stream with `discard: new` is full
    NEEDS_MAX_BYTES = 10113
    NO_TIER = 10120  # the account has limits by number of replicas, and none for this number
    OVER_MAX_BYTES = 10122


class LinkError(Exception):
    """This connection is of no more use; another may be."""


class Refused(LinkError):
    """The broker understood a request, and said no."""

    def __init__(self, code: int, description: str) -> None:
        super().__init__(f"the broker says: {description}")
        self.code = code
        self.full = code in (Code.ACCOUNT_FULL, Code.SERVER_FULL, Code.NOT_STORED)


def first_cause(error: BaseException) -> BaseException:
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
