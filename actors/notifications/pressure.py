"""Keeps held events and idempotency keys within their limits, at the cost of whoever has most."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import chain

import trio

from tocsin.actors.limits import Limits
from tocsin.actors.notifications.idempotency import IdempotencyKeys, Trim
from tocsin.actors.notifications.messages import Lose
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.notifications.windows import Shed
from tocsin.actors.runtime.kind import Addressed, Tick
from tocsin.actors.runtime.system import Runtime

_READERS_PER_SLICE = 256
# A count that finds nothing is not repeated for a second for each this many readers in it.
_READERS_PER_SECOND = 10_000


class _Owed:
    """How many different events of one channel some readers are owed, as they are taken away."""

    def __init__(self, readers: Collection[Subscription], end: int) -> None:
        self._handed = Counter(reader.handed for reader in readers)
        self._leased = Counter(chain.from_iterable(reader.leases for reader in readers))
        self._first, self._end = min(self._handed), end  # every event in between is owed
        self.count = end - self._first + sum(each < self._first for each in self._leased)

    def remove(self, reader: Subscription) -> int:
        """Returns how many events only this reader was owed."""
        freed = 0
        for position in reader.leases:
            self._leased[position] -= 1
            freed += position < self._first and not self._leased[position]
        self._handed[reader.handed] -= 1
        while self._first < self._end and not self._handed[self._first]:
            freed += not self._leased[self._first]
            self._first += 1
        self.count -= freed
        return freed


class _Holding:
    """What one organization's subscriptions are owed."""

    def __init__(self) -> None:
        self.held = 0
        self.furthest: list[tuple[int, bytes, Subscription, _Owed, _Owed]] = []  # a heap

    def __lt__(self, other: "_Holding") -> bool:
        return self.held > other.held  # a heap has the fullest on top


class _Census:
    """Each organization's holding, and their total, in which an event that they share is one."""

    def __init__(self) -> None:
        self.held = self.readers = 0
        self.holdings: dict[str, _Holding] = defaultdict(_Holding)

    def add_channel(self, readers: Iterable[tuple[bytes, Subscription]], end: int) -> None:
        groups: dict[str, dict[bytes, Subscription]] = defaultdict(dict)
        for id, reader in readers:
            self.readers += 1
            if reader.backlog(end):
                groups[reader.owner.organization][id] = reader
        if not groups:
            return
        to_all = _Owed([reader for group in groups.values() for reader in group.values()], end)
        self.held += to_all.count
        for organization, group in groups.items():
            holding, to_group = self.holdings[organization], _Owed(group.values(), end)
            holding.held += to_group.count
            for id, reader in group.items():
                entry = -reader.backlog(end), id, reader, to_group, to_all
                heapq.heappush(holding.furthest, entry)

    async def remove_furthest(self, holding: _Holding) -> bytes:
        _, id, reader, to_group, to_all = heapq.heappop(holding.furthest)
        holding.held -= to_group.remove(reader)
        self.held -= to_all.remove(reader)
        await trio.lowlevel.checkpoint()
        return id


class Pressure:
    def __init__(
        self,
        limits: Limits,
        runtime: Runtime,
        subscriptions: Subscriptions,
        idempotency: IdempotencyKeys,
    ) -> None:
        self._limits, self._runtime, self._idempotency = limits, runtime, idempotency
        self._subscriptions, self._channels = subscriptions, subscriptions.channels
        self._backlog_limits: dict[str, int] | None = None
        self._rounds_to_skip = 0

    async def relieve(self) -> None:
        """Call it once a second."""
        await self._review_if_limits_changed()
        await self._limit_windows()
        await self._limit_held_events()
        await self._limit_idempotency_keys()

    async def _review_if_limits_changed(self) -> None:
        """A backlog is otherwise compared with its limit only when it grows."""
        limits = {name: own.max_backlog for name, own in self._limits.by_organization.items()}
        if limits != self._backlog_limits:
            async for states in self._channels.in_slices():
                reviews = [(self._channels, id, Tick()) for id, state in states if state.held]
                await self._runtime.tell_many(reviews)
            self._backlog_limits = limits

    async def _limit_windows(self) -> None:
        """Windows give way before subscriptions do: the fullest organization's, longest first."""
        channels, limits = self._channels, self._limits
        held = sum(channels.held.values())
        limit_of = {name: limits.of(name).max_held_per_org for name in channels.windows}
        if held <= min([limits.max_held, *limit_of.values()]):
            return
        lengths: dict[str, list[tuple[int, bytes, int]]] = defaultdict(list)
        for id, channel in channels.with_windows():
            if channel.window and (length := channel.queue.end - channel.window.first):
                lengths[channel.window.organization].append((length, id, channel.queue.end))
        totals = {name: sum(each[0] for each in own) for name, own in lengths.items()}
        sheds: list[Addressed] = []
        for name in sorted(totals, key=totals.__getitem__, reverse=True):
            for length, id, end in sorted(lengths[name], reverse=True):
                if held <= limits.max_held and totals[name] <= limit_of[name]:
                    break
                held, totals[name] = held - length, totals[name] - length
                sheds += (channels, id, Shed(end)), (channels, id, Tick())
        await self._runtime.tell_many(sheds)

    async def _limit_held_events(self) -> None:
        limits = self._limits
        self._rounds_to_skip -= 1
        if sum(self._channels.held.values()) > limits.max_held:
            census = await self._count(self._subscriptions.readers)
        elif self._rounds_to_skip < 0:
            census = await self._count(self._channels_of_suspects())
        else:
            return
        victims = []
        for organization, holding in census.holdings.items():
            while holding.held > limits.of(organization).max_held_per_org:
                victims.append(await census.remove_furthest(holding))
        fullest = sorted(census.holdings.values())
        while census.held > limits.max_held:
            victims.append(await census.remove_furthest(fullest[0]))
            heapq.heapreplace(fullest, fullest[0])
        lose = Lose("held events")
        await self._runtime.tell_many([(self._subscriptions, id, lose) for id in victims])
        self._rounds_to_skip = 0 if victims else census.readers // _READERS_PER_SECOND

    def _channels_of_suspects(self) -> set[bytes]:
        """An organization can be over its limit only if the owners that it reads hold more."""
        subscriptions, held = self._subscriptions, self._channels.held
        return {
            state.channel
            for organization, owners in subscriptions.owners_read.items()
            if sum(held.get(owner, 0) for owner in owners)
            > self._limits.of(organization).max_held_per_org
            for id in subscriptions.by_organization[organization]
            if (state := subscriptions.get(id))
        }

    async def _count(self, channels: Iterable[bytes]) -> _Census:
        census, paused_at = _Census(), 0
        for id in list(channels):
            census.add_channel(self._subscriptions.readers_of(id), self._channels.end(id))
            if census.readers >= paused_at + _READERS_PER_SLICE:
                paused_at = census.readers
                await trio.lowlevel.checkpoint()
        return census

    async def _limit_idempotency_keys(self) -> None:
        """Publishes trim as they go. This is for what is left when they slow down."""
        keys, runtime = self._idempotency, self._runtime
        async for states in keys.in_slices():
            now = runtime.clock.now()
            for id in [id for id, state in states if keys.excess(state, now)]:
                # A bounded share of each round, so that held events are not left unchecked.
                for _ in range(256):
                    if not await runtime.ask(keys, id, Trim()):
                        break
