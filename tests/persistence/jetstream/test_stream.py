"""How the stream is made, and what is done with one that is there already."""

import pytest

from tests.support.jetstream import Stream
from tests.support.processes import Broker
from tocsin.persistence.jetstream import stream as streams
from tocsin.persistence.jetstream.connection import connected
from tocsin.persistence.jetstream.errors import LinkError

HOUR_MS, HOUR_NS = 3_600_000, 3_600 * 10**9


async def prepare(settings, retention=HOUR_MS):
    async with connected(settings, settings.addresses[0]) as connection:
        try:
            return await streams.Stream(connection, settings, retention).prepare()
        except LinkError as error:
            return str(error)


async def test_a_new_stream_evicts_by_age_alone_and_keeps_its_identity(stream):
    first = await prepare(stream.settings())
    config = stream.info()["config"]
    wanted = {"discard": "new", "max_age": HOUR_NS, "max_bytes": 2**26, "storage": "file"}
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


async def test_an_operator_s_safe_stream_is_used_as_it_is(stream):
    config = stream.create(description="made by hand", max_bytes=2**20)
    assert (await prepare(stream.settings())).identity == "made by hand"
    assert stream.info()["config"] == config


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"discard": "old", "max_bytes": 2**20}, "discard"),
        ({"discard": "old", "max_msgs": 10}, "discard"),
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
