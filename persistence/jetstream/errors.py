"""What can go wrong with the broker. Each reads as one line, and holds no secret."""

# JetStream's codes for a limit of the account, of the server and of the stream.
ACCOUNT_FULL = 10002
_FULL = (ACCOUNT_FULL, 10023, 10077)


class LinkError(Exception):
    """This connection is of no more use; another may be."""


class Refused(LinkError):
    """The broker understood a request, and said no."""

    def __init__(self, code: int, description: str) -> None:
        super().__init__(f"the broker says: {description}")
        self.code, self.full = code, code in _FULL
