"""`tocsin verify`, `repair`, `backup`, `restore`, `journal` and `prune`.

Each loads the actors' code only once it runs, which `tocsin --help` can do without.
"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from tocsin.cli.admin.connection import Admin, DirectoryAdmin, one_line, with_admin
from tocsin.cli.display import counted, print_json, printable
from tocsin.cli.options import FOLDER, Duration, data_option
from tocsin.server import control_socket
from tocsin.wire.admin import Prune, Pruned

if TYPE_CHECKING:
    from tocsin.cli.admin.over_http import HttpAdmin


@click.command()
@data_option
def verify(data: Path) -> None:
    """Check every file of a data directory.

    It changes nothing, and works beside a running server. The exit status is 1 if there is damage.
    """
    from tocsin.maintenance.contents import examine, existing

    with one_line():
        found, contents = examine(existing(data))
    for damage in found:
        click.echo(damage)
    if found or contents is None:
        raise click.ClickException("restore a backup, or stop the server and run `tocsin repair`")
    backup = "; it is a backup or a copy that has not been served yet" if contents.restored else ""
    click.echo(f"{data} is sound: {contents.counts()}{backup}")


@click.command()
@data_option
def repair(data: Path) -> None:
    """Keep what can be kept of a damaged data directory.

    Stop the server first. Damaged files are set aside in a folder of the directory, and the
    subscriptions that may have lost an event must reset.
    """
    from tocsin.maintenance.contents import stopped
    from tocsin.maintenance.repair import repair

    with one_line(), stopped(data) as disk:
        for line in repair(disk):
            click.echo(printable(line))


@click.command()
@with_admin()
@click.argument("dest", type=FOLDER)
def backup(admin: "DirectoryAdmin | HttpAdmin", dest: Path) -> None:
    """Copy a server's data, also while it runs.

    DEST is a new or empty folder. See `tocsin restore`.
    """
    from tocsin.maintenance.backup import back_up_directory, back_up_download

    with one_line():
        if isinstance(admin, DirectoryAdmin):
            copy = back_up_directory(admin.data, dest)
        else:
            copy = back_up_download(partial(admin.download, "/v1/admin/backup"), dest)
    size_bytes = sum(file.size_bytes for file in copy.files)
    click.echo(f"Copied {size_bytes:,} bytes of state to {dest}")


@click.command()
@data_option
@click.argument("backup", type=click.Path(exists=True, path_type=Path))
def restore(data: Path, backup: Path) -> None:
    """Put a backup in the place of a directory's data.

    Stop the server first. BACKUP is a folder or a tar file. The tokens, grants and alert targets
    that were revoked in the directory stay so, and every subscription must reset.
    """
    from tocsin.maintenance.restore import restore

    with one_line():
        for line in restore(backup, data):
            click.echo(printable(line))


@click.command()
@data_option
@click.argument("id", required=False)
def journal(data: Path, id: str | None) -> None:
    """Print the retained history as JSON lines.

    ID is a key, a subscription's or a watch's id, or the "actor" of a line. Keys, status ids and
    jobs' output are left out, except for the watch that ID names.
    """
    from tocsin.actors import format_1
    from tocsin.maintenance.contents import existing
    from tocsin.maintenance.history import ID_FORMS, history
    from tocsin.persistence.view import viewing

    if id is not None and not ID_FORMS.fullmatch(id := id.strip().lower()):
        raise click.UsageError('ID is not a key, esub_..., watch_... or the "actor" of a line')
    line = None
    with one_line(), viewing(existing(data).path, format_1.FILES) as view:
        try:
            for line in history(view, id):
                print_json(line)
        except BrokenPipeError:  # as in `| head`
            raise SystemExit(0) from None
    if id and line is None:
        raise click.ClickException("no history of this ID is retained")


@click.command()
@with_admin()
@click.option("--idle", type=Duration(), help="Keys that have had no beat for this long.")
@click.option(
    "--newer", type=Duration(), help="Keys that were created or started within this time."
)
@click.option("--dry-run", is_flag=True, help="Count them, and change nothing.")
def prune(admin: Admin, idle: float | None, newer: float | None, dry_run: bool) -> None:
    """Drop unwatched keys after a flood.

    A key must match every option that is given: `--newer 6h --idle 1h` drops those that began in
    the last six hours and then fell silent.
    """
    if idle is None and newer is None:
        raise click.UsageError("say which keys with --idle, --newer or both; --idle 0 is all")
    with one_line(), ExitStack() as stack:
        if isinstance(admin, DirectoryAdmin) and not (admin.data / control_socket.NAME).exists():
            from tocsin.maintenance.backup import back_up_directory
            from tocsin.maintenance.contents import existing

            existing(admin.data)
            if dry_run:  # on a copy: to open the log would add to it, or even migrate it
                copy = Path(stack.enter_context(TemporaryDirectory()))
                back_up_directory(admin.data, copy)
                admin = DirectoryAdmin(copy)
        pruned = admin.call("POST", "/v1/admin/prune", Prune(idle, newer, dry_run), reply=Pruned)
    verb = "Would drop" if dry_run else "Dropped"
    click.echo(f"{verb} {counted(pruned.dropped, 'key', 'keys')}, which leaves {pruned.left:,}")
