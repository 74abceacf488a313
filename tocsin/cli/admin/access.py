"""`tocsin token` and `tocsin grant`."""

from collections.abc import Sequence
from typing import Any

import click
import msgspec

from tocsin.cli.admin.connection import Admin, segment, with_admin
from tocsin.cli.display import print_json, print_table
from tocsin.cli.options import Decorator, Duration, Parsed, json_option, list_of, option
from tocsin.wire import admin as wire
from tocsin.wire.durations import format_duration
from tocsin.wire.notifications import Resource, Source


def checked(name: str, type: Any, form: str) -> Parsed:
    """Text that the API would accept as this type."""

    def parse(text: str) -> str:
        try:
            text.encode()  # an argument that is not UTF-8 has surrogates
            return str(msgspec.convert(msgspec.convert(text, type), wire.Name))
        except (msgspec.ValidationError, UnicodeError):
            raise ValueError(f"{text!r} is not {form}") from None

    return Parsed(name, parse)


ORGANIZATION = checked("org", wire.Name, wire.NAME_FORM)
_SOURCE = checked("source", Source, "1 to 64 of a-z, 0-9 and -")
_SUBJECT = checked("name", wire.Name, wire.NAME_FORM)
_ID = checked("id", wire.Name, "an id from the list")
_RESOURCE = checked("resource", Resource, "1 to 12 of a-z, an underscore and 30 digits")


def _allow_option(choices: Sequence[str]) -> Decorator:
    def parse(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
        names = set(list_of(lambda it: it.removeprefix("eventcanon."))(context, option, given))
        if not names or not names <= {"access", *choices}:
            raise click.BadParameter(f"{','.join(given)!r} is not some of {','.join(choices)}")
        return ["access", *(names - {"access"})]

    help = f"Some of {','.join(choices)}."
    return option(
        "--allow", required=True, multiple=True, callback=parse, metavar="LIST", help=help
    )


def print_rows(rows: list[dict[str, Any]], as_json: bool) -> None:
    def cell(value: Any) -> str:
        return (",".join(value) if isinstance(value, tuple) else value) or "-"

    if as_json:
        print_json(rows)
    elif rows:
        heading = [name.upper() for name in rows[0]]
        print_table([heading, *([*map(cell, row.values())] for row in rows)])


def to_the_second(time: str | None) -> str | None:
    return time and f"{time.partition('.')[0]}Z"


@click.group()
def token() -> None:
    """Create, list and revoke bearer tokens."""


@token.command("create")
@with_admin(creates=True)
@option("--subject", required=True, type=_SUBJECT, help="Its holder, who owns its subscriptions.")
@option("--org", required=True, type=ORGANIZATION, help="The organization that it acts in.")
@_allow_option(wire.PERMISSIONS)
@option("--source", multiple=True, type=_SOURCE, help="Limit it to this source. Repeatable.")
@option("--expires", type=Duration(1), help="How long it lasts.  [default: for ever]")
def create_token(
    admin: Admin, subject: str, org: str, allow: Any, source: Sequence[str], expires: float | None
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    lifetime = None if expires is None else format_duration(expires)
    terms = wire.TokenTerms(subject, org, allow, list(source), lifetime)
    click.echo(admin.call("POST", "/v1/admin/tokens", terms, reply=wire.NewToken).token)


@token.command("list")
@with_admin()
@json_option
def list_tokens(admin: Admin, as_json: bool) -> None:
    """Show the tokens, without their secrets."""
    rows = [
        {
            "id": each.id,
            "subject": each.subject,
            "org": each.organization,
            "allow": each.permissions,
            "sources": each.sources,
            "created": to_the_second(each.created_at),
            "expires": to_the_second(each.expires_at),
            "used": to_the_second(each.last_used_at),
        }
        for each in admin.call("GET", "/v1/admin/tokens", reply=wire.Tokens).tokens
    ]
    print_rows(rows, as_json)


@token.command("revoke")
@with_admin()
@click.argument("id", type=_ID)
def revoke_token(admin: Admin, id: str) -> None:
    """End a token, at once."""
    admin.call("DELETE", f"/v1/admin/tokens/{segment(id)}")


@click.group()
def grant() -> None:
    """Open one organization's source to another."""


@grant.command("add")
@with_admin(creates=True)
@option("--owner", required=True, type=ORGANIZATION, help="The organization that owns the source.")
@option("--to", required=True, type=ORGANIZATION, help="The organization that is let in.")
@option("--source", required=True, type=_SOURCE, help="The source.")
@option("--resource", type=_RESOURCE, help="Only this resource of it.")
@_allow_option(wire.GRANTABLE)
def add_grant(
    admin: Admin, owner: str, to: str, source: str, resource: str | None, allow: Any
) -> None:
    """Add a grant, and print its id."""
    terms = wire.GrantTerms(owner, to, source, allow, resource)
    click.echo(admin.call("POST", "/v1/admin/grants", terms, reply=wire.Grant).id)


@grant.command("list")
@with_admin()
@json_option
def list_grants(admin: Admin, as_json: bool) -> None:
    """Show the grants."""
    grants = admin.call("GET", "/v1/admin/grants", reply=wire.Grants).grants
    rows = [msgspec.structs.asdict(each) for each in grants]
    for row in rows:
        row["allow"] = row.pop("permissions")
    print_rows(rows, as_json)


@grant.command("remove")
@with_admin()
@click.argument("id", type=_ID)
def remove_grant(admin: Admin, id: str) -> None:
    """End a grant, at once."""
    admin.call("DELETE", f"/v1/admin/grants/{segment(id)}")
