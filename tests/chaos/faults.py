"""Each fault does its harm and then mends it. It excuses only the members that it must."""

import shutil
import signal
import time

from tests.support.processes import wait_until

FAULTS = []


def costly_fault(function):
    """It restarts several processes, and so comes half as often."""
    FAULTS.append(function)
    return function


def fault(function):
    FAULTS.extend([function] * 2)
    return function


def _a_standby(rig, random):
    return random.choice(rig.cluster.standbys())


def _await_a_successor(rig, old, random):
    """And leave the clients time to write what the old leader does not know."""
    rig.cluster.leader([each for each in rig.members if each is not old])
    time.sleep(random.uniform(0.5, 1))


def _kill(rig, *members, wipe=False):
    rig.excuse(*members)
    for each in members:
        each.signal(signal.SIGKILL)
    for each in members:
        each.kill()
        if wipe:
            shutil.rmtree(each.data)


def _restart_gently(rig, member):
    member.signal(signal.SIGTERM)
    wait_until(lambda: member.status("/health/ready") != 204)
    rig.in_rotation.remove(member)
    assert member.process.wait(30) == 0
    rig.start(member)


def _break(wires, random):
    how = random.choice(["hold", "hold_replies", "refuse"])
    for each in wires:
        getattr(each, how)()


def _mend(rig):
    for each in rig.wires():
        each.mend()


def _start_brokers(brokers):
    for each in brokers:
        each.start()


@fault
def kill_the_leader(rig, random):
    _kill(rig, leader := rig.cluster.leader(), wipe=random.random() < 0.5)
    time.sleep(random.uniform(0, 1.5))
    rig.start(leader)


@costly_fault
def kill_a_standby_twice(rig, random):
    """The second time while it starts."""
    _kill(rig, standby := _a_standby(rig, random), wipe=random.random() < 0.5)
    rig.launch(standby)
    time.sleep(random.uniform(0, 0.1))
    _kill(rig, standby)
    rig.start(standby)


@costly_fault
def kill_the_leader_and_its_successor(rig, random):
    _kill(rig, first := rig.cluster.leader())
    _kill(rig, second := rig.cluster.leader())
    time.sleep(random.uniform(0, 1.5))
    rig.start(first, second)


@costly_fault
def kill_every_member(rig, random):
    _kill(rig, *rig.members)
    rig.start(*random.sample(rig.members, 3))


@costly_fault
def wipe_every_member(rig, random):
    _kill(rig, *rig.members, wipe=True)
    rig.start(*random.sample(rig.members, 3))


@fault
def freeze_the_leader(rig, random):
    """Nobody is excused: even what lay in its sockets is answered, once it runs again."""
    rig.excuse()
    (leader := rig.cluster.leader()).signal(signal.SIGSTOP)
    _await_a_successor(rig, leader, random)
    leader.signal(signal.SIGCONT)


@fault
def stutter(rig, random):
    """Pauses of about the lease and the takeover time, so that they end as a claim is made."""
    rig.excuse()
    for _ in range(3):
        frozen = random.sample(rig.members, random.randint(1, 3))
        for each in frozen:
            each.signal(signal.SIGSTOP)
        time.sleep(random.uniform(0.6, 1.2))
        for each in frozen:
            each.signal(signal.SIGCONT)
        time.sleep(random.uniform(0, 0.3))


@fault
def stop_the_leader(rig, random):
    _restart_gently(rig, rig.cluster.leader())


@costly_fault
def restart_each_in_turn(rig, random):
    for each in random.sample(rig.members, 3):
        _restart_gently(rig, each)


@fault
def part_the_leader_from_the_brokers(rig, random):
    rig.excuse(leader := rig.cluster.leader())
    _break(rig.to_brokers[leader], random)
    _await_a_successor(rig, leader, random)
    _mend(rig)


@fault
def part_the_leader_from_everybody(rig, random):
    rig.excuse(leader := rig.cluster.leader())
    _break([*rig.to_brokers[leader], rig.from_members[leader]], random)
    _await_a_successor(rig, leader, random)
    _mend(rig)


@fault
def part_a_standby_from_the_brokers(rig, random):
    rig.excuse(standby := _a_standby(rig, random))
    _break(rig.to_brokers[standby], random)
    time.sleep(random.uniform(1, 3))
    _mend(rig)


@fault
def part_the_members(rig, random):
    rig.excuse()
    _break(rig.from_members.values(), random)
    time.sleep(random.uniform(1, 3))
    _mend(rig)


@fault
def part_every_member_from_the_brokers(rig, random):
    rig.excuse()
    for wires in rig.to_brokers.values():
        _break(wires, random)
    time.sleep(random.uniform(1, 3))
    _mend(rig)


@fault
def kill_a_following_broker(rig, random):
    rig.excuse()
    (broker := random.choice(rig.brokers_leader_first()[1:])).kill()
    time.sleep(random.uniform(0.5, 2))
    broker.start()


@fault
def kill_the_leading_broker(rig, random):
    """Half the time with the leader. The brokers' election may outlast a request's patience."""
    broker, leader = rig.brokers_leader_first()[0], rig.cluster.leader()
    rig.excuse(*rig.members)
    broker.kill()
    if random.random() < 0.5:
        _kill(rig, leader)
        rig.start(leader)
    rig.cluster.leader()
    time.sleep(random.uniform(0, 2))
    broker.start()


@fault
def freeze_a_broker(rig, random):
    rig.excuse(*rig.members)
    (broker := random.choice(rig.brokers_leader_first()[:2])).signal(signal.SIGSTOP)
    time.sleep(random.uniform(1, 6))
    broker.signal(signal.SIGCONT)


@fault
def kill_two_brokers(rig, random):
    rig.excuse(*rig.members)
    for each in (brokers := random.sample(rig.brokers_leader_first(), 2)):
        each.kill()
    time.sleep(random.uniform(0.5, 3))
    _start_brokers(brokers)


@costly_fault
def kill_everything(rig, random):
    _kill(rig, *rig.members)
    for each in rig.brokers:
        each.kill()
    _start_brokers(rig.brokers)
    rig.start(*rig.members)


@fault
def wipe_every_broker(rig, random):
    """The members put back what the brokers have lost."""
    rig.excuse(*rig.members)
    for each in rig.brokers:
        each.kill()
        shutil.rmtree(each.store)
    _start_brokers(rig.brokers)
