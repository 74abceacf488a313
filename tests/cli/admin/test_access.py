"""`tocsin token` and `tocsin grant`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from tests.support.accounts import Account, any_scope, change, issue_token
from tests.support.processes import wait_until
from tocsin.cli import tocsin

TOKEN = {"--subject": "orders", "--org": "acme", "--allow": "publish"}
GRANT = {"--owner": "acme", "--to": "partner", "--source": "shop", "--allow": "subscribe"}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "new" / "data"


@pytest.fixture
def run(cli, data):
    def run(command, options=(), expect=0, data=data):
        words = [word for pair in dict(options).items() for word in pair]
        return cli(*command.split(), "--data", data, *words, expect=expect)

    return run


def listed(run, group, **details):
    return json.loads(run(f"{group} list --json", **details).stdout)


def test_a_token_is_printed_alone_once_and_only_its_hash_is_kept(run, data):
    options = {"--allow": "inspect, eventcanon.publish,access", "--expires": "90d"}
    printed = run("token create --source a --source b", TOKEN | options).stdout
    assert re.fullmatch(r"tocsin_[\w-]{43}\n", printed)
    [row] = listed(run, "token")
    assert (row["subject"], row["org"]) == ("orders", "acme")
    assert (row["allow"], row["sources"]) == (["publish", "inspect"], ["a", "b"])
    lasts = datetime.fromisoformat(row["expires"]) - datetime.fromisoformat(row["created"])
    assert lasts == timedelta(days=90)
    table = run("token list").stdout
    assert row["id"] in table and printed.strip() not in table
    for path in (data, *data.iterdir()):
        assert path.stat().st_mode & 0o077 == 0
        assert path.is_dir() or printed.strip().encode() not in path.read_bytes()


def test_a_new_directory_lists_nothing_and_is_not_created(run, data):
    assert listed(run, "token") == listed(run, "grant") == []
    assert "does not exist" in run("token list").stderr
    assert "not a data directory" in run("token revoke tok_1", expect=1).stderr
    assert not data.exists()


@pytest.mark.parametrize(
    ("command", "option", "value"),
    [
        ("token create", "--allow", "publish,everything"),
        ("token create", "--allow", ""),
        ("token create", "--org", ""),
        ("token create", "--org", "x" * 201),
        ("token create", "--org", "acme "),
        ("token create", "--org", "acme\r"),
        ("token create", "--org", "ac\x7fme"),
        ("token create", "--subject", "\udcff"),
        ("token create", "--source", "Shop"),
        ("token create", "--expires", "0"),
        ("token create", "--expires", "tomorrow"),
        ("grant add", "--allow", "inspect"),
        ("grant add", "--resource", "store_1"),
    ],
)
def test_a_bad_value_names_its_option_and_changes_nothing(run, data, command, option, value):
    usual = TOKEN if command == "token create" else GRANT
    assert f"Invalid value for '{option}'" in run(command, usual | {option: value}, expect=2).stderr
    assert not data.exists()


def test_revoking_takes_one_token_and_an_unknown_id_takes_none(run, caplog):
    for _ in range(2):
        run("token create", TOKEN)
    first, second = listed(run, "token")
    run(f"token revoke {first['id']}")
    assert "no token has that id" in run(f"token revoke {first['id']}", expect=1).stderr
    assert listed(run, "token") == [second]
    assert caplog.text == ""


def test_a_look_at_somebody_elses_folder_leaves_nothing_in_it(run, tmp_path):
    (tmp_path / "notes").touch()
    assert listed(run, "token", data=tmp_path) == []
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_a_grant_added_twice_is_one_so_that_removing_it_shuts_the_door(run):
    [id] = {run("grant add", GRANT).stdout.strip() for _ in range(2)}
    assert [(row["id"], row["to"]) for row in listed(run, "grant")] == [(id, "partner")]
    run(f"grant remove {id}")
    assert listed(run, "grant") == []


def test_edits_at_the_same_time_are_all_kept(run, data):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: issue_token(data, str(number), "acme"), range(16)))
    assert sorted(int(row["subject"]) for row in listed(run, "token")) == list(range(16))


def test_a_running_server_follows_tokens_and_grants(run, server):
    def edit(command, options=()):
        return run(command, options, data=server.data).stdout.strip()

    def becomes(status):
        wait_until(lambda: guest.request("POST", "/v1/events", change(scope)).status_code == status)

    scope = any_scope("host")
    guest = Account(server.http, edit("token create", TOKEN | {"--org": "guest"}), "guest")
    id = edit("grant add", GRANT | {"--owner": "host", "--to": "guest", "--allow": "publish"})
    becomes(201)
    edit(f"grant remove {id}")
    becomes(403)
    [row] = [row for row in listed(run, "token", data=server.data) if row["org"] == "guest"]
    edit(f"token revoke {row['id']}")
    becomes(401)


@pytest.mark.parametrize(
    "command",
    [
        "token create --subject orders --org acme --allow publish",
        "grant add --owner acme --to partner --source shop --allow publish",
        "alert add --org acme hook http://127.0.0.1:1/",
    ],
)
def test_an_edit_in_the_wrong_folder_does_not_pass_unnoticed(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert "no tocsin-data in this folder" in CliRunner().invoke(tocsin, command).stderr
    assert list(tmp_path.iterdir()) == []
    assert "no server has used" in cli(*command.split(), "--data", "typo").stderr


def test_an_edit_of_a_served_directory_gets_no_note(run, server):
    assert run("token create", TOKEN, data=server.data).stderr == ""


def test_with_a_url_the_same_commands_need_an_admin_token(cli, server):
    words = [word for pair in (TOKEN | {"--org": "remote"}).items() for word in pair]
    assert "allows admin" in cli("token", "create", *words, expect=1).stderr
    root = "--token", server.account("root", "ops", allow=["admin"]).token
    holder = Account(server.http, cli("token", "create", *words, *root).stdout.strip(), "remote")
    holder.publish(any_scope("remote"))
    rows = json.loads(cli("token", "list", "--json", *root).stdout)
    [row] = [row for row in rows if row["org"] == "remote"]
    assert row["used"].endswith(":00:00Z")
    cli("token", "revoke", row["id"], *root)
    holder.expect(401, "GET", "/v1/whoami")
    assert "no token has that id" in cli("token", "revoke", row["id"], *root, expect=1).stderr


def test_a_wrong_destination_is_one_line(cli, dead_url, data):
    assert "no answer from" in cli("token", "list", "--url", dead_url, expect=1).stderr
    assert "not both" in cli("token", "list", "--url", dead_url, "--data", data, expect=2).stderr
