"""`tocsin silence`, `ack` and `report`, and so the client's methods for them."""

import json
import uuid

from tocsin.client import WatchRules


def test_a_silence_is_added_listed_and_removed(cli, client):
    tag, until = uuid.uuid4().hex, "2099-01-31 08:00+02:00"
    terms = ["--tag", tag, "--cron", "0 2 * * *", "--for", "90m", "--until", until]
    id = cli("silence", "add", *terms, "--reason", "nightly vacuum").stdout.strip()
    [found] = [each for each in client.list_silences() if each.id == id]
    assert (found.tag, found.duration, found.until[:16]) == (tag, 5_400, "2099-01-31T06:00")
    [row] = [each for each in cli("silence", "list").stdout.splitlines() if id in each]
    assert "0 2 * * * (UTC) for 90m" in row and row.endswith("nightly vacuum")
    cli("silence", "remove", id)
    assert not client.delete_silence(id)


def test_a_silence_for_a_tag_that_no_watch_has_gets_a_warning(cli, client):
    tag, terms = uuid.uuid4().hex, ("--for", "1m", "--reason", "disks")
    assert "no watch has the tag" in cli("silence", "add", "--tag", tag, *terms).stderr
    client.set_watch(tag, WatchRules(every="1d", tags=(tag,)))
    assert cli("silence", "add", "--tag", tag, *terms).stderr == ""


def test_trouble_is_acknowledged_and_reported(cli, client):
    name = uuid.uuid4().hex
    key = client.set_watch(name, WatchRules(every="1d", tags=(name,))).key
    assert f"Never seen: 1\n- {name}: new since" in cli("report", "--tag", name).stdout
    client.finish(key, exit_code=3)
    assert f"{name}: failed, acknowledged by " in cli("ack", name, "--note", "on it").stdout
    assert client.get_watch(name).alerting.acknowledged.note == "on it"
    assert cli("ack", name, "--undo").stdout == f"{name}: failed, not acknowledged.\n"
    assert json.loads(cli("report", "--tag", name, "--json").stdout)["counts"] == {"failed": 1}
