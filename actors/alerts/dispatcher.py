"""Keeps a courier at work for each target, and tells them how the watches stand.

Nothing is sent, and nothing is kept in memory, outside `Alerts.running`.
"""

import logging
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import trio

from tocsin import senders
from tocsin.actors.alerts import direct
from tocsin.actors.alerts.courier import Courier, TargetStatistics
from tocsin.actors.alerts.deliveries import Close, Open
from tocsin.actors.alerts.handling import Changed, Handlings
from tocsin.actors.alerts.inbox import Inbox, Sources
from tocsin.actors.alerts.roster import Reviewer, Roster
from tocsin.actors.alerts.silences import Silences
from tocsin.actors.alerts.targets import NO_TARGETS, Routing, Target, Targets
from tocsin.actors.notifications.messages import NewEpoch
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import Addressed, AfterCommit, Effect, Tell
from tocsin.actors.runtime.supervisor import Child
from tocsin.actors.watches.state import Watch
from tocsin.senders.connections import Connections
from tocsin.senders.notices import NotDelivered, Sender

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_WARNINGS = 60


@dataclass(frozen=True)
class AlertStatistics:
    targets: Sequence[TargetStatistics]
    # By organization: each name that no target has, and how many watches give it.
    unknown_targets: Mapping[str, Mapping[str, int]]


class Alerts:
    def __init__(
        self, sources: Sources, targets: Targets, silences: Silences, handlings: Handlings
    ) -> None:
        self.sender_for: Callable[[Target], Sender] = partial(senders.sender_for, Connections())
        self.public_url: str | None = None  # where people reach the server, for links
        self._sources, self._runtime, self._watches = sources, sources.runtime, sources.watches
        self._targets, self._deliveries, self._handlings = targets, sources.deliveries, handlings
        self._rosters: dict[str, Roster] = defaultdict(partial(Roster, handlings.of))
        self._reviewer = Reviewer(self._runtime, self._watches, handlings, self._rosters)
        self._couriers: dict[str, dict[str, Courier]] = {}  # by organization and id
        self._targets_changed = Doorbell()
        self._following = False
        self._quiet_until = -math.inf
        self._watches.on_change = self._effects_of_a_change
        targets.on_commit = self._targets_changed.ring
        silences.on_commit = self._reviewer.stir
        handlings.on_commit = self._handling_changed
        self._deliveries.on_shift = self._time_corrected

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Every target has its courier before the block begins, if the disk takes writes."""
        try:
            async with trio.open_nursery() as nursery:
                if not await self._follow_targets(nursery):
                    self._targets_changed.ring()
                nursery.start_soon(self._keep_following, nursery)
                nursery.start_soon(self.report_outages, self._unable_to_record)
                try:
                    yield
                finally:
                    nursery.cancel_scope.cancel()
        finally:
            self._following = False
            self._rosters.clear()
            self._couriers.clear()

    async def report_outages(self, trouble: Callable[[], str | None]) -> None:
        """Tell every target when `trouble` has given a reason for 30 s, and when that ends."""
        await direct.report_outages(
            trouble, self._targets.all, lambda each: self.sender_for(each), self._runtime.clock.wall
        )

    def _unable_to_record(self) -> str | None:
        return "it cannot record anything" if self._runtime.writable_since is None else None

    async def test(self, target: Target) -> None:
        """Raise NotDelivered unless a test message is taken; if it is, what waits is tried now."""
        courier = self._courier_of(target)
        note = courier.tested if courier else lambda _: None
        try:
            await direct.send_test(target, self.sender_for(target), self._runtime.clock.wall)
        except NotDelivered as error:
            note(str(error))
            raise
        note(None)

    def _courier_of(self, target: Target) -> Courier | None:
        return self._couriers.get(target.organization, {}).get(target.id)

    async def _keep_following(self, nursery: trio.Nursery) -> None:
        while True:
            await self._targets_changed.wait()
            while not await self._follow_targets(nursery):
                await trio.sleep(1)

    async def _follow_targets(self, nursery: trio.Nursery) -> bool:
        """Make the couriers match the targets; False if that must wait for the disk."""
        try:
            if not self._following:
                await self._start_following()
                reviewing = "alert reviewer", self._reviewer.run, trio.CancelScope()
                nursery.start_soon(self._supervise, *reviewing)
            targets, routings = await self._runtime.read(
                lambda: (self._targets.all(), dict(self._targets.routings))
            )
        except Unavailable:
            return False
        wanted = {each.id for each in targets}
        for couriers in self._couriers.values():
            for id in couriers.keys() - wanted:
                couriers.pop(id).scope.cancel()
        self._follow_routing(routings)
        for target in targets:
            couriers = self._couriers.setdefault(target.organization, {})
            if target.id in couriers:
                couriers[target.id].retarget(target)
            elif self._deliveries.get(target.id.encode()):
                roster = self._rosters[target.organization]
                inbox = Inbox(target, roster, self._sources, self.public_url)
                courier = couriers[target.id] = Courier(target, inbox, self.sender_for)
                nursery.start_soon(self._supervise, "alert courier", courier.run, courier.scope)
            else:  # it is being removed, which may yet be undone
                return False
        return True

    async def _start_following(self) -> None:
        await self._runtime.tell_many(self._unmatched_deliveries())
        try:
            await self._runtime.read(self._fill_rosters)
        except Unavailable:
            self._following = False
            raise

    def _unmatched_deliveries(self) -> list[Addressed]:
        """A migration or a repair can leave a target without its delivery, or the reverse."""
        kind, known = self._deliveries, {each.id.encode(): each for each in self._targets.all()}
        return [
            *((kind, id, Close()) for table in kind.tables for id in table if id not in known),
            *(
                (kind, id, Open(target.organization, target.name, NewEpoch.random()))
                for id, target in known.items()
                if not (kind.get(id) and self._sources.subscriptions.get(id))
            ),
        ]

    def _fill_rosters(self) -> None:
        self._rosters.clear()
        self._following = True
        for table in self._watches.tables:
            for watch in table.values():
                if watch.status.announced or watch.rules.alerts:
                    self._rosters[watch.organization].update(None, watch)

    def _follow_routing(self, routings: Mapping[str, Routing]) -> None:
        for organization in {*routings, *self._rosters}:
            roster, routing = self._rosters[organization], routings.get(organization, NO_TARGETS)
            if roster.routing != routing:
                roster.routing = routing
                for courier in self._couriers.get(organization, {}).values():
                    courier.review_watches()

    async def _supervise(
        self, name: str, run: Callable[[], Awaitable[None]], scope: trio.CancelScope
    ) -> None:
        # Such long pauses never use up the restart budget, so no target can end the process.
        child = Child(name, run, first_pause_seconds=1, longest_pause_seconds=60)
        with scope:
            async with self._runtime.supervisor.running([child]):
                await trio.sleep_forever()

    def _time_corrected(self, id: bytes) -> None:
        if (target := self._targets.get(id)) and (courier := self._courier_of(target)):
            courier.review_watches()

    def _effects_of_a_change(self, old: Watch | None, new: Watch | None) -> list[Effect]:
        watch = new or old
        if watch is None or not (old or watch.status.announced or watch.rules.alerts):
            return []  # no roster has a place for it
        may_wait = self._handlings.may_wait(watch)
        effects: list[Effect] = [AfterCommit(partial(self._watch_changed, old, new, may_wait))]
        if may_wait and old and (new is None or new.status.revision != old.status.revision):
            effects.append(Tell(self._handlings, old.id.encode(), Changed(old, new)))
        return effects

    def _handling_changed(self, id: str) -> None:
        watch = self._watches.with_id(id)
        if watch is None or not self._following:
            return
        roster = self._rosters[watch.organization]
        if troubled := roster.troubled.get(id):
            if not self._handlings.of(id).wait:  # alerts that stop waiting together go as one
                roster.stirred_at = trio.current_time()
            for courier in self._couriers.get(watch.organization, {}).values():
                courier.watch_changed(troubled, troubled, id)

    def _watch_changed(self, old: Watch | None, new: Watch | None, may_wait: bool) -> None:
        """Called in every commit of a watch that is in trouble, so it must be quick."""
        watch = new or old
        if watch is None or not self._following:
            return
        roster = self._rosters[watch.organization]
        roster.update(old, new)
        was, trouble = old and old.status.announced, new and new.status.announced
        if (
            old
            and new
            and was == trouble
            and old.rules is new.rules
            and old.status.state == new.status.state
        ):
            if not watch.rules.remind_ms:
                return  # nothing that a courier or a wait goes by has changed
        elif old and (may_wait or self._watches.has_children(watch)):
            self._reviewer.stir(watch.organization)
        if not (was or trouble):
            return
        if was != trouble:
            roster.stirred_at = trio.current_time()
            if trouble and watch.rules.alerts and roster.stirred_at >= self._quiet_until:
                self._warn_of_unknown_names(watch, roster)
        if trouble and not was and not watch.rules.remind_ms:
            return  # the couriers need only its event
        for courier in self._couriers.get(watch.organization, {}).values():
            courier.watch_changed(old if was else None, new if trouble else None, watch.id)

    def _warn_of_unknown_names(self, watch: Watch, roster: Roster) -> None:
        if unknown := roster.routing.unknown_names(watch.rules):
            self._quiet_until = trio.current_time() + _SECONDS_BETWEEN_WARNINGS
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
