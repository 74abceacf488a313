"""Members of different releases, as they meet in an upgrade."""

import logging

from trio.testing import memory_stream_pair

from tests.http.front.wire import until
from tests.support.forwarding import MEMBER_KEY, front_of
from tests.support.in_process import running_server
from tocsin.http.cluster import tunnel, uplink

# Recorded from a leader. If these stop working, so does an upgrade member by member.
NONCE = b"1" * 32
WELCOME = (
    b"HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: tocsin-member/1\r\n"
    b"tocsin-member: %b.60be31820eabe36db54d589131229edb18f4d4d9eafb06bfb144bb79ebce27d8\r\n\r\n"
) % NONCE
FIRST_FRAME = bytes.fromhex("00000017c1c33a6aa7cb240e6d9d9f76be2c07c9d434d8f733bdc4")


async def test_an_earlier_leaders_greeting_and_frame_are_understood(monkeypatch):
    monkeypatch.setattr(tunnel, "_nonce", lambda: NONCE)
    (ours, theirs), heard = memory_stream_pair(), []
    await theirs.send_all(WELCOME)
    opened = await tunnel.greet(ours, "http://leader", MEMBER_KEY)
    await theirs.send_all(FIRST_FRAME)
    await theirs.send_eof()
    await opened.run(str, heard.extend, lambda: None)
    assert heard == ["pulse"]


async def test_a_leader_whose_frames_cannot_be_read_is_named_in_the_log(
    tmp_path, mock_clock, caplog, monkeypatch
):
    async def greet_with_other_keys(stream, url, key):
        await tunnel.greet(stream, url, key)
        return tunnel.Tunnel(stream, b"another release's", calling=True)

    monkeypatch.setattr(uplink, "greet", greet_with_other_keys)
    async with (
        running_server(tmp_path) as server,
        front_of(server) as leader,
        front_of(server) as standby,
    ):
        leader.lead()
        standby.follow(leader)
        await until(lambda: caplog.records or mock_clock.jump(0.1))
    [record] = [each for each in caplog.records if each.levelno >= logging.WARNING]
    assert leader.url in record.getMessage() and "check its version" in record.getMessage()
