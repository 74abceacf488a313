"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tocsin.wire.durations import format_duration, parse_duration

_Command = TypeVar("_Command", bound=Callable[..., Any])


def option(name: str, *names: str, **details: Any) -> Callable[[_Command], _Command]:
    """A click option that is also TOCSIN_<NAME> in the environment."""
    variable = "TOCSIN_" + name.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(name, *names, envvar=variable, show_default=True, **details)


class Duration(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """Seconds, within bounds."""

    name = "duration"

    def __init__(self, least: float = 0, most: float = 2**31 - 1) -> None:
        self._least, self._most = least, most

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            seconds = parse_duration(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if seconds < self._least:
            self.fail(f"{value} is under the minimum of {format_duration(self._least)}", param, ctx)
        if seconds > self._most:
            self.fail(f"{value} is over the maximum of {format_duration(self._most)}", param, ctx)
        return seconds


def data_option(command: _Command) -> _Command:
    folder = click.Path(file_okay=False, path_type=Path)
    return option("--data", type=folder, default="tocsin-data", help="The data directory.")(command)
