"""`tocsin run`: a command, reported as a job."""

import click

from tocsin.cli.child import Child
from tocsin.cli.options import Duration, option
from tocsin.cli.remote import with_client
from tocsin.client import Client
from tocsin.client.job import DEFAULT_BEAT_SECONDS
from tocsin.client.keys import checked_key
from tocsin.wire.durations import format_duration


@click.command(context_settings={"allow_interspersed_args": False})
@option("--key", required=True, help="The job's key, from `tocsin key new` or `watch set`.")
@option(
    "--beat-every",
    type=Duration(0.01),
    default=format_duration(DEFAULT_BEAT_SECONDS),
    help="The time between beats.",
)
@click.option("--withhold-output", is_flag=True, help="Report a failure without its output.")
@click.argument("command", nargs=-1, required=True)
@with_client(retry="15s", credentials=False)
def run(
    client: Client, key: str, beat_every: float, withhold_output: bool, command: tuple[str, ...]
) -> None:
    """Run COMMAND as a monitored job.

    Its output, signals and exit code pass through, and it runs even if the server is down.
    """
    key = checked_key(key)
    child = Child(command)
    with client.job(key, every=beat_every) as job:
        exit_code = child.run()
        if exit_code != 0:
            job.fail(exit_code, "" if withhold_output else child.last_output)
    raise SystemExit(exit_code)
