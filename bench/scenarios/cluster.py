"""Three members and three brokers on one core, beside three etcd nodes on it."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from bench import wrk
from bench.cluster import Cluster
from bench.connection import Address, Connection
from bench.errors import BenchError, require
from bench.harness import Bench
from bench.peers.etcd import Etcd
from bench.processes import free_port
from bench.results import Row, at_least, at_most
from bench.workload import make_keys

ORDER = 175
_TRY_EVERY_SECONDS = 0.05
_MOST_TRIES = 600


def run(bench: Bench) -> Iterator[Row]:
    cluster, etcd, keys = Cluster(bench), Etcd(bench), make_keys()

    def beats(address: Address) -> float:
        request = address.request("POST", f"/{wrk.KEY}", b"")
        return wrk.rate(bench, wrk.Load(address, [request], keys))

    at_leader, through_standby, puts = bench.alternate(
        leader=lambda: beats(cluster.leader()),
        standby=lambda: beats(_roles(cluster)[1]),
        etcd=lambda: wrk.rate(bench, etcd.puts()),
    )
    yield Row("Heartbeats at the leader", "/s", at_leader, puts, "etcd puts", at_least(3, 6))
    title = "Heartbeats through a standby"
    yield Row(title, "/s", through_standby, puts, "etcd puts", at_least(1.5, 4))

    ours, peer = bench.alternate(tocsin=lambda: _failover(cluster), etcd=lambda: _failover(etcd))
    title = "Leader killed, until a write succeeds"
    yield Row(title, "s", ours, goal=at_most(3, absolute=True))
    yield Row(f"{title}, beside etcd (the target is 0.7x)", "s", ours, peer, "etcd")

    [beyond] = bench.alternate(both=lambda: _double_failover(cluster))
    title = "The broker's stream leader killed with it, beyond the broker's election"
    yield Row(title, "s", beyond, goal=at_most(3, 1, absolute=True))

    [longest] = bench.alternate(handover=lambda: _handover(cluster))
    yield Row(
        "Planned handover, longest request", "s", longest, goal=at_most(1, 0.2, absolute=True)
    )

    many = make_keys(bench.size(1_000_000, 5_000))
    cluster.api().store_keys(many)
    [ready] = bench.alternate(joining=lambda: _join(cluster))
    title = f"A new member ready, with {len(many):,} keys"
    yield Row(title, "s", ready, goal=at_most(30, 5, absolute=True))


def _roles(side: Cluster | Etcd) -> tuple[Address, Address]:
    """The leader, and one of the others."""
    leader = side.leader()
    return leader, next(each for each in side.addresses if each != leader)


def _failover(side: Cluster | Etcd, meanwhile: Callable[[], object] = lambda: None) -> float:
    """A new try starts every 50 ms, so that one which hangs on the dead leader costs nothing."""
    leader, other = _roles(side)

    def write() -> float | None:
        with suppress(OSError, BenchError):
            other.ask(side.write(other)).expect(200)
            return time.perf_counter()
        return None

    tries: list[Future[float | None]] = []
    with ThreadPoolExecutor(_MOST_TRIES) as pool:
        began = time.perf_counter()
        side.processes[leader].kill()
        meanwhile()
        while not (successes := [at for each in tries if each.done() and (at := each.result())]):
            require(len(tries) < _MOST_TRIES, "no write succeeded after the leader's death")
            tries.append(pool.submit(write))
            time.sleep(_TRY_EVERY_SECONDS)
        side.launch(leader)
        side.wait(leader)
    return min(successes) - began


def _double_failover(cluster: Cluster) -> float:
    brokers = cluster.brokers
    victim = brokers.stream_leader()
    assert victim is not None

    def election() -> float:
        began = time.perf_counter()
        brokers.processes[victim].kill()
        while not brokers.stream_leader():
            require(time.perf_counter() < began + 60, "the brokers elected no leader")
            time.sleep(_TRY_EVERY_SECONDS)
        return time.perf_counter() - began

    elections: list[Future[float]] = []
    with ThreadPoolExecutor(1) as pool:
        took = _failover(cluster, lambda: elections.append(pool.submit(election)))
    brokers.launch(victim)
    time.sleep(3)  # for it to catch up, or the next round would leave no quorum
    return max(took - elections[0].result(), 0)


def _handover(cluster: Cluster) -> float:
    (leader, other), longest = _roles(cluster), 0.0
    with ThreadPoolExecutor(1) as pool, Connection(other) as connection:
        stopping = pool.submit(cluster.processes[leader].stop)
        while not stopping.done():
            began = time.perf_counter()
            connection.ask(cluster.write(other)).expect(200)
            longest = max(longest, time.perf_counter() - began)
        stopping.result()
    cluster.launch(leader)
    cluster.wait(leader)
    return longest


def _join(cluster: Cluster) -> float:
    address, began = Address("Tocsin", free_port()), time.perf_counter()
    cluster.launch(address)
    cluster.wait(address)
    took = time.perf_counter() - began
    cluster.processes[address].stop()
    return took
