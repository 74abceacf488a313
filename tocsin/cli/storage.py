"""`tocsin verify`, `repair`, `backup`, `journal` and `prune`.

Each loads the actors' code only once it runs, which `tocsin --help` can do without.
"""

import time
from pathlib import Path

import click

from tocsin.cli.display import counted, print_json
from tocsin.cli.errors import one_line
from tocsin.cli.options import Duration, data_option
from tocsin.persistence.errors import StorageError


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
    backup = "; it is a backup that has not been served yet" if contents.restored else ""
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
            click.echo(line)


@click.command()
@data_option
@click.argument("dest", type=click.Path(file_okay=False, path_type=Path))
def backup(data: Path, dest: Path) -> None:
    """Copy a data directory, also while it is served.

    DEST is a new or empty folder. To restore, serve it: every subscription must then reset.
    """
    from tocsin.maintenance.contents import existing
    from tocsin.persistence.backup import back_up
    from tocsin.persistence.directory import prepare_directory
    from tocsin.persistence.view import viewing

    with one_line():
        disk = existing(data)
        if dest.exists() and {each.name for each in dest.iterdir()} - {"lost+found"}:
            raise StorageError(f"{dest} is not empty; name a new folder")
        if dest.resolve().is_relative_to(data.resolve()):
            raise StorageError(f"{dest} would be lost with {data}; name a folder outside it")
        with viewing(data) as view:
            beside: dict[str, bytes] = {
                n: disk.read(n) for n in ("access", "alerts", "admin.token") if n in disk.names()
            }
            copy = back_up(view, prepare_directory(dest), beside)
    size_bytes = sum(file.size_bytes for file in copy.files)
    click.echo(f"Copied {size_bytes:,} bytes of state to {dest}")


@click.command()
@data_option
@click.argument("id", required=False)
def journal(data: Path, id: str | None) -> None:
    """Print the retained history as JSON lines.

    ID is a key, a subscription's or a watch's id, or the "actor" of a line. Keys, status ids and
    jobs' output are left out, except for the watch that ID names.
    """
    from tocsin.maintenance.contents import existing
    from tocsin.maintenance.history import ID_FORMS, history
    from tocsin.persistence.view import viewing

    if id is not None and not ID_FORMS.fullmatch(id := id.strip().lower()):
        raise click.UsageError('ID is not a key, esub_..., watch_... or the "actor" of a line')
    line = None
    with one_line(), viewing(existing(data).path, ("access", "alerts")) as view:
        try:
            for line in history(view, id):
                print_json(line)
        except BrokenPipeError:  # as in `| head`
            raise SystemExit(0) from None
    if id and line is None:
        raise click.ClickException("no history of this ID is retained")


@click.command()
@data_option
@click.option("--idle", type=Duration(), help="Keys that have had no beat for this long.")
@click.option("--newer", type=Duration(), help="Keys whose reset is no older than this.")
@click.option("--dry-run", is_flag=True, help="Count them, and change nothing.")
def prune(data: Path, idle: float | None, newer: float | None, dry_run: bool) -> None:
    """Drop unwatched keys after a flood.

    Stop the server first, unless it is a dry run. A key must match every option that is given:
    `--newer 6h --idle 1h` drops those that began in the last six hours and then fell silent.
    """
    from tocsin.maintenance.contents import Contents, existing, stopped
    from tocsin.maintenance.pruning import drop_unwatched_keys
    from tocsin.persistence.view import viewing

    if idle is None and newer is None:
        raise click.UsageError("say which keys with --idle, --newer or both; --idle 0 is all")
    now = time.time()

    def chosen(reset: int, refresh: int) -> bool:
        silent = idle is None or max(now - refresh / 1000, 0) >= idle
        return silent and (newer is None or now - reset / 1000 <= newer)

    with (
        one_line(),
        viewing(existing(data).path, ("access", "alerts")) if dry_run else stopped(data) as disk,
    ):
        contents = Contents.load(disk)
        dropped = drop_unwatched_keys(contents, chosen)
        if dropped and not dry_run:
            contents.save(disk)
    verb, left = "Would drop" if dry_run else "Dropped", contents.actors.keys.count()
    click.echo(f"{verb} {counted(dropped, 'key', 'keys')}, which leaves {left:,}")
