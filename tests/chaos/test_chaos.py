"""Real members and brokers under load and faults.

CHAOS_SEED=7 repeats the choices of a soak that printed that seed, and 7.2 those of one part of it.
"""

import os
import secrets
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from tests.chaos import faults
from tests.chaos.rounds import Violated, run_rounds

ROUNDS, PARTS = 200, 3
QUICK = [faults.part_the_leader_from_the_brokers, faults.kill_the_leader, faults.stop_the_leader]

WITHOUT_THE_FENCE = """
from tocsin.persistence.cluster.jetstream import JetStreamLink
append = JetStreamLink.append
JetStreamLink.append = lambda link, message, after: append(link, message, None)
"""
WITHOUT_THE_LEASE = """
from tocsin.persistence.cluster import term
term.LEASE_SECONDS += 3600
"""
WITHOUT_BREAKS = """
from tocsin.actors.runtime.system import Runtime
Runtime.listening_since = property(lambda runtime: 0)
"""


def test_a_partition_a_kill_and_a_handover_lose_nothing(tmp_path):
    run_rounds(tmp_path, 1, QUICK)


@pytest.mark.soak
def test_no_fault_loses_anything(tmp_path):
    """In parts that run side by side, since a round is mostly waiting."""
    seed, _, only = os.environ.get("CHAOS_SEED", str(secrets.randbelow(10**6))).partition(".")
    print(f"CHAOS_SEED={seed}")
    deck = (faults.FAULTS * ROUNDS)[:ROUNDS]
    Random(seed).shuffle(deck)
    with ThreadPoolExecutor(PARTS) as pool:
        parts = [
            pool.submit(run_rounds, tmp_path / str(part), f"{seed}.{part}", deck[part::PARTS])
            for part in ([int(only)] if only else range(PARTS))
        ]
    failures = [each.exception() for each in parts if each.exception()]
    if failures:
        raise ExceptionGroup(f"CHAOS_SEED={seed}", failures)


@pytest.mark.soak
def test_takeovers_lose_no_event_that_goes_through_a_shared_stream(tmp_path):
    takeovers = [*QUICK, faults.freeze_the_leader, faults.wipe_every_member]
    run_rounds(tmp_path, 1, takeovers * 2, brokers=1, shares_events=True)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("patch", "fault", "finding"),
    [
        (WITHOUT_THE_FENCE, faults.freeze_the_leader, "stale|lost|two events"),
        (WITHOUT_THE_LEASE, faults.part_the_leader_from_the_brokers, "stale"),
        (WITHOUT_BREAKS, faults.part_every_member_from_the_brokers, "false alarm"),
    ],
    ids=["fence", "lease", "breaks"],
)
def test_the_clients_notice_a_missing_safeguard(tmp_path, patch, fault, finding):
    program = [sys.executable, "-c", f"{patch}\nfrom tocsin.cli import main\nmain()"]
    with pytest.raises(Violated, match=rf"\n({finding}):"):
        run_rounds(tmp_path, 1, [fault] * 10, brokers=1, program=program)
