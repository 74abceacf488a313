"""Tells the alert targets when the cluster has had no leader for a while.

Without the broker, members can't agree on who tells. So each asks the others over HTTP, and leaves
it to any that answers and whose URL sorts before its own. Members that can't reach each other
may all tell.
"""

import math
from contextlib import suppress

import trio

from tocsin.actors.alerts.direct import OUTAGE_SECONDS
from tocsin.actors.alerts.dispatcher import Alerts
from tocsin.persistence.cluster.standing import Standing

_QUIET_SECONDS = 10  # a takeover, or the broker's own election, is over by then
_ASK_SECONDS = 2


class QuorumAlert:
    def __init__(self, standing: Standing, alerts: Alerts) -> None:
        self._standing, self._alerts = standing, alerts
        self._leader_elsewhere = self._left_to_another = False

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._alerts.report_outages, self._trouble)
            nursery.start_soon(self._keep_asking)

    @property
    def _leaderless(self) -> bool:
        return not (self._standing.leading or self._standing.leader)

    def _trouble(self) -> str | None:
        if not self._leaderless or self._leader_elsewhere or self._left_to_another:
            return None
        return "its cluster has no leader, so it cannot record anything"

    async def _keep_asking(self) -> None:
        led_at, telling_from = trio.current_time(), math.inf
        while True:
            now = trio.current_time()
            if not self._leaderless:
                led_at, self._leader_elsewhere, self._left_to_another = now, False, False
            telling_from = min(telling_from, now) if self._trouble() else math.inf
            if now - led_at >= _QUIET_SECONDS:
                urls = [it.url for it in self._standing.members() if it.url != self._standing.url]
                statuses = await ask_whether_they_lead(urls) if urls else {}
                self._leader_elsewhere = 204 in statuses.values()
                # Once it is about to tell, it must not defer: that would be sent as a recovery.
                if trio.current_time() - telling_from < OUTAGE_SECONDS - 2 * _ASK_SECONDS:
                    self._left_to_another = any(url < self._standing.url for url in statuses)
            await trio.sleep(_ASK_SECONDS)


async def ask_whether_they_lead(urls: list[str]) -> dict[str, int]:
    """The status of each that answers. Nothing secret is sent, so any certificate will do."""
    import httpx

    statuses: dict[str, int] = {}

    async def ask(url: str) -> None:
        with suppress(httpx.HTTPError), trio.move_on_after(_ASK_SECONDS):
            statuses[url] = (await client.get(f"{url}/health/ready?for=leader")).status_code

    async with (
        httpx.AsyncClient(verify=False, trust_env=False) as client,
        trio.open_nursery() as nursery,
    ):
        for url in urls:
            nursery.start_soon(ask, url)
    return statuses
