"""Tables for people and JSON for scripts."""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime

import click
import msgspec

_WIDEST_ALIGNED_CELL = 60


def printable(text: str) -> str:
    """Other people's text, with nothing left in it that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def local_time(time: str | None) -> str | None:
    return time and f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S}"


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def print_result(value: object, line: str, as_json: bool) -> None:
    """The value as JSON, or else the line that sums it up."""
    click.echo(msgspec.json.encode(value) if as_json else printable(line))


def print_note(text: str) -> None:
    """To standard error, so that a script's standard output holds only the result."""
    click.echo(printable(text), err=True)


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, with a dash for None, and yes or no for a boolean."""
    columns = (_padded(list(map(_cell, column))) for column in zip(*rows, strict=True))
    click.echo("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))


def counted(number: int, noun: str, plural: str) -> str:
    return f"{number:,} {noun if number == 1 else plural}"


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else printable(str(value))


def _padded(cells: list[str]) -> list[str]:
    widths = list(map(_width, cells))
    widest = min(max(widths), _WIDEST_ALIGNED_CELL)
    return [cell + " " * (widest - width) for cell, width in zip(cells, widths, strict=True)]


def _width(text: str) -> int:
    """In a terminal's columns."""
    if text.isascii():
        return len(text)
    spacing = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)
