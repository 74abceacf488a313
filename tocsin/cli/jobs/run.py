"""`tocsin run`: a command, reported as a job."""

import os
import sys
from typing import Any

import click

from tocsin.cli.display import printable
from tocsin.cli.jobs.child import ChildProcess
from tocsin.cli.jobs.transcript import Transcript
from tocsin.cli.options import Duration, option
from tocsin.cli.remote import connect, connection_options
from tocsin.client.calls.caller import log
from tocsin.client.job import DEFAULT_BEAT_SECONDS
from tocsin.client.keys import checked_key
from tocsin.wire.durations import format_duration


class _DurationOrDefault(Duration):
    """A bad variable may be meant for another program, and must not keep the job from running."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return super().convert(value, param, ctx)
        except click.BadParameter as error:
            if param is None or os.environ.get(str(param.envvar)) != value:
                raise
            log.warning("tocsin: %s is ignored: %s", param.envvar, printable(error.message))
            return super().convert(param.default, param, ctx)


@click.command(context_settings={"allow_interspersed_args": False})
@option("--key", required=True, help="The job's key. TOCSIN_KEY keeps it out of the process list.")
@option(
    "--beat-every",
    type=_DurationOrDefault(0.01),
    default=format_duration(DEFAULT_BEAT_SECONDS),
    help="The time between beats.",
)
@click.option("--withhold-output", is_flag=True, help="Report a failure without its output.")
@click.option("--send-output", is_flag=True, help="Send the output of a success too.")
@click.argument("command", nargs=-1, required=True)
@connection_options(retry="15s", credentials=False, duration=_DurationOrDefault)
def run(
    key: str,
    beat_every: float,
    withhold_output: bool,
    send_output: bool,
    command: tuple[str, ...],
    **connection: Any,
) -> None:
    """Run COMMAND as a monitored job.

    Its output, signals and exit code pass through, and it runs even if it cannot be reported.
    """
    if withhold_output and send_output:
        raise click.UsageError("give --withhold-output or --send-output, not both")
    try:
        key = checked_key(key)
    except ValueError as error:
        # After `--key $UNSET` the command has lost its first word, and the rest must not run.
        raise click.UsageError(str(error)) from None
    transcript = Transcript()
    child = ChildProcess(command, transcript.add)
    try:
        client = connect(**connection)
    except ValueError as error:
        log.warning("the job goes on, but cannot be reported: %s", error)
        exit_code = child.run()
    else:
        with client, client.job(key, every=beat_every) as job:
            exit_code = child.run()
            if exit_code != 0:
                job.fail(exit_code, "" if withhold_output else transcript.text())
            elif send_output:
                job.set_output(transcript.text())
    _drop_unwritable_warnings()
    child.share_ctrl_c()
    raise SystemExit(exit_code)


def _drop_unwritable_warnings() -> None:
    """If they were still in the buffer at exit, Python would replace the exit code with 120."""
    try:
        if sys.stderr:
            sys.stderr.flush()
    except OSError:
        sys.stderr = None
