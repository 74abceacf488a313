"""`pytest -m soak -s tests/simulation/members` runs 4,000 faults, from SIMULATION_SEED on."""

import json
import os
from collections import Counter

import pytest

from tests.simulation.members.broker import Link
from tests.simulation.members.world import HARMS, simulate
from tests.simulation.world import Violation
from tocsin.persistence.cluster import member
from tocsin.persistence.cluster.term import Term

MUST_HAPPEN = {*HARMS, "lost replies", "fenced appends", "trims", "delivered", "watch events"}


def simulate_all(seeds):
    return sum(map(simulate, seeds), Counter())


def test_the_promises_of_one_server_hold_for_three_members():
    assert MUST_HAPPEN - simulate_all(range(3)).keys() == set()


@pytest.mark.soak
@pytest.mark.timeout(1_200)
def test_the_promises_hold_through_four_thousand_faults():
    first_seed = int(os.environ.get("SIMULATION_SEED") or int.from_bytes(os.urandom(4)))
    print(f"\nSIMULATION_SEED={first_seed}")
    tally = simulate_all(range(first_seed, first_seed + 500))
    print(json.dumps(tally, indent=1, sort_keys=True))
    assert MUST_HAPPEN - tally.keys() == set()


async def append_anywhere(link, message, after, append=Link.append):
    """Only a leader's: with no fence on claims, the cluster would never even form."""
    leads = link._node.actors.runtime.writable_since is not None
    await append(link, message, None if leads else after)


async def confirm_before_the_stream_has_it(term, commit, commit_it=Term._commit):
    for caller, reply in term._replica._journal._in_flight.replies:
        caller.answer(reply)
    term._replica._journal._in_flight.replies.clear()
    await commit_it(term, commit)


STALE = "should be one of|silent gap|which it acknowledged|forgotten|not announced"
MUTATIONS = {
    "no fence": (Link, "append", append_anywhere, f"two members lead|{STALE}"),
    "no lease": (Term, "within_lease", True, STALE),
    "a takeover within the lease": (member, "TAKEOVER_SECONDS", 0.3, f"two members lead|{STALE}"),
    "replies before the stream": (Term, "_commit", confirm_before_the_stream_has_it, STALE),
}


@pytest.mark.parametrize("name", MUTATIONS)
def test_the_simulation_finds(name, monkeypatch):
    *mutation, symptom = MUTATIONS[name]
    monkeypatch.setattr(*mutation)
    with pytest.raises(Violation, match=symptom):
        for seed in range(0, 200, 4):
            simulate(seed, harms=("freeze", "cut_off", "freeze"))
