"""`tocsin alert`: the admin routes for targets, as commands."""

import sys

import click

from tocsin.cli.admin.access import ORGANIZATION, checked, print_rows, to_the_second
from tocsin.cli.admin.connection import Admin, segment, with_admin
from tocsin.cli.display import print_note, printable
from tocsin.cli.options import Parsed, json_option, option
from tocsin.wire.alerts import ListedTarget, ListedTargets, NewTarget, SavedTarget, TestResult
from tocsin.wire.watches import TargetName

_TARGETS = "/v1/admin/targets"
_TARGET_NAME = checked(
    "name", TargetName, "1 to 100 characters, with no control characters and no space at either end"
)
_org_option = option("--org", required=True, type=ORGANIZATION, help="The target's organization.")


def _name(text: str) -> object:
    # Checked first, since an error about a name quotes it, and a URL is a secret.
    if "://" in text:
        raise ValueError("that is a URL; give the target's name first")
    return _TARGET_NAME.parse(text)


def _url(text: str) -> str:
    try:
        return (sys.stdin.buffer.read() if text == "-" else text.encode()).decode("utf-8-sig")
    except UnicodeError:
        raise ValueError("it must be UTF-8") from None


def _listed(admin: Admin, org: str | None) -> list[ListedTarget]:
    query = f"?organization={segment(org)}" if org else ""
    return admin.call("GET", _TARGETS + query, reply=ListedTargets).targets


def _path_of(admin: Admin, org: str, name: str) -> str:
    for target in _listed(admin, org):
        if target.name == name:
            return f"{_TARGETS}/{segment(target.id)}"
    raise click.ClickException(f"{org!r} has no target {name!r}; see `tocsin alert list`")


@click.group()
def alert() -> None:
    """Add, list, remove and test the targets that alerts go to."""


# Click would quote an extra argument, which here is most likely a piece of an unquoted URL.
@alert.command("add", context_settings={"allow_extra_args": True})
@with_admin(creates=True)
@_org_option
@click.option("--replace", is_flag=True, help="Give an existing target a new URL.")
@option("--secret", help="A webhook's signing secret.  [default: a new one]")
@click.option("--tag", "tags", multiple=True, help="Only for watches that have one of these tags.")
@click.option("--no-tags", is_flag=True, help="Drop its tags, so that it is for every watch.")
@click.option("--report/--no-report", default=None, help="Send it the weekly report, or stop.")
@click.option("--report-at", metavar="CRON", help="The report's time.  [default: 0 8 * * 1, UTC]")
@click.argument("name", type=Parsed("name", _name))
@click.argument("to", metavar="URL", type=Parsed("url", _url))
def add_target(
    admin: Admin,
    org: str,
    replace: bool,
    secret: str | None,
    tags: tuple[str, ...],
    no_tags: bool,
    report: bool | None,
    report_at: str | None,
    name: str,
    to: str,
) -> None:
    """Add a target.

    An http(s) URL gets signed JSON webhooks, and the secret is printed. Alertmanager's is
    alertmanager(s)://HOST:PORT. Any other is an Apprise URL, such as mailtos://, slack://,
    ntfys://, tgram:// or pagerduty://. A URL of - is read from standard input, which keeps it out
    of the shell's history. An existing target keeps the tags and report that you leave out.
    """
    if click.get_current_context().args:
        raise click.UsageError("give one name and one URL, in quotes")
    if (tags and no_tags) or (report is False and report_at):
        raise click.UsageError("--no-tags excludes --tag, and --no-report excludes --report-at")
    wanted = NewTarget(
        url=to,
        secret=secret,
        tags=tags if tags or no_tags else None,
        report=report_at or report,
        organization=org,
        name=name,
        replace=replace,
    )
    try:
        saved = admin.call("POST", _TARGETS, wanted, reply=SavedTarget)
    except click.ClickException as error:
        if error.message.startswith(("url_invalid", "secret_invalid", "report_invalid")):
            raise click.UsageError(error.message) from None
        raise
    if saved.secret:
        click.echo(saved.secret)
    for warning in saved.warnings:
        print_note(f"Warning: {warning}")


@alert.command("list")
@with_admin()
@click.option("--org", type=ORGANIZATION, help="Only this organization's.")
@json_option
def list_targets(admin: Admin, org: str | None, as_json: bool) -> None:
    """Show the targets, without their URLs."""
    rows = [
        {"org": it.organization, "name": it.name, "kind": it.kind}
        | {"created": to_the_second(it.created_at), "tags": it.tags, "report": it.report}
        for it in _listed(admin, org)
    ]
    print_rows(rows, as_json)


@alert.command("remove")
@with_admin()
@_org_option
@click.argument("name", type=Parsed("name", _name))
def remove_target(admin: Admin, org: str, name: str) -> None:
    """Remove a target and the alerts that wait for it."""
    admin.call("DELETE", _path_of(admin, org, name))


@alert.command("test")
@with_admin()
@_org_option
@click.argument("name", type=Parsed("name", _name))
def test_target(admin: Admin, org: str, name: str) -> None:
    """Send a test message, from the server if one runs. An incident is opened and resolved."""
    result = admin.call("POST", f"{_path_of(admin, org, name)}/test", reply=TestResult)
    if not result.delivered:
        raise click.ClickException(f"not delivered: {printable(result.error or '')}")
    click.echo("Delivered.")
