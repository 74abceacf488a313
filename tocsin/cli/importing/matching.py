"""Giving each job its watch: the one that an earlier import made, or a new one."""

import hashlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tocsin.cli.importing.job import USUAL_GRACE_SECONDS, Job
from tocsin.cli.watches.plan import Step, step_for
from tocsin.client import Watch, new_key
from tocsin.client.watches import checked_name
from tocsin.wire.watch_edits import Fields

# `tocsin run` beats every 10 s, so a run that is silent for this long has been killed.
_EXPIRE = "5m"
_LONGEST_STEM = 190


def plan_jobs(
    jobs: Sequence[Job], watches: Sequence[Watch], tags: tuple[str, ...]
) -> Iterator[tuple[Job, Step]]:
    """A job that cannot have a watch gets a note in place of a step."""
    by_key = {watch.key: watch for watch in watches}
    by_slug = {watch.slug: watch for watch in watches}
    names = {watch.name for watch in watches}
    uses = Counter(job.key for job in jobs)
    slugs_taken = {by_key[key].slug for key in uses if key in by_key}
    for job in jobs:
        if job.schedule is None:
            continue
        if job.key and uses[job.key] > 1:
            job.leave_out("another job has the same key, and a watch has only one schedule")
            continue
        slug = next(it for it in _slugs(job) if it not in slugs_taken)
        old = by_key.get(job.key) if job.key else by_slug.get(slug)
        name = old.name if old else _free_name(job.name, names)
        fields = job.schedule | _grace(job, old)
        fields["tags"] = (*(old.tags if old else ()), *tags)
        if old is None:
            fields |= {"key": job.key or new_key(), "slug": slug, "description": job.description}
            fields["expire"] = _EXPIRE if job.beats else None
        try:
            step = step_for(checked_name(name), old, fields)
        except ValueError as error:
            job.leave_out(str(error), is_mistake=True)
            continue
        names.add(name)
        slugs_taken.add(old.slug if old else slug)
        yield job, step


def _slugs(job: Job) -> Iterator[str]:
    """Slugs to try for a job. The next import finds the watch by it, even after a rename."""
    stem = re.sub("[^a-z0-9]+", "-", job.name.lower()).strip("-")[:80]
    mark = hashlib.sha256("\0".join(job.identity).encode(errors="replace")).hexdigest()[:8]
    yield f"{stem}-{mark}"
    yield from (f"{stem}-{mark}-{number}" for number in itertools.count(2))


def _free_name(name: str, taken: set[str]) -> str:
    stem = name[:_LONGEST_STEM].strip()
    numbered = (f"{stem} ({number})" for number in itertools.count(2))
    return next(it for it in itertools.chain([stem], numbered) if it not in taken)


def _grace(job: Job, old: Watch | None) -> Fields:
    """A grace that covers the scheduler's delay. The watch keeps its own if that is enough."""
    if old is not None and old.grace > job.delay_seconds:
        return {}
    return {"grace": USUAL_GRACE_SECONDS + math.floor(job.delay_seconds)}
