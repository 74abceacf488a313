"""Keeps a courier at work for each target, and tells them how the watches stand."""

import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from tocsin.actors.alerts import news, senders
from tocsin.actors.alerts.courier import Courier, TargetStatistics
from tocsin.actors.alerts.inbox import Inbox
from tocsin.actors.alerts.notices import Sender
from tocsin.actors.alerts.progress import Close, Open, Progresses
from tocsin.actors.alerts.roster import Roster
from tocsin.actors.alerts.targets import Target, TargetRecords
from tocsin.actors.limits import Limits
from tocsin.actors.notifications.messages import NewEpoch
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import MINUTE
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import Addressed
from tocsin.actors.runtime.supervisor import Child
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.state import Watch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlertStatistics:
    targets: Sequence[TargetStatistics]
    # By organization: each name that no target has, and how many watches give it.
    unknown_targets: Mapping[str, Mapping[str, int]]


class Alerts:
    def __init__(
        self, limits: Limits, runtime: Runtime, subscriptions: Subscriptions, watches: Watches
    ) -> None:
        self.progresses = Progresses(subscriptions)
        self._limits, self._runtime = limits, runtime
        self._subscriptions, self._watches = subscriptions, watches
        self._rosters: dict[str, Roster] = defaultdict(Roster)
        self._couriers: dict[str, dict[str, Courier]] = {}  # by organization and id
        self._scopes: dict[Courier, trio.CancelScope] = {}
        self._wanted: dict[str, Target] = {}
        self._bell = Doorbell()
        self._quiet_until: float = float("inf")  # trouble that is being loaded is not news

    def adopt(self, records: TargetRecords) -> None:
        self._wanted = {target.id: target for target in records.targets}
        self._bell.ring()

    @asynccontextmanager
    async def running(
        self, records: TargetRecords, sender_for: Callable[[Target], Sender] = senders.sender_for
    ) -> AsyncIterator[None]:
        """Every target has subscribed before the block begins, if the disk takes writes."""
        for table in self._watches.tables:
            for watch in table.values():
                self._observe(None, watch)
        self._watches.on_commit = self._observe
        self._sender_for, self._quiet_until = sender_for, 0
        self.adopt(records)
        async with trio.open_nursery() as nursery:
            await self._follow(nursery)
            nursery.start_soon(self._keep_following, nursery)
            try:
                yield
            finally:
                nursery.cancel_scope.cancel()

    async def _keep_following(self, nursery: trio.Nursery) -> None:
        while True:
            await self._bell.wait()
            while not await self._follow(nursery):
                await trio.sleep(1)

    async def _follow(self, nursery: trio.Nursery) -> bool:
        """Make the subscriptions and the couriers match the targets; False if that must wait."""
        wanted = self._wanted
        for courier in [each for each in self._scopes if each.target.id not in wanted]:
            self._scopes.pop(courier).cancel()
            del self._couriers[courier.target.organization][courier.target.id]
        self._name_targets(list(wanted.values()))
        try:
            await self._runtime.tell_many(self._openings_and_closings(wanted))
        except Unavailable:
            return False
        for target in wanted.values():
            couriers = self._couriers.setdefault(target.organization, {})
            if target.id not in couriers:
                courier = couriers[target.id] = self._new_courier(target)
                self._scopes[courier] = trio.CancelScope()
                nursery.start_soon(self._supervise, courier, self._scopes[courier])
            elif couriers[target.id].target != target:
                couriers[target.id].retarget(target)
        return True

    def _name_targets(self, targets: list[Target]) -> None:
        names: dict[str, set[str]] = defaultdict(set)
        for target in targets:
            names[target.organization].add(target.name)
        for organization in {*names, *self._rosters}:
            roster = self._rosters[organization]
            if roster.targets != names[organization]:
                roster.targets = frozenset(names[organization])
                for courier in self._couriers.get(organization, {}).values():
                    courier.reroute()

    def _openings_and_closings(self, wanted: Mapping[str, Target]) -> list[Addressed]:
        kind = self.progresses
        gone = [id for table in kind.tables for id in table if id.decode() not in wanted]
        return [
            *((kind, id, Close()) for id in gone),
            *(
                (kind, id.encode(), Open(target.organization, target.name, NewEpoch.random()))
                for id, target in wanted.items()
            ),
        ]

    def _new_courier(self, target: Target) -> Courier:
        runtime, roster = self._runtime, self._rosters[target.organization]
        inbox = Inbox(target, roster, runtime, self._subscriptions, self._watches)
        window = self._limits.max_unacknowledged
        return Courier(target, roster, inbox, runtime, self.progresses, window, self._sender_for)

    async def _supervise(self, courier: Courier, scope: trio.CancelScope) -> None:
        # Pauses that long never use up the budget: one target's fault must not end the process.
        child = Child("alert courier", courier.run, first_pause_seconds=1, longest_pause_seconds=60)
        with scope:
            async with self._runtime.supervisor.running([child]):
                await trio.sleep_forever()

    def _observe(self, old: Watch | None, new: Watch | None) -> None:
        """Called within a watch's turn, so it must be quick."""
        watch = new or old
        if watch is None:
            return
        if old is None or new is None or old.rules is not new.rules:
            self._rosters[watch.organization].count_names(old, -1)
            self._rosters[watch.organization].count_names(new, +1)
        was, trouble = old and old.status.announced, new and new.status.announced
        if not (was or trouble):
            return
        roster = self._rosters[watch.organization]
        if trouble:
            roster.troubled[watch.id] = watch
        else:
            del roster.troubled[watch.id]
        if was != trouble:
            now = roster.stirred_at = self._runtime.clock.now()
            if trouble and watch.rules.alerts and now >= self._quiet_until:
                self._check_names(watch, roster, now)
        if trouble and not watch.rules.remind_ms and (old is None or old.rules is watch.rules):
            return  # the event tells all
        for courier in self._couriers.get(watch.organization, {}).values():
            courier.watch_changed(old if was else None, new if trouble else None, watch.id)

    def _check_names(self, watch: Watch, roster: Roster, now: int) -> None:
        if unknown := news.unknown_names(watch.rules, roster.targets):
            self._quiet_until = now + MINUTE
            log.warning(
                "watch %r of %r is in trouble, and names alert targets that do not exist: %s",
                watch.name,
                watch.organization,
                ", ".join(map(repr, unknown)),
            )

    def statistics(self, organization: str | None = None) -> AlertStatistics:
        """Of one organization, or of all."""
        chosen = [each for each in self._rosters if organization in (None, each)]
        couriers = (each for name in chosen for each in self._couriers.get(name, {}).values())
        unknown = {name: self._rosters[name].unknown_targets() for name in chosen}
        return AlertStatistics(
            [courier.statistics() for courier in couriers],
            {name: names for name, names in unknown.items() if names},
        )
