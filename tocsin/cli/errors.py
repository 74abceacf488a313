"""Turns a failure to use the data directory into the one line that a user should see."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from tocsin.persistence.errors import Damage, StorageError


@contextmanager
def one_line(*also: type[Exception]) -> Iterator[None]:
    try:
        yield
    except Exception as raised:
        error: BaseException = raised
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        if isinstance(error, Damage):
            raise click.ClickException(
                f"{error}; see `tocsin verify` and `tocsin repair`"
            ) from None
        if isinstance(error, (StorageError, OSError, *also)):
            raise click.ClickException(str(error)) from None
        raise
