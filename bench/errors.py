"""The one way a measurement fails."""

import click


class BenchError(click.ClickException):
    """A wrong answer or a missing program: the figures of this scenario would mean nothing."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BenchError(otherwise)
