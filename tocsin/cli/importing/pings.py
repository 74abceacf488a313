"""Jobs that ping a watch by themselves, as after a move from Healthchecks."""

import re
from collections.abc import Sequence

from tocsin.cli.importing.job import Job
from tocsin.client import Watch
from tocsin.client.settings import KEY_FORM

_HOSTED = re.compile(r"(?:https?://)?(?<![\w.-])hc-ping\.com/")


def leave_to_their_pings(
    jobs: Sequence[Job], watches: Sequence[Watch], ping_key: str | None, url: str
) -> None:
    """Such a job gets no second watch. Its pings to hc-ping.com are pointed at the server."""
    by_key = {watch.key: watch for watch in watches}
    by_slug = {watch.slug or watch.name: watch for watch in watches}
    base = f"{url}/ping"
    for job in jobs:
        if job.schedule is None or job.wrap is None:
            continue
        found = [by_key.get(key[0]) for key in KEY_FORM.finditer(job.command.lower())]
        if ping_key:
            slug_form = rf"{re.escape(ping_key)}(?:/|\s+--?slug[=\s]+)([\w-]+)"
            found += map(by_slug.get, re.findall(slug_form, job.command))
        if not (pinged := [watch.name for watch in found if watch]):
            continue
        job.leave_out(f"it has the watch {pinged[0]!r}")
        # Some of the URLs may be of checks that have not come over, or be set on another line.
        hosted = len(_HOSTED.findall(job.command))
        if 0 < hosted == len(_HOSTED.findall(job.text)) <= len(pinged):
            job.text = (base.replace("%", r"\%") + "/").join(_HOSTED.split(job.text))
            job.notes = [f"it has the watch {pinged[0]!r}, and now pings it here"]
        elif hosted or f"{url}/" not in job.command:
            job.notes.append(f"see that its pings go to {base}, which the line does not show")
