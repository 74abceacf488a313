"""What is given up when the broker refuses a stream."""

import pytest

from tocsin.persistence.jetstream.creation import create_stream
from tocsin.persistence.jetstream.errors import Refused

NO_ROOM = Refused(10005, "no suitable peers for placement, insufficient storage")


async def created(refusal_of):
    async def ask(_, config):
        choice = config["num_replicas"], config["max_bytes"]
        if refusal := refusal_of(*choice):
            raise refusal
        return choice

    return await create_stream(ask, {}, (3, 1), (8, 4, 2))


async def test_size_goes_before_replicas():
    assert await created(lambda _, size: size > 4 and NO_ROOM) == (3, 4)


@pytest.mark.parametrize(
    "refusal",
    [
        NO_ROOM,
        Refused(10005, "no suitable peers for placement, peer offline"),
        Refused(10120, "no JetStream default or applicable tiered limit present"),
    ],
    ids=str,
)
async def test_fewer_replicas_get_the_whole_size(refusal):
    assert await created(lambda replicas, _: replicas > 1 and refusal) == (1, 8)


async def test_a_passing_fault_costs_no_replica():
    with pytest.raises(Refused, match="temporarily"):
        await created(lambda replicas, _: replicas > 1 and Refused(10008, "temporarily away"))
