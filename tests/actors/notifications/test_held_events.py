"""The limits on held events count what is in memory, and an organization may have its own."""

import random

import pytest
import trio

from tests.actors.notifications.tenant import Tenant
from tests.support.in_process import running_actors
from tocsin.actors.access.organizations import SetLimits
from tocsin.actors.notifications.messages import ForceDelete, ForceReset
from tocsin.actors.refusals import Conflict, NotFound, TooMany


class Partner(Tenant):
    def scope(self, channel):
        return Tenant(self.actors).scope(channel)


def held(actors):
    return sum(state.held for table in actors.channels.tables for state in table.values())


async def losses(readers):
    await trio.sleep(3)
    return [(await tenant.state(id)).lost for tenant, id in readers]


async def leave_unacknowledged(readers, shares):
    for (tenant, id), share in zip(readers, shares, strict=True):
        receipts = await tenant.poll(id, 1_000)
        await tenant.ack(id, *(receipts[each] for each in receipts if each not in share))


async def set_limits(actors, organization, **limits):
    await actors.runtime.ask(actors.organizations, organization.encode(), SetLimits(None, limits))


@pytest.mark.parametrize(
    ("limit", "organizations"), [("max_held", 1), ("max_held_per_org", 1), ("max_held", 10)]
)
async def test_each_readers_own_stragglers_count(tmp_path, autojump_clock, limit, organizations):
    async with running_actors(tmp_path, **{limit: 100}) as actors:
        tenants = [Partner(actors, f"org{n % organizations}") for n in range(10)]
        readers = [(tenant, await tenant.subscribe()) for tenant in tenants]
        await Tenant(actors).publish(*range(400))
        await leave_unacknowledged(readers, [range(n, 400, 10) for n in range(10)])
        assert sorted(await losses(readers)) == [""] * 2 + ["held events"] * 8
        assert held(actors) == 80


@pytest.mark.parametrize("seed", range(6))
async def test_readers_are_reset_until_the_rest_fit_and_no_longer(tmp_path, autojump_clock, seed):
    chance = random.Random(seed)
    shares = [set(chance.sample(range(60), size)) for size in chance.sample(range(1, 25), 8)]
    unpolled = set(range(60, 60 + chance.randrange(10)))
    limit = chance.randrange(20, 70)
    async with running_actors(tmp_path, max_held_per_org=limit) as actors:
        acme = Tenant(actors)
        readers = [(acme, await acme.subscribe()) for _ in shares]
        await acme.publish(*range(60))
        await leave_unacknowledged(readers, shares)
        await acme.publish(*unpolled)
        spared = sorted(shares, key=len)
        while len(unpolled.union(*spared)) > limit:
            spared.pop()
        assert [not lost for lost in await losses(readers)] == [each in spared for each in shares]
        assert held(actors) == len(unpolled.union(*spared))


@pytest.mark.parametrize(
    ("limit", "cause"), [("max_backlog", "backlog"), ("max_held_per_org", "held events")]
)
async def test_the_readers_own_organization_sets_its_limits(tmp_path, autojump_clock, limit, cause):
    async with running_actors(tmp_path, **{limit: 10}) as actors:
        await set_limits(actors, "small", **{limit: 3})
        await set_limits(actors, "large", **{limit: 20})
        tenants = [Partner(actors, name) for name in ("small", "acme", "large")]
        readers = [(tenant, await tenant.subscribe()) for tenant in tenants]
        for more, lost in [(3, 0), (1, 1), (6, 1), (1, 2), (9, 2)]:
            await Tenant(actors).publish(*range(more))
            assert await losses(readers) == [cause] * lost + [""] * (3 - lost)
        await set_limits(actors, "large", **{limit: 19})  # no publish follows
        assert await losses(readers) == [cause] * 3
        assert actors.subscriptions.losses == {cause: 3}


async def test_a_lower_backlog_limit_holds_after_a_restart(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        id = await Tenant(actors).subscribe()
        await Tenant(actors).publish(*range(5))
    async with running_actors(tmp_path, max_backlog=4) as actors:
        assert await losses([(Tenant(actors), id)]) == ["backlog"]


async def test_an_organization_may_have_its_own_limit_of_subscriptions(tmp_path, autojump_clock):
    async with running_actors(tmp_path, max_subscriptions=1) as actors:
        await set_limits(actors, "acme", max_subscriptions=2)
        await Tenant(actors).subscribe()
        await Tenant(actors).subscribe()
        with pytest.raises(TooMany, match="limit of 2"):
            await Tenant(actors).subscribe()


async def test_the_operator_resets_and_deletes_anybodys_subscription(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        acme = Tenant(actors)
        id = await acme.subscribe()
        await acme.publish(1)
        assert (await acme.ask(id, ForceReset())).lost == "operator"
        with pytest.raises(Conflict, match="reset_required"):
            await acme.poll(id)
        await trio.sleep(2)
        assert held(actors) == 0
        await acme.ask(id, ForceDelete())
        for message in ForceReset(), ForceDelete():
            with pytest.raises(NotFound):
                await acme.ask(id, message)
