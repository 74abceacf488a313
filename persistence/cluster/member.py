"""One member of a cluster: a standby until the stream falls silent, and then perhaps the leader.

JetStream agrees on the order of the stream's entries. All else follows from these rules:

1. The fence. Every append names the sequence that it must follow. So a claim is stored only if
   its sender has read everything, and from then on no append of the old leader is. A rollback
   reuses sequences, so a member without the lease also checks which entry has that one.
2. The lease. The leader answers from its own state only for LEASE_SECONDS after it *sent* an
   append that was stored. A standby claims only TAKEOVER_SECONDS after it *read* the last entry,
   which is later and longer. So two members never answer at once, whatever their clocks show and
   however long either is paused, as long as steady clocks run within 25% of each other.
3. Stream first, then disk, then the reply. A member's disk thus holds only what the stream has
   had, and is never cut. What the leader has acknowledged is in both.
4. An append that has timed out may have been stored. It is sent again until the stream says which
   it was. If the term ends first, the commit is undone and its callers are told of the doubt; the
   member then reads it like any standby, if it is there.
5. The stream always starts with a snapshot, and is trimmed only up to a newer whole one. A leader
   that finds none writes one before it serves: that seeds a cluster, and it puts back what the
   broker has lost.
6. A member that holds more than the stream has seen a rollback. The one that holds most claims.
   By rule 3 nothing is lost if the last leader's copy holds no more than that; when this can't be
   shown, or a member later turns out to have held more, every subscription must reset.

| This member's copy                           | It claims after a silence of            |
|----------------------------------------------|-----------------------------------------|
| behind that of another member that is there  | never                                   |
| at the stream's end                          | TAKEOVER; none after a resignation      |
| no cluster's, and the stream has no data     | TAKEOVER, and seeds the cluster         |
| past the end, and has all of its last term   | TAKEOVER, and puts the commits back     |
| blank, and the stream has data, no snapshot  | never                                   |
| anything else                                | LAST_RESORT, and subscriptions reset    |
"""

import logging
import math
import os
from collections.abc import Awaitable, Callable

import trio

from tocsin import __version__
from tocsin.persistence.cluster.entries import ROLLED_BACK, Codec, Presence, Sort
from tocsin.persistence.cluster.follower import Follower
from tocsin.persistence.cluster.lineage import Lineage
from tocsin.persistence.cluster.ports import Fenced, Link, Replica
from tocsin.persistence.cluster.sealing import Seal
from tocsin.persistence.cluster.standing import MemberStatus, Standing
from tocsin.persistence.cluster.term import Term
from tocsin.persistence.errors import NewerFormat
from tocsin.persistence.jetstream.errors import LinkError

log = logging.getLogger(__name__)

TAKEOVER_SECONDS = 1
LAST_RESORT_SECONDS = 5  # for members that hold more to come back
_HANDOVER_SECONDS = 1
_PRESENCE_SECONDS = 0.2
_PRESENT_SECONDS, _REMEMBERED_SECONDS = 2, 600  # after a member's last broadcast
_MOST_PEERS = 64
_MOST_REFUSED_CLAIMS = 50  # with no leader in between; more cannot be races that were lost
_LOOK_SECONDS = 0.1
_GATHER_SECONDS = 0.05
_DISK_RETRY_SECONDS = 1


class ClusterMember:
    def __init__(
        self,
        link: Link,
        seal: Seal,
        replica: Replica,
        standing: Standing,
        duties: Callable[[Term], Awaitable[None]],
        snapshot_after_bytes: int | None,
    ) -> None:
        """`duties` runs during each term that this member leads, and is cancelled at its end."""
        self._link, self._codec, self._replica = link, Codec(seal), replica
        self._standing, self._steady, self._duties = standing, standing.steady, duties
        self._snapshot_after_bytes = snapshot_after_bytes
        self._follower = Follower(link, self._codec, replica, self._steady)
        self._process = os.urandom(8)
        self._peers: dict[str, tuple[float, Presence]] = {}  # by URL, the longest silent first
        self._term: Term | None = None
        self._own_claim = b""  # the id of the last term that this process tried to begin
        self._retiring, self._refused_claims = False, 0
        self._leader_heard_at = self._current_at = self._disk_failed_at = -math.inf
        self._complaints: set[str] = set()
        standing.members = self._members

    async def run(self) -> None:
        """Raises StorageError if this member cannot be part of the cluster."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._link.run, self._on_stored, self._on_said)
            nursery.start_soon(self._keep_watch)
            while True:
                try:
                    await self._follow_or_lead()
                except Fenced:
                    self._refused_claims += 1
                    if self._refused_claims > _MOST_REFUSED_CLAIMS:
                        self._complain("the brokers refuse each claim to lead; restart them")
                    self._follower.resume()
                    await self._follower.gather(_GATHER_SECONDS)
                except LinkError as error:
                    self._complain(f"the cluster's stream cannot be used: {error}")
                    await trio.sleep(_LOOK_SECONDS / 2)
                except OSError as error:
                    self._complain(f"this member cannot lead until its disk takes writes: {error}")
                    self._follower.start_over()
                    await trio.sleep(_DISK_RETRY_SECONDS)

    async def hand_over(self, *, even_to_nobody: bool = False) -> None:
        """Claim no more terms, and resign if another member could take over."""
        self._retiring = True
        self._say_presence()
        term = self._term
        successors = any(each.willing and each.current for each in self._present_peers())
        if term is None or not (successors or even_to_nobody):
            return
        term.resign()
        with trio.move_on_after(_HANDOVER_SECONDS):
            while self._term is term or (successors and not self._standing.leader):
                await self._standing.changed()

    async def _follow_or_lead(self) -> None:
        follower, replica = self._follower, self._replica
        if not replica.disk_works:
            self._disk_failed_at = self._steady()
            await replica.open()
        before = replica.lineage
        await follower.catch_up()
        if follower.in_step:
            self._note_being_current()
        silence, reset_owed = self._when_to_claim()
        wait = follower.heard_at + silence - self._steady()
        if wait > 0:
            if replica.lineage is not before:
                await follower.gather(_GATHER_SECONDS)
            await follower.wait_for_news(min(wait + 0.001, _LOOK_SECONDS))
        else:
            await replica.open()
            await self._lead(reset_owed)

    def _when_to_claim(self) -> tuple[float, str]:
        """The table above: the silence to wait for, and the cause of a reset if one is owed."""
        replica, tip = self._replica, self._follower.tip
        mine, owed = replica.lineage, tip.reset_owed
        if self._retiring or self._is_outranked():
            return math.inf, ""
        if self._follower.in_step and mine:
            if self._steady() < self._disk_failed_at + 2 * TAKEOVER_SECONDS:
                return 2 * TAKEOVER_SECONDS, owed  # a member with a better disk goes first
            # With no base, the stream has a break. A leader from before it may have a lease.
            no_lease = tip.base and (tip.resigned or mine.last.id == self._own_claim)
            return (0 if no_lease else TAKEOVER_SECONDS), owed
        if mine is None:
            owed = "restored" if replica.restored else ""
            if tip.at is None or tip.at.commits <= 1:
                return TAKEOVER_SECONDS, owed
            if replica.blank:
                if self._steady() > self._follower.heard_at + LAST_RESORT_SECONDS:
                    self._complain("the stream has no whole snapshot: start a member with data")
                return math.inf, ""
            return LAST_RESORT_SECONDS, owed
        if (tip.at is None or mine.holds(tip.at)) and self._has_all_of_its_last_term(mine):
            return TAKEOVER_SECONDS, owed
        return LAST_RESORT_SECONDS, ROLLED_BACK

    def _is_outranked(self) -> bool:
        me, seeded = self._presence(), self._follower.tip.base
        return any(
            each.willing and each.rank > me.rank and (each.cluster == me.cluster or not seeded)
            for each in self._present_peers()
        )

    def _has_all_of_its_last_term(self, mine: Lineage) -> bool:
        return self._replica.led or any(
            each.led and each.at and each.at.id == mine.last.id and mine.holds(each.at)
            for each in self._present_peers()
        )

    async def _lead(self, reset_owed: str) -> None:
        follower, replica, standing = self._follower, self._replica, self._standing
        tip, in_step, mine = follower.tip, follower.in_step, replica.lineage
        past = mine or Lineage.seeded(with_data=not replica.blank)
        number = max(past.last.term, tip.at.term if tip.at else 0) + 1
        lineage = past.claimed(number, reset=bool(reset_owed))
        link, codec, snapshot_after = self._link, self._codec, self._snapshot_after_bytes
        term = Term(link, codec, replica, standing, tip, lineage, reset_owed, snapshot_after)
        self._own_claim = lineage.last.id
        await term.claim()
        if mine is None:
            log.info("this member seeds the cluster from its directory")
        elif not in_step:
            log.warning(
                "the broker has taken back commits, and this member puts back those that it has%s",
                "; the last leader may have had more" if reset_owed else "",
            )
        log.info("this member leads the cluster, in term %d", number)
        self._term, follower.discarding = term, False
        self._note_leader(None, number)
        self._note_being_current()
        try:
            await term.run(self._duties)
        finally:
            self._term, follower.heard_at = None, self._steady()
            follower.resume()
            if not follower.in_step:
                follower.start_over()
            standing.announce_change()

    @property
    def _has_a_term(self) -> bool:
        return self._term is not None and not self._term.over

    def _on_stored(self, sequence: int, message: bytes) -> None:
        standing = self._standing
        if self._has_a_term and sequence <= self._follower.tip.sequence + 1:
            return  # its own entry; if not, its next append is fenced
        try:
            entry = self._codec.decode(message, sequence)
        except NewerFormat:
            return  # the follower fetches it, and stops the server
        self._follower.offer(sequence, entry)
        if entry is None or entry.sort is Sort.LOSS or entry.at.id == self._own_claim:
            return
        is_outdated = entry.at.term < standing.term and (standing.leader or self._term)
        if is_outdated or self._has_a_term:
            return
        if entry.time:
            self._replica.hear_time(entry.time, fresh=True)
        self._leader_heard_at = self._steady()
        gone = entry.sort is Sort.RESIGN or entry.leader == standing.url
        self._note_leader(None if gone else entry.leader, entry.at.term)

    def _on_said(self, message: bytes) -> None:
        presence = self._codec.decode_presence(message)
        if presence is None or presence.process == self._process:
            return
        if presence.url == self._standing.url:
            self._complain(f"another member also advertises {presence.url}; give each its own")
            return
        self._peers.pop(presence.url, None)
        self._peers[presence.url] = self._steady(), presence
        if len(self._peers) > _MOST_PEERS:
            del self._peers[next(iter(self._peers))]
        if presence.needs_snapshot and self._term:
            self._term.want_snapshot()

    def _present_peers(self) -> list[Presence]:
        now = self._steady()
        return [each for at, each in self._peers.values() if now - at < _PRESENT_SECONDS]

    def _note_leader(self, url: str | None, term: int) -> None:
        standing = self._standing
        if (standing.leader, standing.term) != (url, term):
            if url:
                log.info("%s leads the cluster, in term %d", url, term)
            standing.leader, standing.term = url, term
            standing.announce_change()

    def _note_being_current(self) -> None:
        self._current_at = self._steady()
        if self._standing.leader or self._term:
            self._complaints.clear()
            self._refused_claims = 0
        if not self._standing.caught_up:
            self._standing.caught_up = True
            self._standing.announce_change()

    async def _keep_watch(self) -> None:
        """What must go on while the main task waits for the broker or the disk."""
        standing, was_leading = self._standing, False
        while True:
            standing.disk_works = self._replica.disk_works
            if self._term and not standing.disk_works:
                self._term.end("its disk takes no writes")
            if self._steady() - self._leader_heard_at > TAKEOVER_SECONDS:
                self._note_leader(None, standing.term)
            if was_leading and not standing.leading:
                standing.announce_change()
            was_leading = standing.leading
            self._say_presence()
            await trio.sleep(_PRESENCE_SECONDS)

    def _say_presence(self) -> None:
        self._link.say(self._codec.encode_presence(self._presence()))

    def _presence(self) -> Presence:
        replica, lineage = self._replica, self._replica.lineage
        return Presence(
            url=self._standing.url,
            process=self._process,
            version=__version__,
            cluster=lineage.cluster if lineage else None,
            at=lineage.last if lineage else None,
            led=replica.led,
            has_data=not replica.blank,
            willing=replica.disk_works and not (self._retiring or self._follower.discarding),
            current=self._has_a_term or self._steady() - self._current_at < TAKEOVER_SECONDS,
            needs_snapshot=self._term is None and self._follower.needs_snapshot,
        )

    def _members(self) -> list[MemberStatus]:
        now, everyone = self._steady(), [(0.0, self._presence())]
        everyone += [(now - at, each) for at, each in self._peers.values()]
        everyone = [pair for pair in everyone if pair[0] < _REMEMBERED_SECONDS]
        commits = {each.url: each.at.commits if each.at else 0 for _, each in everyone}
        leader = self._standing.url if self._standing.leading else self._standing.leader
        return [
            MemberStatus(
                each.url,
                each.version,
                leads=each.url == leader,
                lag=max(commits.values()) - commits[each.url],
                can_lead=each.willing and each.current and silence < TAKEOVER_SECONDS,
                silent_seconds=silence,
            )
            for silence, each in sorted(everyone, key=lambda pair: pair[1].url)
        ]

    def _complain(self, complaint: str) -> None:
        """Log it only once, until the cluster works again."""
        if complaint not in self._complaints and len(self._complaints) < 64:
            self._complaints.add(complaint)
            log.warning("%s", complaint)
