"""Three members and their brokers, with a wire wherever a member calls another process."""

import math
import socket
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain

import nats.errors

from tests.chaos.network import Wire
from tests.support.cluster import running_cluster
from tests.support.processes import wait_until

SNAPSHOT_AFTER_BYTES = 32 * 1024
_OPTIONS = ("--snapshot-after", SNAPSHOT_AFTER_BYTES, "--drain", 1)


class Rig:
    def __init__(self, cluster):
        self.cluster, self.brokers = cluster, cluster.brokers
        self.members = [cluster.member() for _ in range(3)]
        self.to_brokers = {m: [Wire(each.port) for each in self.brokers] for m in self.members}
        self.from_members = {member: Wire(member.port) for member in self.members}
        self.in_rotation = set(self.members)  # those to which a load balancer would send requests
        self.excused_until = dict.fromkeys(self.members, -math.inf)
        self._unplanned_until, self._launched_at = -math.inf, math.inf
        self._depositions = dict.fromkeys(self.members, 0)
        for member in self.members:
            member.brokers = ",".join(f"nats://{each.address}" for each in self.to_brokers[member])
            member.advertise = f"http://{self.from_members[member].address}"

    def wires(self):
        return [*self.from_members.values(), *chain(*self.to_brokers.values())]

    def excuse(self, *members):
        """Until the cluster has recovered, requests to these may fail, and to no others.

        Anywhere, a write that can't be repeated may then get `leader_lost`.
        """
        self._unplanned_until = math.inf
        self.excused_until |= dict.fromkeys(members, math.inf)

    def end_the_excuses(self):
        now = time.monotonic()
        self._unplanned_until = now if self._has_deposed() else min(self._unplanned_until, now)
        self._depositions = {each: _depositions(each) for each in self.members}
        self.excused_until = {m: min(until, now) for m, until in self.excused_until.items()}

    def may_have_lost_a_leader(self, since):
        return since <= self._unplanned_until or self._has_deposed()

    def _has_deposed(self):
        """A busy machine may stall a leader unasked. One that is being stopped has no excuse."""
        return any(_depositions(m) > self._depositions[m] for m in self.in_rotation.copy())

    def launch(self, *members):
        """Returns once they listen."""
        self._launched_at = time.monotonic()
        for each in members:
            each.launch()
        for each in members:
            wait_until(lambda m=each: _listens(m) or time.sleep(0.05), 60)
        self._launched_at = math.inf

    @property
    def is_starved(self):
        """Whether a member is slow to start, so that the clients had better leave it the CPU."""
        return time.monotonic() > self._launched_at + 1.5

    def start(self, *members):
        self.launch(*members)
        for each in members:
            wait_until(lambda m=each: m.status("/health/ready") == 204 or time.sleep(0.1), 60)
            self.in_rotation.add(each)

    def stream_info(self):
        """Once the stream has a leader, and every replica is up to date."""

        def whole():
            with suppress(AssertionError, nats.errors.Error):
                info = self.cluster.stream.info()
                if len(self.brokers) == 1:
                    return info
                others = info["cluster"].get("replicas", [])
                if info["cluster"].get("leader") and [e["current"] for e in others] == [True] * 2:
                    return info
            return time.sleep(0.2)

        return wait_until(whole, 60)

    def brokers_leader_first(self):
        name = self.stream_info()["cluster"]["leader"]
        return sorted(self.brokers, key=lambda each: name not in each.options)


def _depositions(member):
    return member.log().count("this member no longer leads")


def _listens(member):
    assert member.alive, f"it has exited:\n{member.log()[-2000:]}"
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", member.port)) == 0


@contextmanager
def running_rig(folder, brokers=3, program=None, shares_events=False):
    with ExitStack() as stack:
        cluster = running_cluster(folder, *_OPTIONS, members=0, brokers=brokers)
        rig = Rig(stack.enter_context(cluster))
        for wire in rig.wires():
            stack.enter_context(closing(wire))
        for member in rig.members:
            member.program = program or member.program
            if shares_events:
                member.options += ("--nats", member.brokers, "--nats-max-bytes", 2**26)
        for process in rig.members + rig.brokers:
            # While a process is down, this keeps its port from being given to another.
            holder = stack.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with suppress(OSError):
                holder.bind(("127.0.0.1", process.port))
        rig.start(*rig.members)
        yield rig
