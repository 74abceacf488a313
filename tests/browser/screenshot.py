"""Draws the README's picture: python -m tests.browser.screenshot docs/img/dashboard.png"""

import random
import sys
import tempfile
import time
from pathlib import Path

import trio
import trio.testing

from tests.browser.chromium import chromium, sign_in
from tests.support.in_process import NEW_YEAR, running_server, trio_clock
from tests.support.processes import Server, tocsin
from tests.support.receivers import HttpReceiver

HOUR, DAY = 3_600, 86_400
PAST = 14 * DAY
OUTPUT = "pg_dump: error: could not write to output file: No space left on device\n"
# The hours between runs, the usual seconds of one, tags, and how the last one goes.
JOBS = {
    "database-backup": (24, 700, "prod db", "fails"),
    "invoice-export": (12, 95, "prod billing", "skips"),
    "search-reindex": (8, 1_500, "prod", "hangs"),
    "certificate-renewal": (24, 8, "infra", "succeeds"),
    "exchange-rates": (6, 3, "billing", "succeeds"),
    "log-rotation": (24, 41, "infra", "succeeds"),
    "warehouse-sync": (12, 1_200, "prod db", "runs"),
}


def signals(key, hours, usual, ending, chance):
    """(seconds from the beginning, path), for each of a job's runs."""
    ago = {"runs": 600, "hangs": 2.4 * HOUR, "skips": (hours + 0.8) * HOUR}
    last = PAST - ago.get(ending, chance.uniform(1, 5) * HOUR)
    for age in range(12):
        start = last - age * hours * HOUR
        yield start, f"/ping/{key}/start"
        if age or ending not in ("runs", "hangs"):
            fails = ending == "fails" and age in (0, 5)
            yield start + usual * chance.uniform(0.5, 1.3), f"/ping/{key}/{int(fails)}"


async def live_through_two_weeks(data, clock):
    offset, chance = time.time() - PAST - NEW_YEAR, random.Random(4)
    async with running_server(data, clock=trio_clock(offset)) as server:
        server.http.headers["connection"] = "close"  # none would outlive a jump of the clock
        account = server.account("admin", "production")

        async def create(name, tags, **rules):
            body = {"tags": tags.split(), **rules}
            return (await account.request("PUT", f"/v1/watches/{name}", body)).json()["key"]

        due = []
        for name, (hours, usual, tags, ending) in JOBS.items():
            key = await create(name, tags, every=hours * HOUR, retire="1h")
            due += signals(key, hours, usual, ending, chance)
        for at, path in sorted(due):
            clock.jump(at - trio.current_time())
            await server.http.post(path, content=OUTPUT if path.endswith("/1") else "")
        clock.jump(PAST - 20 - trio.current_time())
        await server.http.post(f"/{await create('queue-worker', 'prod', expire='5m')}")
        await create("monthly-report", "billing", cron="0 6 1 * *", timezone="Europe/Berlin")
        await create("staging-refresh", "staging", cron="30 2 * * 1-5")
        await account.request("POST", "/v1/watches/staging-refresh/pause", {"duration": "3d"})
        return account.token


def prepare(server):
    clock = trio.testing.MockClock()
    server.data.mkdir()
    return trio.run(live_through_two_weeks, server.data, clock, clock=clock)


def main(target):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        token = prepare(server)
        with server, HttpReceiver() as receiver, chromium() as browser:
            tocsin(
                "alert", "add", "--data", server.data, "--org", "production", "ops", receiver.url
            )
            size = {"width": 1360, "height": 600}
            page = browser.new_page(viewport=size, device_scale_factor=1.25)
            sign_in(page, server.url, token)
            page.mouse.move(0, 0)
            page.screenshot(path=Path(target), full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
