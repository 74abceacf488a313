"""Makes a server a member of a cluster. Only `--cluster` imports this."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import trio

from tocsin.actors.assembly import Actors
from tocsin.actors.replica import Replica
from tocsin.actors.runtime.supervisor import Child
from tocsin.persistence.cluster.jetstream import JetStreamLink
from tocsin.persistence.cluster.member import ClusterMember
from tocsin.persistence.cluster.ports import Link
from tocsin.persistence.cluster.sealing import Seal, stretch
from tocsin.persistence.cluster.settings import ClusterSettings
from tocsin.persistence.cluster.standing import Standing
from tocsin.persistence.cluster.term import Term
from tocsin.server.quorum_alert import QuorumAlert

_PUMP_SECONDS = 1

# What the server does only while it leads, besides the actors' own work.
Duties = Callable[[], AbstractAsyncContextManager[object]]


class ClusterRole:
    """Make it before the actors are loaded."""

    def __init__(
        self, actors: Actors, link: Link, seal: Seal, url: str, snapshot_after: int | None
    ) -> None:
        self.standing = Standing(url, seal.member_key, actors.runtime.clock.steady)
        replica = Replica(actors.runtime, actors.memberships, actors.timekeeper)
        self._actors = actors
        self._member = ClusterMember(link, seal, replica, self.standing, self._lead, snapshot_after)
        self.hand_over = self._member.hand_over

    @staticmethod
    def of(actors: Actors, settings: ClusterSettings, snapshot_after: int | None) -> "ClusterRole":
        seal = Seal(stretch(settings.secret, settings.name))
        link = JetStreamLink(settings, seal.fingerprint)
        return ClusterRole(actors, link, seal, settings.advertise, snapshot_after)

    @asynccontextmanager
    async def running(self, duties: Duties) -> AsyncIterator[None]:
        self._duties = duties
        children = [
            Child("member", self._member.run, most_restarts=0),
            Child("quorum alert", QuorumAlert(self.standing, self._actors.alerts).run),
        ]
        async with self._actors.runtime.supervisor.running(children):
            yield
            await self.hand_over(even_to_nobody=True)

    async def _lead(self, term: Term) -> None:
        actors = self._actors
        await actors.timekeeper.start(after_another_leader=not term.seeds)
        if term.reset_owed:
            await actors.reset_all(term.reset_owed)
            term.reset_owed = ""
        actors.runtime.start_timers()
        async with actors.working(), self._duties():
            with trio.move_on_after(_PUMP_SECONDS):  # or the first publishes would be refused
                while actors.subscriptions.outage:
                    await trio.sleep(0.005)
            term.serve()
            await trio.sleep_forever()
