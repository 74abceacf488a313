import json
from uuid import UUID

import pytest

from tests.support.driving import epoch_of, key_of
from tocsin.actors.access.tokens import hash_token
from tocsin.actors.keys import Delete
from tocsin.actors.notifications.names import digest
from tocsin.actors.watches.rules import Rules

WATCH = f"watch_{1:030}"


@pytest.fixture
def journal(data, run, serve):
    async def work(driver):
        await driver.put_watch("hourly", 1, Rules(expire_ms=3_600_000))
        await driver.key(1, Delete(True, 3, b"password=hunter2"))
        await driver.reset(0)

    serve(data, work)
    return lambda *id: [json.loads(line) for line in run("journal", *id).splitlines()]


def test_the_whole_journal_is_in_order_and_shows_no_secret(journal):
    lines = journal()
    frames = [line["frame"] for line in lines]
    assert frames == sorted(frames)
    assert {"key.snapshot", "watch.created", "channel.appended"} < {line["type"] for line in lines}
    text = json.dumps(lines).replace("-", "")
    secrets = [
        *map(key_of, range(40)),
        epoch_of(0).secret,
        digest("status", 0),
        digest("status", 1),
    ]
    assert [secret for secret in secrets if secret.hex() in text] == []
    assert "hunter2" not in text


def test_it_shows_no_targets_url_and_no_tokens_hash(data, run, door):
    door("pager")
    text = run("journal")
    [actor] = [json.loads(line)["actor"] for line in text.splitlines() if "target.saved" in line]
    text += run("journal", actor)
    hash = hash_token((data / "admin.token").read_bytes().strip())
    assert "token.snapshot" in text
    assert [secret for secret in ("a.invalid", "whsec_", hash.hex()) if secret in text] == []


def test_a_key_shows_its_own_history_and_its_label_does_not_give_it_away(journal):
    key = str(UUID(bytes=key_of(1)))
    lines = journal(key)
    assert [line["type"] for line in lines] == ["key.snapshot", "key.deleted"]
    assert lines[0]["data"]["refresh"] == "2030-01-01T00:00:00.000Z"
    assert journal(lines[0]["actor"]) == journal(key.upper()) == lines
    assert key not in json.dumps(lines)


def test_a_watch_asked_for_by_id_shows_its_key_and_output(journal):
    created, failed = journal(WATCH)
    assert created["data"]["watch"]["key"] == str(UUID(bytes=key_of(1)))
    assert failed["data"]["output"] == "password=hunter2"


def test_what_seals_receipts_is_never_shown(journal):
    lines = journal(f"esub_{0:030}")
    assert [line["type"] for line in lines] == ["subscription.snapshot", "subscription.reset"]
    assert all("epoch" in line["data"] and "secret" not in line["data"] for line in lines)


def test_an_id_that_is_malformed_or_unknown_is_an_error(run):
    assert "ID is not" in run("journal", "nightly", status=2)
    assert "no history" in run("journal", WATCH, status=1)
