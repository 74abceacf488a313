"""`tocsin token` and `tocsin grant`."""

import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import msgspec

from tocsin.cli.data_directory import (
    note_if_never_served,
    refuse_absent_default,
    require_directory,
)
from tocsin.cli.display import print_json, print_table
from tocsin.cli.errors import one_line
from tocsin.cli.options import Duration, data_option, option
from tocsin.http.access.records import (
    GRANTABLE,
    MOST_RECORDS,
    PERMISSIONS,
    AccessRecords,
    Grant,
    access_register,
)
from tocsin.wire import notifications as wire
from tocsin.wire.times import format_second

_CONTROL = re.compile(r"[\x00-\x1f\x7f]").search


class Checked(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """Text that the API would accept as this type."""

    def __init__(self, name: str, type: Any, form: str) -> None:
        self.name, self._type, self._form = name, type, form

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            value.encode()
            text: str = msgspec.convert(value, self._type)
        except (msgspec.ValidationError, UnicodeError):
            text = ""
        # A header cannot carry control characters, and loses the spaces at its ends.
        if not text or text != text.strip(" ") or _CONTROL(text):
            self.fail(f"{value!r} is not {self._form}", param, ctx)
        return text


_TEXT = "1 to 200 characters, with no control characters and no space at either end"
ORGANIZATION = Checked("org", wire.Organization, _TEXT)
_SUBJECT = Checked("name", wire.Organization, _TEXT)
_SOURCE = Checked("source", wire.Source, "1 to 64 of a-z, 0-9 and -")
_RESOURCE = Checked("resource", wire.Resource, "1 to 12 of a-z, an underscore and 30 digits")


def _allow_option(choices: Sequence[str]) -> Callable[[Any], Any]:
    def parse(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> list[str]:
        words = ",".join(given).replace(",", " ").split()
        names = {word.removeprefix("eventcanon.") for word in words}
        if not names or (names := names - {"access"}).difference(choices):
            raise click.BadParameter(f"{','.join(given)!r} is not some of {','.join(choices)}")
        return [name for name in choices if name in names]

    help = f"Some of {','.join(choices)}."
    return option(
        "--allow", required=True, multiple=True, callback=parse, metavar="LIST", help=help
    )


_json_option = option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def _show(rows: list[dict[str, Any]], as_json: bool) -> None:
    def cell(value: Any) -> str:
        return (",".join(value) if isinstance(value, tuple) else value) or "-"

    if as_json:
        print_json(rows)
    elif rows:
        heading = [name.upper() for name in rows[0]]
        print_table([heading, *([*map(cell, row.values())] for row in rows)])


@contextmanager
def _editing(data: Path) -> Iterator[AccessRecords]:
    refuse_absent_default(data)
    with one_line(), access_register(data).editing() as records:
        yield records
        if max(len(records.tokens), len(records.grants)) > MOST_RECORDS:
            raise click.ClickException(f"the limit is {MOST_RECORDS}; remove some first")
    note_if_never_served(data)


def _read(data: Path) -> AccessRecords:
    refuse_absent_default(data)
    with one_line():
        if not data.is_dir():
            click.echo(f"{data} does not exist yet; see --data", err=True)
        return access_register(data).read()


def _remove(data: Path, group: str, id: str) -> None:
    require_directory(data)
    with _editing(data) as records:
        entries = getattr(records, f"{group}s")
        if all(each.id != id for each in entries):
            raise click.ClickException(f"no {group} has that id; see `tocsin {group} list`")
        entries[:] = [each for each in entries if each.id != id]


@click.group()
def token() -> None:
    """Create, list and revoke bearer tokens."""


@token.command("create")
@data_option
@option("--subject", required=True, type=_SUBJECT, help="Who holds it; owns its subscriptions.")
@option("--org", required=True, type=ORGANIZATION, help="The organization that it acts in.")
@_allow_option(PERMISSIONS)
@option("--source", multiple=True, type=_SOURCE, help="Limit it to this source; may be repeated.")
@option("--expires", type=Duration(1), help="How long it lasts.  [default: for ever]")
def create_token(
    data: Path,
    subject: str,
    org: str,
    allow: list[str],
    source: Sequence[str],
    expires: float | None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    now = time.time_ns() // 10**6
    expires_at = None if expires is None else now + round(expires * 1000)
    with _editing(data) as records:
        text = records.issue(subject, org, allow, now, source, expires_at)
    click.echo(text)


@token.command("list")
@data_option
@_json_option
def list_tokens(data: Path, as_json: bool) -> None:
    """Show the tokens, without their secrets."""
    rows = [
        {
            "id": each.id,
            "subject": each.subject,
            "org": each.organization,
            "allow": each.allow,
            "sources": each.sources,
            "created": f"{format_second(each.created_at // 1000)}Z",
            "expires": each.expires_at and f"{format_second(each.expires_at // 1000)}Z",
        }
        for each in _read(data).tokens
    ]
    _show(rows, as_json)


@token.command("revoke")
@data_option
@click.argument("id")
def revoke_token(data: Path, id: str) -> None:
    """End a token; a running server follows within 2 s."""
    _remove(data, "token", id)


@click.group()
def grant() -> None:
    """Open one organization's source to another."""


@grant.command("add")
@data_option
@option("--owner", required=True, type=ORGANIZATION, help="The organization that owns the source.")
@option("--to", required=True, type=ORGANIZATION, help="The organization that is let in.")
@option("--source", required=True, type=_SOURCE, help="The source.")
@option("--resource", type=_RESOURCE, help="Only this resource of it.")
@_allow_option(GRANTABLE)
def add_grant(
    data: Path, owner: str, to: str, source: str, resource: str | None, allow: list[str]
) -> None:
    """Add a grant, and print its id."""
    new = Grant(f"grant_{secrets.token_hex(6)}", owner, to, source, resource, tuple(allow))
    with _editing(data) as records:
        # Two alike would leave the door open after one of them has been removed.
        alike = [each for each in records.grants if msgspec.structs.replace(each, id=new.id) == new]
        records.grants += [] if alike else [new]
    click.echo((alike or [new])[0].id)


@grant.command("list")
@data_option
@_json_option
def list_grants(data: Path, as_json: bool) -> None:
    """Show the grants."""
    _show([msgspec.structs.asdict(each) for each in _read(data).grants], as_json)


@grant.command("remove")
@data_option
@click.argument("id")
def remove_grant(data: Path, id: str) -> None:
    """End a grant; a running server follows within 2 s."""
    _remove(data, "grant", id)
