"""Crontabs and systemd timers: from their files to watches, and to the lines to install."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from tocsin.cli.display import print_json, print_note, printable
from tocsin.cli.importing.crontab import has_users, read_crontab
from tocsin.cli.importing.job import Job, Setting
from tocsin.cli.importing.matching import plan_jobs
from tocsin.cli.importing.pings import leave_to_their_pings
from tocsin.cli.importing.timers import read_timer
from tocsin.cli.importing.units import Unit, find_unit, is_listing, is_of_a_user, split_listing
from tocsin.cli.watches.plan import Step, carry_out
from tocsin.cli.watches.views import difference_lines
from tocsin.client import Client
from tocsin.wire.watches import Initial


def read_jobs(
    path: Path | None, text: str, format: str | None, setting: Setting, among_others: bool
) -> list[Job]:
    """The jobs of one file, which may be one `among_others`. Standard input has no path."""
    is_unit = (path is not None and path.suffix == ".timer") or Unit(text).section("Timer")
    if format == "systemd" or (format is None and is_unit):
        return _timers(path, text, setting)
    if path is not None and path.suffix == ".service":
        if not among_others:
            raise ValueError(f"{path.name} has no schedule: give its timer")
        return []
    if path is not None and path.is_relative_to("/var/spool/cron"):
        setting = replace(setting, user=path.name)
    with_users = has_users(text, path) if format is None else format == "system-crontab"
    comment = f"# {printable(str(path))}\n" if among_others else ""
    heading = Job(str(path or "standard input"), comment)
    if with_users is None:
        heading.notes.append(
            "read as a user's crontab; if each command begins with the name of a user,"
            " give --format system-crontab"
        )
    label = f"{path}, " if among_others else ""
    jobs = read_crontab(text, label, bool(with_users), setting)
    for job in jobs:
        job.text += "\n"
    return [heading, *jobs]


def _timers(path: Path | None, text: str, setting: Setting) -> list[Job]:
    if path is not None and path.suffix == ".timer":
        find = partial(find_unit, folder=path.parent)
        return [read_timer(path.name, find, is_of_a_user(path.parent), setting)]
    if not is_listing(text):
        raise ValueError("a timer needs its name: give NAME.timer, or what `systemctl cat` prints")
    units, of_user = split_listing(text), is_of_a_user(Path(text.lstrip().partition("\n")[0]))
    return [read_timer(it, units.get, of_user, setting) for it in units if it.endswith(".timer")]


def import_jobs(
    client: Client,
    jobs: Sequence[Job],
    *,
    tags: tuple[str, ...],
    paused: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Standard output gets only what is to be installed."""
    if not any(job.schedule or job.is_left_out for job in jobs):
        raise ValueError("there are no jobs in it")
    watches = client.list_watches()
    if not all(watch.key for watch in watches):
        raise click.ClickException("importing needs a token with the permission `watch`")
    leave_to_their_pings(jobs, watches, client.get_ping_key(), client.url)
    steps = {id(job): step for job, step in plan_jobs(jobs, watches, tags)}
    initial = Initial(paused=True, until_signal=True) if paused else None
    carry_out(client, list(steps.values()), dry_run, initial)
    rows = []
    for job in jobs:
        step = steps.get(id(job))
        if step and step.error:
            job.leave_out(step.error, is_mistake=True)
        elif step and step.key and job.wrap:
            job.text = job.wrap(step.key) + "\n"
        if step or job.notes:
            row = step.as_json() if step else {"result": "skipped" if job.is_left_out else "note"}
            rows.append(row | {"place": job.place, "text": job.text, "notes": job.notes})
        for line in [] if as_json else _report(job, step, dry_run):
            print_note(f"{job.place}: {line}")
    if as_json:
        print_json(rows)
    else:
        click.echo("".join(job.text for job in jobs).encode(), nl=False)
    if mistakes := sum(job.is_mistake for job in jobs):
        raise click.ClickException(f"{mistakes:,} could not be imported; the others were taken")


def _report(job: Job, step: Step | None, dry_run: bool) -> list[str]:
    if step is None or step.error:
        return job.notes
    verdict = f"{step.name!r} {'would be' if dry_run else 'is'} {step.result}"
    if step.result == "updated":
        verdict += f" ({'; '.join(difference_lines(step.changes))})"
    return [verdict + ("" if job.wrap else "; it already calls tocsin"), *job.notes]
