"""A failure's body, as tools send it, becomes clean text without secrets."""

import gzip
import os
import uuid

import pytest

from tests.http.front.wire import Wire, pass_seconds, request
from tocsin.wire.output import OutputTail

MASKED_KEY = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
LONG_START = "строка\n" * 30_000


async def last_output(team):
    assert await team.state() == "failed"
    return (await team.history())["runs"][0]["output"]


@pytest.mark.parametrize(
    ("encode", "headers"),
    [
        (lambda text: text.encode("utf-16"), {}),
        (lambda text: text.encode("cp1251"), {"content-type": 'text/plain; Charset="CP1251"'}),
        (lambda text: gzip.compress(text.encode("utf-16")), {"content-encoding": "gzip"}),
        (lambda text: gzip.compress(text.encode()), {"content-type": "application/gzip"}),
    ],
)
async def test_keys_and_credentials_are_masked_whatever_the_encoding(team, encode, headers):
    key, plain = (await team.create(every="1h"))["key"], uuid.uuid4()
    await team.http.post(f"/{plain}")
    frames = "".join(f"\x1b[32m{number}%\x1b[0m{' ' * 60}\r" for number in range(901))
    text = f"ошибка {key} {plain} postgres://app:hunter2@db\r\n{frames}"
    clean = f"ошибка {MASKED_KEY} {MASKED_KEY} postgres://<secret>@db\n900%{' ' * 60}"
    for method, path, start in [
        ("DELETE", f"/{key}?exit=3", ""),
        ("POST", f"/ping/{key}/fail", LONG_START),
        ("PUT", f"/ping/{key}/7", ""),
    ]:
        await team.http.request(method, path, content=encode(start + text), headers=headers)
        assert await last_output(team) == (start + clean).encode()[-10_000:].decode(errors="ignore")


@pytest.mark.parametrize(
    "body", [b"\x1f\x8b" + bytes(99), b"\xff\xfe\x00\xd8", os.urandom(9_999)], ids=len
)
async def test_a_failure_lands_whatever_its_body(team, body):
    key = (await team.create(every="1h"))["key"]
    headers = {"content-type": 'text/plain; charset="', "content-encoding": "deflate"}
    assert (await team.http.post(f"/ping/{key}/fail", content=body, headers=headers)).is_success
    assert len((await last_output(team)).encode()) <= 10_000


async def test_a_failure_whose_body_never_ends_lands_with_what_came(team, mock_clock):
    key = (await team.create(every="1h"))["key"]
    with Wire(team.server.port) as wire:
        await wire.send(request("POST", f"/ping/{key}/fail", b"disk full, and more")[:-10])
        await pass_seconds(mock_clock, 32)
    assert await last_output(team) == "disk full"


async def test_the_body_for_a_key_without_a_watch_is_not_looked_at(team, monkeypatch):
    monkeypatch.setattr(OutputTail, "feed_in_steps", None)
    body = gzip.compress(bytes(2**20))
    assert (await team.http.request("DELETE", f"/{uuid.uuid4()}?exit=1", content=body)).is_success
