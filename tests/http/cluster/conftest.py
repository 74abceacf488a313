from types import SimpleNamespace

import pytest

from tests.support.forwarding import cable_to, front_of
from tests.support.in_process import running_server
from tocsin.wire.admin import PERMISSIONS


@pytest.fixture
def express():
    """`EITHER_WAY` overrides it."""
    return True


@pytest.fixture
async def members(tmp_path, mock_clock, express):
    """`standby` follows `leader` through `cable`. `heir` does not know of a leader."""
    async with (
        running_server(tmp_path) as server,
        front_of(server, express=express) as leader,
        front_of(server, express=express) as standby,
        front_of(server) as heir,
        cable_to(leader) as cable,
    ):
        leader.lead()
        standby.follow(cable)
        await standby.reached()

        def take_over():
            """The leader is frozen, and so does not learn of it."""
            heir.lead(term=2)
            standby.follow(heir, term=2)

        yield SimpleNamespace(
            server=server,
            actors=server.lane.api.actors,
            user=standby.as_(server.account(allow=PERMISSIONS)),
            leader=leader,
            standby=standby,
            heir=heir,
            cable=cable,
            take_over=take_over,
        )
