"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from tocsin.wire.durations import format_duration, parse_duration

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
_Command = TypeVar("_Command", bound=Command)

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def option(name: str, *names: str, **details: Any) -> Callable[[_Command], _Command]:
    """A click option that is also TOCSIN_<NAME> in the environment."""
    variable = "TOCSIN_" + name.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(name, *names, envvar=variable, show_default=True, **details)


def together(*options: Decorator) -> Decorator:
    """One decorator that adds all these options, in this order."""

    def add_all(command: Command) -> Command:
        for add in reversed(options):
            command = add(command)
        return command

    return add_all


def parsed_by(parse: Callable[[Any], object]) -> Callable[..., object]:
    """An option's callback. A `ValueError` of `parse` becomes an error that names the option."""

    def callback(_context: click.Context, _option: click.Parameter, given: object) -> object:
        try:
            return None if given is None else parse(given)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def listed(texts: Sequence[str]) -> list[str]:
    """The words of a repeated option, whose values may each be a list with commas or spaces."""
    return ",".join(texts).replace(",", " ").split()


def is_given(name: str) -> bool:
    """Whether the running command got this option, as an argument or from the environment."""
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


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


_FOLDER = click.Path(file_okay=False, path_type=Path)
data_option: Decorator = option(
    "--data", type=_FOLDER, default="tocsin-data", help="The data directory."
)
json_option: Decorator = option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
