"""Bounds the memory that held events take, at the cost of the tenant that holds the most."""

import heapq
from collections import defaultdict

import trio

from tocsin.actors.limits import Limits
from tocsin.actors.notifications.messages import Lose
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.runtime.system import Runtime


class _Holding:
    """One organization's backlogs. A channel holds as much as its furthest reader is owed."""

    def __init__(self) -> None:
        self.held = 0
        self._backlogs: dict[bytes, list[int]] = defaultdict(list)  # heaps, negated
        self._furthest: list[tuple[int, bytes, bytes]] = []

    def add(self, id: bytes, channel: bytes, backlog: int) -> None:
        self.held -= self._held_by(channel)
        heapq.heappush(self._backlogs[channel], -backlog)
        heapq.heappush(self._furthest, (-backlog, id, channel))
        self.held += self._held_by(channel)

    def pop_furthest(self) -> bytes:
        _, id, channel = heapq.heappop(self._furthest)
        self.held += heapq.heappop(self._backlogs[channel]) + self._held_by(channel)
        return id

    def _held_by(self, channel: bytes) -> int:
        backlogs = self._backlogs[channel]
        return -backlogs[0] if backlogs else 0


class Pressure:
    def __init__(self, limits: Limits, runtime: Runtime, subscriptions: Subscriptions) -> None:
        self._limits, self._runtime, self._subscriptions = limits, runtime, subscriptions
        self._safe_until = min(limits.max_held_per_org, limits.max_held)

    async def relieve(self) -> None:
        """Counts only when enough has been appended since the last count to pass a limit."""
        limits, appended = self._limits, self._subscriptions.channels.appended
        if appended <= self._safe_until:
            return
        holdings, everyone = await self._count()
        victims: set[bytes] = set()
        while holdings:
            most = max(holdings, key=lambda holding: holding.held)
            excess = max(most.held - limits.max_held_per_org, everyone - limits.max_held)
            if excess <= 0 or not most.held:
                headroom = -excess
                break
            before = most.held
            victims.add(most.pop_furthest())
            everyone -= before - most.held
            if len(victims) % 256 == 0:
                await trio.lowlevel.checkpoint()
        else:
            headroom = min(limits.max_held_per_org, limits.max_held)
        lose = Lose("held events")
        await self._runtime.tell_many([(self._subscriptions, id, lose) for id in sorted(victims)])
        self._safe_until = appended + (0 if victims else headroom)

    async def _count(self) -> tuple[list[_Holding], int]:
        """Each organization's holding, and the process's, in which a shared channel counts once."""
        subscriptions = self._subscriptions
        holdings: dict[str, _Holding] = defaultdict(_Holding)
        everyone = _Holding()
        async for states in subscriptions.in_slices():
            for id, state in states:
                if backlog := state.backlog(subscriptions.channels.end(state.channel)):
                    holdings[state.owner.organization].add(id, state.channel, backlog)
                    everyone.add(id, state.channel, backlog)
        return list(holdings.values()), everyone.held
