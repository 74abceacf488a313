"""`tocsin apply`."""

import hashlib
import json

import pytest

from tests.support.accounts import Account, administer, any_scope, change
from tocsin.wire.admin import AuditPage

TEXT = "a token that only this file's hash describes".replace(" ", "-")
KEY = "9f1c2f0e-52d7-4a0b-8c55-0d4b1f6f7a11"
FILE = f"""\
[[tokens]]
subject = "mirror"
organization = "guest"
permissions = ["publish"]
hash = "{hashlib.sha256(TEXT.encode()).hexdigest()}"
expires = 2099-01-01T00:00:00Z

[[grants]]
owner = "host"
to = "guest"
source = "shop"
permissions = ["publish"]

[[targets]]
organization = "host"
name = "hook"
url = "http://127.0.0.1:1/hunter2"

[[limits]]
organization = "host"
max_watches = 2

[[watches]]
organization = "host"
name = "backup"
key = "{KEY}"
every = "1d"
"""
EVERYTHING = ["token.created", "grant.created", "limits.changed", "target.created", "watch.created"]
MORE_WATCHES = '[[watches]]\norganization = "host"\nname = "{}"\nexpire = 60\n'


@pytest.fixture
def data(tmp_path):
    return tmp_path / "new"


@pytest.fixture
def apply(cli, data):
    def apply(text, *options, expect=0, where=("--data", data)):
        result = cli("apply", "-", "--json", *where, *options, input=text, expect=expect)
        assert "hunter2" not in result.output and KEY not in result.output
        return result.stderr if expect else [it["action"] for it in json.loads(result.stdout)]

    return apply


def test_a_dry_run_shows_what_applying_then_does_once(apply, data):
    assert apply(FILE, "--dry-run") == EVERYTHING
    assert not data.exists()
    assert apply(FILE.replace("\n", "\r\n").encode("utf-16")) == EVERYTHING
    assert apply(FILE) == []
    edited = FILE.replace('"1d"', '"2d"').replace("2099", "2098").replace(":1/", ":2/")
    difference = ["token.changed", "target.changed", "watch.changed"]
    assert apply(edited, "--dry-run") == apply(edited) == difference


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (FILE.replace('"1d"', '"soon"'), "[[watches]] number 1 on line 23"),
        (FILE.replace('"shop"', '"Shop"'), "[[grants]] number 1 on line 8, source"),
        (FILE.replace("http:", "nothing:"), "[[targets]] number 1 on line 14"),
        (FILE.replace("max_watches", "max_keys"), "[[limits]] number 1 on line 19"),
        (FILE.replace("2099-01-01T00:00:00Z", '"90d"'), "[[tokens]] number 1 on line 1"),
        (FILE + MORE_WATCHES.format("backup"), "number 2 on line 28: entry_repeated"),
        (FILE + MORE_WATCHES.format("b") + MORE_WATCHES.format("c"), "line 32: too_many_watches"),
        (FILE + "[watch.x]\n", "'watch' is misplaced"),
        (FILE + "name = \n", "line 28"),
    ],
    ids=range(9),
)
def test_a_bad_file_names_the_place_and_changes_nothing(apply, data, text, place):
    assert apply("") == []
    assert place in apply(text, expect=1)
    assert administer(data, "GET", "/v1/admin/audit", reply=AuditPage).entries == []


def test_over_http_it_acts_at_once_and_brings_no_revoked_token_back(apply, server):
    root = server.account("root", "ops", allow=["admin"])
    where, guest = ("--url", server.url, "--token", root.token), Account(server.http, TEXT, "guest")
    apply(FILE, "--dry-run", where=where)
    guest.expect(401, "POST", "/v1/events", change(any_scope("host")))
    assert apply(FILE, where=where) == EVERYTHING
    guest.publish(any_scope("host"))
    assert apply(FILE.replace('["publish"]', '["inspect"]', 1), where=where) == ["token.changed"]
    guest.expect(403, "POST", "/v1/events", change(any_scope("host")))
    tokens = root.expect(200, "GET", "/v1/admin/tokens")["tokens"]
    [id] = [each["id"] for each in tokens if each["subject"] == "mirror"]
    root.expect(204, "DELETE", f"/v1/admin/tokens/{id}")
    assert "on line 1: token_revoked" in apply(FILE, where=where, expect=1)


SILENCE = """
[[silences]]
organization = "host"
name = "vacuum"
watch = "backup"
from = 2020-01-01T00:00:00Z
cron = "@weekly"
duration = "2h"
reason = "the weekly vacuum"
"""


def test_a_silence_is_made_once_changed_by_its_name_and_harmless_when_over(apply):
    assert apply(FILE + SILENCE) == [*EVERYTHING, "silence.created"]
    assert apply(SILENCE) == []
    assert apply(SILENCE.replace("2h", "3h")) == ["silence.changed"]
    once = SILENCE.replace('cron = "@weekly"', "").replace('"vacuum"', '"once"')
    assert apply(once) == []
    assert "needs from or cron" in apply(once.replace("from =", "# "), expect=1)


def test_watches_follow_the_rules_of_watch_apply(apply):
    def entry(name, rules):
        return f'[[watches]]\norganization = "host"\nname = "{name}"\n{rules}\n'

    first = entry("job", 'every = "1d"\ngrace = 90\ndepends_on = ["db"]') + entry(
        "db", "expire = 9"
    )
    assert apply(first) == ["watch.created"] * 2
    assert apply(entry("job", 'every = "24h"')) == []
    assert apply(entry("job", 'oncalendar = ["04:00", "weekly"]\ngrace = ""')) == ["watch.changed"]
    assert "key_differs" in apply(entry("job", f'key = "{KEY}"'), expect=1)
    assert "--prune-all" in apply(entry("other", "expire = 9"), "--prune", expect=1)
    assert apply("", "--prune") == []
    assert apply(entry("db", ""), "--prune") == ["watch.deleted"]
