"""Bounds the memory that held events take, at the cost of the tenant that holds the most."""

import heapq
from collections import defaultdict

import trio

from tocsin.actors.limits import Limits
from tocsin.actors.notifications.messages import Lose
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.runtime.system import Runtime


class _Holding:
    """One organization's backlogs. A channel holds as much as its furthest reader is owed."""

    def __init__(self) -> None:
        self.held = 0
        self._backlogs: dict[bytes, list[int]] = defaultdict(list)  # heaps, negated
        self._furthest: list[tuple[int, bytes, bytes]] = []

    def add(self, id: bytes, channel: bytes, backlog: int) -> None:
        self.held += max(backlog - self.held_by(channel), 0)
        heapq.heappush(self._backlogs[channel], -backlog)
        heapq.heappush(self._furthest, (-backlog, id, channel))

    def pop_furthest(self) -> tuple[bytes, bytes]:
        """The subscription, and its channel."""
        _, id, channel = heapq.heappop(self._furthest)
        self.held += heapq.heappop(self._backlogs[channel]) + self.held_by(channel)
        return id, channel

    def held_by(self, channel: bytes) -> int:
        backlogs = self._backlogs.get(channel)
        return -backlogs[0] if backlogs else 0

    def __lt__(self, other: "_Holding") -> bool:
        return self.held > other.held  # a heap has the fullest on top


class _Census:
    """Each organization's holding, and the process's, in which a shared channel counts once."""

    def __init__(self) -> None:
        self.held = 0
        self.holdings: dict[str, _Holding] = defaultdict(_Holding)
        self._holders: dict[bytes, set[_Holding]] = defaultdict(set)
        self._held_by: dict[bytes, int] = defaultdict(int)

    def add(self, id: bytes, state: Subscription, backlog: int) -> None:
        holding, channel = self.holdings[state.owner.organization], state.channel
        holding.add(id, channel, backlog)
        self._holders[channel].add(holding)
        self._set(channel, max(backlog, self._held_by[channel]))

    def pop_furthest(self, holding: _Holding) -> bytes:
        id, channel = holding.pop_furthest()
        self._set(channel, max(holder.held_by(channel) for holder in self._holders[channel]))
        return id

    def _set(self, channel: bytes, held: int) -> None:
        self.held += held - self._held_by[channel]
        self._held_by[channel] = held


class Pressure:
    def __init__(self, limits: Limits, runtime: Runtime, subscriptions: Subscriptions) -> None:
        self._limits, self._runtime, self._subscriptions = limits, runtime, subscriptions
        self._safe_until = min(limits.max_held_per_org, limits.max_held)

    async def relieve(self) -> None:
        """Counts only when enough has been appended since the last count to pass a limit."""
        limits, appended = self._limits, self._subscriptions.channels.appended
        if appended <= self._safe_until:
            return
        census = await self._count()
        fullest = sorted(census.holdings.values()) or [_Holding()]
        victims: list[bytes] = []

        def headroom() -> int:
            return min(limits.max_held_per_org - fullest[0].held, limits.max_held - census.held)

        while headroom() < 0:
            victims.append(census.pop_furthest(fullest[0]))
            heapq.heapreplace(fullest, fullest[0])
            if len(victims) % 256 == 0:
                await trio.lowlevel.checkpoint()
        lose = Lose("held events")
        await self._runtime.tell_many([(self._subscriptions, id, lose) for id in victims])
        self._safe_until = appended + headroom()

    async def _count(self) -> _Census:
        subscriptions, census = self._subscriptions, _Census()
        async for states in subscriptions.in_slices():
            for id, state in states:
                if backlog := state.backlog(subscriptions.channels.end(state.channel)):
                    census.add(id, state, backlog)
        return census
