"""Options that several commands share."""

import getpass
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from tocsin.wire.durations import format_duration, parse_duration

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
_Command = TypeVar("_Command", bound=Command)

FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def option(name: str, *names: str, **details: Any) -> Callable[[_Command], _Command]:
    """A click option that is also TOCSIN_<NAME> in the environment."""
    variable = "TOCSIN_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, *names, envvar=variable, show_default=True, **details)


def together(*options: Decorator) -> Decorator:
    """One decorator that adds all these options, in this order."""

    def add_all(command: Command) -> Command:
        for add in reversed(options):
            command = add(command)
        return command

    return add_all


def is_given(name: str) -> bool:
    """Whether the running command got this option, as an argument or from the environment."""
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def own_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"


class Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A value that a function reads. Its `ValueError` becomes an error that names the option."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self.parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class Duration(Parsed):
    """Seconds, within bounds."""

    def __init__(self, least: float = 0, most: float = 2**31 - 1) -> None:
        super().__init__("duration", self._seconds)
        self._least, self._most = least, most

    def _seconds(self, text: str) -> float:
        seconds = parse_duration(text)
        if seconds < self._least:
            raise ValueError(f"{text} is under the minimum of {format_duration(self._least)}")
        if seconds > self._most:
            raise ValueError(f"{text} is over the maximum of {format_duration(self._most)}")
        return seconds


def list_of(parse: Callable[[str], Any]) -> Callable[..., tuple[Any, ...]]:
    """The callback of a repeatable option whose values may be lists, with commas or spaces."""

    def callback(
        context: click.Context, option: click.Parameter, given: Sequence[str]
    ) -> tuple[Any, ...]:
        words = ",".join(given).replace(",", " ").split()
        return tuple(Parsed("", parse).convert(word, option, context) for word in words)

    return callback


data_option: Decorator = option(
    "--data", type=FOLDER, default="tocsin-data", help="The data directory."
)
json_option: Decorator = option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
