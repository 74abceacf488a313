import gzip
import json
import time
import uuid

import pytest

from tests.support.processes import ROOT, wait_until
from tocsin.client import WatchRules, new_key

CHECKS = ROOT / "tests/client/data/healthchecks.json"


@pytest.fixture
def name():
    """The server is shared, so each test has a name, which also serves as its tag."""
    return uuid.uuid4().hex


def test_a_watch_is_set_shown_paused_resumed_and_deleted(cli, client, name):
    key = new_key()
    rules = ["--cron", "30 2 * * *", "--timezone", "Asia/Tokyo", "--retire", "1h", "--no-alerts"]
    printed = cli("watch", "set", name, *rules, "--key", key.upper()).stdout
    assert key in printed
    assert "cron 30 2 * * * (Asia/Tokyo), grace 5m, retire 1h" in printed
    assert client.get_watch(name).alerts == ()

    cli("watch", "pause", name, "--until", "2099-01-31T08:00+02:00")
    shown = json.loads(cli("watch", "show", name, "--json").stdout)
    assert (shown["state"], shown["paused_until"][:16]) == ("paused", "2099-01-31T06:00")
    assert shown["history"]["changes"][0]["cause"] == "paused"
    assert cli("watch", "resume", name).stdout == f"Resumed {name}: new.\n"

    cli("watch", "delete", name)
    assert "no watch named" in cli("watch", "delete", name, expect=1).stderr


def test_resuming_a_tag_names_the_watches_that_stay_paused(cli, client, name):
    client.set_watches({f"{it} {name}": WatchRules(every="1d", tags=(name,)) for it in "ab"})
    client.pause_tagged(name)
    client.pause_watch(f"b {name}")
    result = cli("watch", "resume", "--tag", name)
    assert result.stdout == "Resumed 1 of 2 watches.\n"
    assert f"b {name} has a pause" in result.stderr and f"a {name}" not in result.stderr
    cli("watch", "resume", f"b {name}")
    assert cli("watch", "resume", "--tag", name).output == "Resumed 2 watches.\n"


def test_an_imported_check_is_shown_as_it_acts(cli, client, name):
    rules = WatchRules(every="1d", from_finish=True, use_keywords=False, alerts=(f"pd-{name}",))
    client.set_watch(name, rules)
    shown = cli("watch", "show", name).stdout
    assert f"none (no target is named pd-{name})" in shown
    assert "from finish" in shown and "Ping filters" not in shown
    assert "from finish" not in cli("watch", "list", "--search", name).stdout


def test_a_jobs_own_key_variable_is_not_taken_for_the_watchs(cli, name, monkeypatch):
    monkeypatch.setenv("TOCSIN_KEY", key := new_key())
    assert json.loads(cli("watch", "set", name, "--expire", "1h", "--json").stdout)["key"] != key


def test_a_failure_is_listed_first_and_its_output_cannot_drive_the_terminal(cli, client, name):
    rules = WatchRules(every="1d", tags=(name,))
    client.set_watch(f"a {name}", rules)
    with client.job(client.set_watch(f"z 鐘 {name}", rules).key) as job:
        job.fail(3, "first\n\x1b]0;title\x07\u202esecond")
    heading, failed, new = cli("watch", "list", "--tag", name).stdout.splitlines()
    # The wide character takes two columns.
    assert failed.index("failed") + 1 == new.index("new") == heading.index("STATE")
    listed = cli("watch", "list", "--search", name, "--state", "trouble", "--json").stdout
    assert [watch["state"] for watch in json.loads(listed)] == ["failed"]
    shown = cli("watch", "show", f"z 鐘 {name}").stdout
    assert shown.endswith("  first\n  \\u202esecond\n")


def test_open_runs_are_shown(cli, client, name):
    with client.job(client.set_watch(name, WatchRules(retire="1h")).key):
        [run] = wait_until(lambda: client.get_watch(name).open_runs)
        assert f"\n{run.id}  running  " in cli("watch", "show", name).stdout


def test_watches_are_paused_by_tag_and_listed_across_pages(cli, client, name):
    client.set_watches({f"{name} {n}": WatchRules(expire="1d", tags=(name,)) for n in range(501)})
    assert cli("watch", "pause", "--tag", name, "--for", "2h").stdout == "Paused 501 watches.\n"
    assert len(cli("watch", "list", "--tag", name, "--state", "paused").stdout.splitlines()) == 502
    assert json.loads(cli("watch", "resume", "--tag", name, "--json").stdout) == {"matched": 501}
    assert "no watch has that tag" in cli("watch", "pause", "--tag", "typo", expect=1).stderr
    assert "either" in cli("watch", "pause", expect=2).stderr


def test_tail_follows_every_watch_by_name(cli, client, name):
    watch = client.set_watch(name, WatchRules(retire="1h"))
    subscription = client.subscribe(client.watches_scope(), name)
    client.start(watch.key)
    line = cli("tail", "--name", name, "--count", "1").stdout
    client.unsubscribe(subscription.id)
    assert line.split()[2:4] == ["tocsin.watch.started", name]


def test_toml_from_windows_is_applied_and_applied_again(cli, client, name, tmp_path):
    file = tmp_path / "watches.txt"
    file.write_bytes(f'\ufeff[watches."{name}.ö"]\r\nexpire = 90\r\nretire = "2h"\r\n'.encode())
    assert "  expire: (default) -> 90s\n" in cli("watch", "apply", file, "--dry-run").stdout
    [first] = json.loads(cli("watch", "apply", file, "--json").stdout)
    [again] = json.loads(cli("watch", "apply", "-", "--json", input=file.read_bytes()).stdout)
    watch = client.get_watch(f"{name}.ö")
    assert (first["result"], again["result"]) == ("created", "unchanged")
    assert (watch.key, watch.expire, watch.retire) == (first["key"], 90, 7_200)


def test_a_watch_that_the_server_refuses_is_listed_and_fails_the_command(cli, client, name):
    taken = client.set_watch(name, WatchRules(expire="1d")).key
    text = f'[watches.a{name}]\nexpire = "1d"\nkey = "{taken}"\n[watches.b{name}]\nexpire = "1d"\n'
    result = cli("watch", "apply", "-", input=text, expect=1)
    _, refused, created = result.stdout.splitlines()
    assert "key_watched" in refused and "created" in created
    assert "1 refused, 1 applied" in result.stderr


GOOD = '[watches.good]\nexpire = "1h"\nkey = "1c8e5d2f-7a42-4d3b-8c55-2e1f9d0a6b37"\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD + '[watches.bad]\nexpires = "1h"', "'bad': 'expires' is not one of expire, "),
        (GOOD + '[watches.bad]\nexpire = "an hour"', "'bad': expire: 'an hour' is not a duration"),
        (GOOD + '[watches.bad]\ncron = "61 * * * *"', "'bad': cron '61 * * * *' has a bad minute"),
        (GOOD + "[watches.bad]\nexpire = nan", "'bad': expire must be from"),
        (GOOD + '[watches.db.dump]\nexpire = "1h"', "a name with a dot in it needs quotes"),
        (GOOD + '[watches."a/b"]\nexpire = "1h"', "not a watch name"),
        (GOOD + GOOD.replace("good", "twin"), "'twin': it has the same key as 'good'"),
        (GOOD + "[watches.bad]\nexpire = 1h", "line 5"),
        (GOOD + '[backup]\nexpire = "1h"', "it has 'backup', but each watch goes under"),
        ((GOOD + "# Köln").encode("latin-1"), "save it as UTF-8"),
        ("", "it has no watches"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_in_a_file_is_named_and_nothing_is_changed(cli, client, content, message):
    result = cli("watch", "apply", "-", input=content, expect=2)
    assert message in result.stderr
    assert "good" not in [watch.name for watch in client.list_watches(search="good")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", [GOOD.replace("good", '"Köln"'), CHECKS.read_text()], ids=len)
def test_a_file_with_a_byte_order_mark_reads_as_one_without(cli, text, encoding):
    command = ("watch", "apply", "-", "--dry-run", "--json")
    saved = ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)
    assert cli(*command, input=saved).stdout == cli(*command, input=text).stdout


def test_a_gzipped_file_is_read_only_if_it_is_whole(cli):
    command = ("watch", "apply", "-", "--dry-run", "--json")
    packed = gzip.compress(GOOD.encode("utf-16"))
    assert cli(*command, input=packed).stdout == cli(*command, input=GOOD).stdout
    assert "cut short" in cli(*command, input=packed[:-4], expect=2).stderr


def test_set_says_which_rules_it_reset(cli, name):
    assert cli("watch", "set", name, "--every", "1d", "--tag", name).stderr == ""
    assert cli("watch", "set", name, "--every", "2d", "--tag", name, "--grace", 90).stderr == ""
    assert (
        f"reset every (was 2d), grace (was 90s), tags (was [{name}])"
        in cli("watch", "set", name, "--retire", "1h").stderr
    )


@pytest.mark.parametrize(("zone", "code"), [("UTC0", 0), ("JST-9", 2), ("GMT0BST", 2)])
def test_cron_needs_a_zone_on_a_machine_that_is_not_on_utc(cli, name, zone, code):
    command = ["watch", "set", name, "--cron", "@daily"]
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            assert ("no timezone" in cli(*command, expect=code).stderr) == bool(code)
            cli("watch", "apply", "-", input=f'watches.{name}x.cron = "@daily"', expect=code)
            cli(*command, "--timezone", "UTC")
            nightly = ["--cron", "0 2 * * *", "--for", "1m", "--reason", "vacuum"]
            cli("silence", "add", "--watch", name, *nightly, expect=code)
            shown = cli(*command[:-1], "CRON_TZ=europe/oslo @daily", "--grace", "1h 30m").stdout
            assert "cron @daily (Europe/Oslo), grace 90m" in shown
    finally:
        time.tzset()


def test_a_log_from_a_pipe_is_shown_and_changes_no_state(cli, client, name):
    key = client.set_watch(name, WatchRules(every="1d")).key
    cli("key", "log", key, input="halfway\nthere\n")
    assert client.get_watch(name).state == "new"
    assert "  halfway\n  there" in cli("watch", "show", name).stdout


def test_show_says_how_the_alerts_stand(cli, client, name):
    parent = client.set_watch(f"{name} host", WatchRules(expire="1d"))
    watch = client.set_watch(name, WatchRules(expire="1d", depends_on=(parent.name,), alerts=()))
    for each in parent, watch:
        client.finish(each.key, 1)
    client.silence(watch=name, duration="1h", reason="new disks")
    client.acknowledge_watch(name, "restoring")
    lines = cli("watch", "show", name).stdout.splitlines()
    rows = {label: text.strip() for label, _, text in (line.partition("  ") for line in lines)}
    assert [rows[it] for it in ("Waiting on", "Silenced", "Note")] == [
        parent.name,
        "new disks",
        "restoring",
    ]
    assert rows["Acknowledged"].startswith("by ") and "Withheld" in rows
