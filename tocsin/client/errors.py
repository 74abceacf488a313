"""What a call can raise. No message holds a token or a key."""

from collections.abc import Sequence
from typing import Any


class TocsinError(Exception):
    """A call did not succeed."""

    transient = False
    """Whether the same call may succeed later."""

    retry_after = 0.0
    """The pause that the server asked for, in seconds."""

    idempotency_key: str | None = None
    """Set by `publish`: publishing again with it cannot make a second event."""


class Unreachable(TocsinError):
    """Tocsin did not reply. A write may or may not have happened.

    `status` is set if something else answered in its place, such as a proxy or a sign-in page.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        retry_after: float = 0,
        transient: bool = True,
    ) -> None:
        super().__init__(message)
        self.status, self.retry_after, self.transient = status, retry_after, transient


class Refused(TocsinError):
    """Tocsin itself answered with an error status."""

    def __init__(self, status: int, reason: str, retry_after: float = 0) -> None:
        super().__init__(status, reason)
        self.status = status
        self.reason = reason
        self.retry_after = retry_after
        self.transient = is_transient(status)

    @property
    def code(self) -> str:
        """The stable word that an error of the JSON API starts with."""
        return self.reason.partition(":")[0]

    def __str__(self) -> str:
        return f"{self.reason} (HTTP {self.status})"


class BatchRefused(TocsinError):
    """Some items of a batch were refused. `results` has one entry for every item."""

    def __init__(self, results: Sequence[Any]) -> None:
        super().__init__(results)
        self.results = results

    def __str__(self) -> str:
        refused = [index for index, result in enumerate(self.results) if result.status >= 300]
        first = self.results[refused[0]]
        return (
            f"{len(refused)} of {len(self.results)} items were refused, "
            f"first item {refused[0]}: {first.error} (HTTP {first.status})"
        )


def is_transient(status: int) -> bool:
    return status in (408, 429, 500, 502, 503, 504)


class IgnoreRefusal:
    """As `contextlib.suppress`, for a refusal with this code."""

    def __init__(self, code: str) -> None:
        self._code = code

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, Refused) and error.code == self._code
