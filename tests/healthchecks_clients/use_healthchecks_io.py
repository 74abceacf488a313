"""Makes every call of the healthchecks-io client, in each version of the API."""

import sys
from contextlib import suppress
from unittest import TestCase

import httpx
from healthchecks_io import (
    BadAPIRequestError,
    CheckCreate,
    CheckNotFoundError,
    CheckTrap,
    CheckUpdate,
    Client,
    HCAPIAuthError,
    NonUniqueSlugError,
)

url, token, read_only_token, ping_key = sys.argv[1:]
raises = TestCase().assertRaises


def client_for(api_key, version):
    return Client(api_key, ping_key, f"{url}/api/", f"{url}/ping/", api_version=version)


def manage_and_ping(client, reader):
    [pager] = client.get_integrations()
    new = CheckCreate(
        name="Backups", tags="prod db", timeout=600, channels=pager.id, unique=["name"]
    )
    check = client.create_check(new)
    assert (check.status, check.timeout, check.channels) == ("new", 600, pager.id)
    assert client.create_check(new).uuid == check.uuid
    assert client.get_checks(["prod", "db"]) == [check] and client.get_checks(["prod", "x"]) == []
    changed = client.update_check(check.uuid, CheckUpdate(schedule="0 3 * * *", tz="Europe/Riga"))
    assert (changed.name, changed.timeout) == ("Backups", None)

    assert client.start_ping(check.uuid) == (True, "OK")
    assert client.success_ping(check.uuid, data="done") == (True, "OK")
    assert client.exit_code_ping(3, check.uuid, data="no space") == (True, "OK")
    assert client.get_check(check.uuid).status == "down"
    pings = client.get_check_pings(check.uuid)
    assert [it.type for it in pings] == ["fail", "success", "start"]
    assert pings[1].duration is not None and pings[0].user_agent.startswith("py-healthchecks.io")
    assert [it.up for it in client.get_check_flips(check.uuid, seconds=600)] == [0, 1]
    assert httpx.get(client.get_badges()["db"].json_url).json()["status"] == "down"

    [seen] = reader.get_checks()
    assert seen.uuid is None and reader.get_check(seen.unique_key) == seen
    with raises(HCAPIAuthError):
        reader.pause_check(check.uuid)
    with raises(BadAPIRequestError):
        client.update_check(check.uuid, CheckUpdate(channels="nobody"))
    assert client.pause_check(check.uuid).status == "paused"
    assert client.delete_check(check.uuid).uuid == check.uuid
    for call in (client.get_check, client.success_ping):
        with raises(CheckNotFoundError):
            call(check.uuid)


def ping_by_slug(client):
    check = client.create_check(CheckCreate(name="Nightly Report"))
    with suppress(ZeroDivisionError), CheckTrap(client, slug="nightly-report"):
        print(1 / 0)
    assert client.get_check(check.uuid).status == "down"
    assert client.success_ping(slug=check.slug) == (True, "OK")
    assert client.get_check(check.uuid).status == "up"
    client.create_check(CheckCreate(name="Nightly Report"))
    with raises(NonUniqueSlugError):
        client.fail_ping(slug=check.slug)


for version in (1, 2, 3):
    manage_and_ping(client_for(token, version), client_for(read_only_token, version))
ping_by_slug(client_for(token, 1))
with raises(HCAPIAuthError):
    client_for("wrong", 1).get_checks()
