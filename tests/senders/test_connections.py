from collections import Counter
from contextlib import suppress

import pytest
import trio

from tocsin.senders.connections import MOST_CONNECTIONS, Connections, Share
from tocsin.senders.notices import NotDelivered


class Network:
    def __init__(self, nursery):
        self.connections, self.nursery = Connections(), nursery
        self.open, self.most = Counter(), 0

    async def request(self, share, seconds):
        async with share.connection():
            self.open[share.organization] += 1
            self.most = max(self.most, self.open.total())
            try:
                await trio.sleep(seconds)
            finally:
                self.open[share.organization] -= 1
            if seconds >= 15:
                raise NotDelivered("no answer")

    def hang(self, organization, targets, requests=1):
        async def insist(share):
            while True:
                with suppress(NotDelivered):
                    await self.request(share, 15)

        for _ in range(targets):
            share = Share(self.connections, organization)
            for _ in range(requests):
                self.nursery.start_soon(insist, share)

    async def seconds_to_deliver(self, organization):
        began = trio.current_time()
        await self.request(Share(self.connections, organization), 0)
        return trio.current_time() - began


@pytest.mark.parametrize(("targets", "requests"), [(1, 100), (10, 16), (200, 1)])
async def test_one_organizations_hanging_receivers_delay_no_other(
    nursery, autojump_clock, targets, requests
):
    network = Network(nursery)
    network.hang("acme", targets, requests)
    for _ in range(8):
        await trio.sleep(2.5)
        assert await network.seconds_to_deliver("globex") == 0


@pytest.mark.parametrize("organizations", [1, 5, 100])
async def test_many_that_hang_stay_within_the_limit_and_let_a_sound_target_through(
    nursery, autojump_clock, organizations
):
    network = Network(nursery)
    for number in range(organizations):
        network.hang(f"org{number}", 200 // organizations)
    await trio.sleep(0.1)
    assert await network.seconds_to_deliver("org0") < 15
    await trio.sleep(30)
    assert await network.seconds_to_deliver("org0") == 0
    assert 40 <= network.most <= MOST_CONNECTIONS


async def test_a_slow_receiver_is_not_cut_short_while_there_is_room(nursery, autojump_clock):
    network = Network(nursery)
    network.hang("acme", 10)
    await network.request(Share(network.connections, "acme"), 14)
