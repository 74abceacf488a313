"""How the stream is made, and what is done with one that is there already."""

import pytest
import trio

from tests.support.jetstream import Stream, cluster
from tests.support.processes import Broker
from tocsin.persistence.jetstream.connection import connected
from tocsin.persistence.jetstream.errors import LinkError
from tocsin.persistence.jetstream.stream import EventStream

HOUR_MS, HOUR_NS = 3_600_000, 3_600 * 10**9


async def prepare(settings, retention=HOUR_MS):
    async with connected(settings, settings.addresses[0]) as connection:
        try:
            return await EventStream(connection, settings, retention).prepare()
        except LinkError as error:
            return str(error)


async def test_a_new_stream_drops_its_oldest_and_keeps_its_identity(stream):
    first = await prepare(stream.settings())
    config = stream.info()["config"]
    wanted = {"discard": "old", "max_age": HOUR_NS, "max_bytes": 2**26, "storage": "file"}
    assert wanted.items() <= config.items()
    assert (await prepare(stream.settings())).identity == first.identity
    stream.api("STREAM.DELETE")
    assert (await prepare(stream.settings())).identity != first.identity


@pytest.mark.parametrize(("room", "size"), [(11 * 2**30, 10 * 2**30), (2**30, 640 * 2**20)])
async def test_the_default_size_is_ten_gibibytes_or_what_fits(tmp_path, room, size):
    (tmp_path / "nats.conf").write_text(f"jetstream {{ max_file_store: {room} }}")
    with Broker(tmp_path, "--config", tmp_path / "nats.conf") as broker:
        stream = Stream(broker)
        assert "insufficient storage" in await prepare(stream.settings(max_bytes=2 * room))
        await prepare(stream.settings(max_bytes=None))
        assert stream.info()["config"]["max_bytes"] == size


async def test_our_stream_s_limits_are_raised_and_never_lowered(stream):
    await prepare(stream.settings())
    await prepare(stream.settings(max_bytes=2**27), 2 * HOUR_MS)
    await prepare(stream.settings(max_bytes=2**20), 1000)
    config = stream.info()["config"]
    assert (config["max_age"], config["max_bytes"]) == (2 * HOUR_NS, 2**27)


async def test_the_default_size_fits_an_account_s_limit_for_one_stream(tmp_path):
    limits = f"jetstream {{ disk_max_stream_bytes: {6 * 2**20}, max_bytes_required: true }}"
    account = f"A {{ {limits}, users: [{{user: u, password: p}}] }}"
    (tmp_path / "nats.conf").write_text(f"accounts {{ {account} }}\nno_auth_user: u")
    with Broker(tmp_path, "--config", tmp_path / "nats.conf") as broker:
        stream = Stream(broker)
        assert (await prepare(stream.settings(max_bytes=None))).max_bytes == 5 * 2**20


async def test_a_stream_of_the_first_release_comes_to_drop_its_oldest(stream):
    identity = "Tocsin event log 0123"
    config = stream.create(description=identity, discard="new", max_bytes=2**26, max_age=HOUR_NS)
    stream.append(b"kept")
    state = await prepare(stream.settings())
    assert (state.identity, state.last_sequence) == (identity, 1)
    assert stream.info()["config"] == config | {"discard": "old"}


@pytest.mark.parametrize("discard", ["old", "new"])
async def test_an_operator_s_safe_stream_is_used_as_it_is(stream, discard):
    config = stream.create(description="made by hand", max_bytes=2**20, discard=discard)
    assert (await prepare(stream.settings())).identity == "made by hand"
    assert stream.info()["config"] == config


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"max_msgs_per_subject": 5}, "max_msgs_per_subject"),
        ({"max_age": HOUR_NS // 2}, "max_age"),
        ({"retention": "interest"}, "retention"),
        ({"retention": "workqueue"}, "retention"),
        ({"storage": "memory"}, "storage"),
        ({"no_ack": True}, "no_ack"),
        ({"subjects": ["orders.>"]}, "subjects"),
    ],
)
async def test_an_unsafe_stream_is_named_and_left_alone(stream, config, named):
    config = stream.create(**config)
    assert named in await prepare(stream.settings())
    assert stream.info()["config"] == config


async def test_replicas_without_a_cluster_are_explained(stream):
    assert "non-clustered" in await prepare(stream.settings(replicas=3))


@pytest.mark.soak
async def test_a_cluster_of_brokers_gets_three_replicas_unless_told_otherwise(tmp_path):
    with cluster(tmp_path) as brokers:
        broker = next(iter(brokers.values()))
        while isinstance(await prepare(Stream(broker).settings(replicas=3)), str):
            await trio.sleep(0.5)  # until all three have joined
        for asked, made in ((None, 3), (1, 1)):
            stream = Stream(broker)
            await prepare(stream.settings(replicas=asked))
            assert stream.info()["config"]["num_replicas"] == made
