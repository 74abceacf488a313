"""`tocsin alert`. It imports its senders on use, so that `tocsin --help` need not wait for them."""

import sys
import time
from pathlib import Path

import click
import trio
from msgspec.structs import replace

from tocsin.actors.alerts.notices import NotDelivered, Notice, notice_id
from tocsin.actors.alerts.targets import (
    MOST_TARGETS,
    WEBHOOK,
    Target,
    TargetRecords,
    kind_of,
    target_register,
)
from tocsin.actors.notifications.names import random_digits
from tocsin.cli.access import ORGANIZATION, Checked
from tocsin.cli.admin import Admin
from tocsin.cli.data_directory import (
    note_if_never_served,
    refuse_absent_default,
    require_directory,
)
from tocsin.cli.display import print_json, print_table
from tocsin.cli.errors import one_line
from tocsin.cli.options import data_option, option
from tocsin.wire.admin import Tokens
from tocsin.wire.times import format_second, format_time
from tocsin.wire.watches import TargetName

_NAME = Checked(
    "name", TargetName, "1 to 100 characters, with no control characters and no space at either end"
)
_org_option = option("--org", required=True, type=ORGANIZATION, help="The target's organization.")


def _name(context: click.Context, parameter: click.Parameter, text: str) -> str:
    # Checked first, and not quoted: a name is shown to tenants, and a URL is a secret.
    if "://" in text:
        raise click.BadParameter("that is a URL; give the target's name first")
    return _NAME.convert(text, parameter, context)


def _url(_context: click.Context, _parameter: click.Parameter, text: str) -> str:
    from tocsin.actors.alerts.senders import check_url

    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    try:
        check_url(text.strip())
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return text.strip()


def _secret(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    from tocsin.actors.alerts.webhooks import signing_key

    try:
        if text is not None:
            signing_key(text := text.strip())
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return text


def _read(data: Path) -> TargetRecords:
    require_directory(data)
    with one_line():
        return target_register(data).read()


def _existing(records: TargetRecords, org: str, name: str) -> Target:
    if (target := records.find(org, name)) is None:
        raise click.ClickException(f"{org!r} has no target {name!r}; see `tocsin alert list`")
    return target


@click.group()
def alert() -> None:
    """Add, list, remove and test the targets that alerts go to."""


# Click would quote an extra argument, which here is most likely a piece of an unquoted URL.
@alert.command("add", context_settings={"allow_extra_args": True})
@data_option
@_org_option
@click.option("--replace", "replacing", is_flag=True, help="Give an existing target a new URL.")
@option("--secret", callback=_secret, help="A webhook's signing secret.  [default: a new one]")
@click.argument("name", callback=_name)
@click.argument("url", callback=_url)
def add_target(
    data: Path, org: str, replacing: bool, secret: str | None, name: str, url: str
) -> None:
    """Add a target; a running server follows within 2 s.

    An http(s) URL gets signed JSON webhooks, and the secret is printed. Any other is an Apprise
    URL, such as mailtos://, slack://, ntfys://, tgram:// or pagerduty://. A URL of - is read from
    standard input, which keeps it out of the shell's history.
    """
    from tocsin.actors.alerts.services import native_scheme
    from tocsin.actors.alerts.webhooks import new_secret

    if click.get_current_context().args:
        raise click.UsageError("give one name and one URL, in quotes")
    signed = kind_of(url) == WEBHOOK
    if secret and not signed:
        raise click.UsageError("--secret is only for http(s) URLs")
    refuse_absent_default(data)
    with one_line(), target_register(data).editing() as records:
        old = records.find(org, name)
        if old and old.url != url and not replacing:
            raise click.ClickException(
                f"{org!r} has a target {name!r}; to change it, add --replace"
            )
        if not old and len(records.targets) >= MOST_TARGETS:
            raise click.ClickException(f"the limit is {MOST_TARGETS:,} targets; remove some first")
        # The id stays, and with it the alerts that wait for the target.
        target = old or Target(random_digits().decode(), org, name, url, None, _now())
        secret = (secret or target.secret or new_secret()) if signed else None
        records.targets = [each for each in records.targets if each is not old]
        records.targets.append(replace(target, url=url, secret=secret))
    if secret:
        click.echo(secret)
    if signed and (scheme := native_scheme(url)):
        click.echo(
            f"Warning: this service is unlikely to take Tocsin's JSON; use its {scheme}:// URL",
            err=True,
        )
    note_if_never_served(data)
    _note_if_unknown(data, org)


def _note_if_unknown(data: Path, org: str) -> None:
    """No refusal, since an organization may exist only in an OIDC provider's claims."""
    tokens = Admin(data).call("GET", "/v1/admin/tokens", reply=Tokens).tokens
    known = {each.organization for each in tokens}
    if known and org not in known:
        click.echo(f"Note: no token here is for {org!r}; check the spelling of --org", err=True)


@alert.command("list")
@data_option
@click.option("--org", type=ORGANIZATION, help="Only this organization's.")
@option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def list_targets(data: Path, org: str | None, as_json: bool) -> None:
    """Show the targets, without their URLs."""
    rows = sorted(
        (each.organization, each.name, each.kind, f"{format_second(each.created_at // 1000)}Z")
        for each in _read(data).targets
        if org in (None, each.organization)
    )
    columns = ("org", "name", "kind", "created")
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    elif rows:
        print_table([[name.upper() for name in columns], *rows])


@alert.command("remove")
@data_option
@_org_option
@click.argument("name", callback=_name)
def remove_target(data: Path, org: str, name: str) -> None:
    """Remove a target and the alerts that wait for it; a running server follows within 2 s."""
    _read(data)
    with one_line(), target_register(data).editing() as records:
        records.targets.remove(_existing(records, org, name))


@alert.command("test")
@data_option
@_org_option
@click.argument("name", callback=_name)
def test_target(data: Path, org: str, name: str) -> None:
    """Send a test message from this process. An incident is opened and resolved."""
    target = _existing(_read(data), org, name)
    try:
        trio.run(_send_test, target)
    except NotDelivered as error:
        raise click.ClickException(f"not delivered: {error}") from None
    click.echo("Delivered.")
    note_if_never_served(data)


async def _send_test(target: Target) -> None:
    from tocsin.actors.alerts.senders import sender_for
    from tocsin.actors.alerts.services import INCIDENT_KEYS

    id, sender = notice_id(random_digits()), sender_for(target)
    test = Notice(id, "test", format_time(_now()), incident=id)
    try:
        await sender.send(test, _now())
        if target.kind in INCIDENT_KEYS:
            await sender.send(replace(test, occasion="recovery"), _now())
    finally:
        await sender.aclose()


def _now() -> int:
    return time.time_ns() // 10**6
