"""Editing watches, one by one and from files."""

import json
import stat
import subprocess
import uuid
from pathlib import Path

import click
import pytest

from tests.support.processes import TOCSIN
from tocsin.client import Refused, WatchPatch, WatchRules, new_key
from tocsin.wire.watch_edits import RULES, rules_of


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def watch(client, name):
    rules = WatchRules(cron="@daily", timezone="Asia/Tokyo", grace="1h", tags=(name,), alerts=())
    return client.set_watch(name, rules)


@pytest.fixture
def editor(monkeypatch):
    monkeypatch.setenv("EDITOR", "true")
    return lambda edit: monkeypatch.setattr(click, "edit", lambda text, **_: edit(text))


def test_every_rule_has_an_option_and_survives_an_export(cli, client, watch, name):
    options = f"""--expire 90 --retire 1h --min-duration 1.5 --oncalendar 04:10 --oncalendar weekly
        --timezone europe/oslo --grace 7m --from-finish --tolerate 2 --wait-for-first-signal
        --resume-on-signal --tag {name} --no-alerts --remind 1d --depends-on {name} --slug s
        --post-only --start-keyword a --success-keyword b --failure-keyword c --unmatched fail
        --no-use-keywords"""
    child = f'a.b "{name}" ö'
    cli("watch", "set", child, *options.split(), "--description", 'one\r\n"two" \\')
    rules = rules_of(client.get_watch(child))
    assert set(RULES) - set(rules) == {"every", "cron", "on_demand"}
    text = cli("watch", "export", "--tag", name).stdout
    assert watch.key not in text
    assert cli("watch", "apply", "-", "--dry-run", input=text).stdout == "A dry run: 2 unchanged.\n"
    for each in (child, name):
        client.delete_watch(each)
    cli("watch", "apply", "-", input=text)
    assert rules_of(client.get_watch(child)) == rules


def test_edit_changes_only_what_it_names(cli, client, watch, name):
    assert cli("watch", "edit", name, "--retire", "2h").stdout == "retire: (default) -> 2h\n"
    assert cli("watch", "edit", name, "--retire", 7200).stdout == "Nothing changed.\n"
    cli("watch", "edit", name, "--every", "1d", "--add-tag", "b", "--reset", "retire")
    expected = {"every": "1d", "grace": "1h", "tags": (name, "b"), "alerts": ()}
    assert rules_of(client.get_watch(name)) == expected
    cli("watch", "edit", name, "--grace", "1m", "--if-match", watch.etag, expect=1)
    assert "at least one" in cli("watch", "edit", name, "--reset", "every", expect=2).stderr
    assert rules_of(client.get_watch(name)) == expected


def test_in_the_editor_a_deleted_line_is_a_reset(cli, client, watch, name, editor):
    editor(lambda text: text.replace('grace = "1h"', "tolerate = 1"))
    assert cli("watch", "edit", name).stdout == "grace: 1h -> (default)\ntolerate: (default) -> 1\n"


@pytest.mark.parametrize("news", ["retire: (default) -> 1m", "was deleted meanwhile"])
def test_an_edit_that_was_overtaken_is_not_saved_and_not_lost(cli, client, watch, editor, news):
    def edit(text):
        client.edit_watch(watch.name, WatchPatch(retire=60))
        if "deleted" in news:
            client.delete_watch(watch.name)
        return text.replace('"1h"', '"9h"')

    editor(edit)
    errors = cli("watch", "edit", watch.name, expect=1).stderr
    kept = Path(errors.splitlines()[0].split()[-1])
    assert news in errors and '"9h"' in kept.read_text()
    kept.unlink()
    assert all(it.grace == 3_600 for it in client.list_watches(tag=watch.name))


def test_an_export_with_keys_is_private_and_undoes_no_rotation(cli, client, watch, name, tmp_path):
    (file := tmp_path / "all.toml").touch(0o644)
    cli("watch", "export", name, "--keys", "-o", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and watch.key in file.read_text()
    key = cli("watch", "rotate-key", name).stdout.strip()
    assert "key_differs" in cli("watch", "apply", file, expect=1).stdout
    cli("watch", "rename", name, f"new {name}")
    renamed = client.get_watch(f"new {name}")
    assert (renamed.id, renamed.key) == (watch.id, key) and key != watch.key


def test_keys_that_the_shell_sends_to_a_file_make_it_private(server, watch, name, tmp_path):
    (file := tmp_path / "all.toml").touch()
    file.chmod(0o644)
    with file.open("wb") as output:
        command = [*TOCSIN, "watch", "export", name, "--keys"]
        subprocess.run(command, stdout=output, env=server.environment(), check=True)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and watch.key in file.read_text()


@pytest.mark.parametrize(
    "command",
    [
        "watch export --keys --tag",
        "watch apply - --prune-all --tag",
        "watch delete backup --org",
        "publish shop orders paid --owner",
    ],
)
def test_an_unset_variable_does_not_widen_a_command_or_aim_it_elsewhere(cli, command):
    *_, option = words = command.split()
    assert f"Invalid value for '{option}'" in cli(*words, "", expect=2).stderr


def test_a_file_keeps_what_it_says_nothing_of(cli, client, watch, name):
    cli("watch", "apply", "-", input=f'[watches.{name}]\nretire = 60\ngrace = ""')
    expected = rules_of(watch) | {"retire": "1m"}
    del expected["grace"]
    assert rules_of(client.get_watch(name)) == expected


def test_pruning_spares_everything_when_the_file_looks_wrong(cli, client, watch, name):
    client.set_watch(f"z{name}", WatchRules(expire=60, tags=(name,)))
    prune = ("watch", "apply", "-", "--prune", "--tag", name)
    stranger = f"[watches.a{name}]\nexpire = 60\n"
    assert "--prune-all" in cli(*prune, input=stranger, expect=2).stderr
    assert "kept" in cli(*prune, input=f'watches.{name}.key = "{new_key()}"', expect=1).stdout
    renaming = f'watches.b{name}.key = "{watch.key}"'
    assert f"z{name}: would be deleted" in cli(*prune, "--dry-run", input=renaming).stdout
    assert len(client.list_watches(search=name)) == 2
    cli(*prune, input=renaming)
    assert [(it.name, it.id) for it in client.list_watches(search=name)] == [(f"b{name}", watch.id)]


def test_a_success_sends_its_output_only_when_asked(cli, client, watch, name, monkeypatch):
    cli("key", "log", watch.key, input="halfway\n")
    assert client.get_watch(name).state == "new"
    monkeypatch.setenv("DB_PASSWORD", "hunter22")
    with client.job(watch.key) as job:
        job.set_output("copied with hunter22")
    printed = cli("watch", "logs", name).stdout
    assert printed.index("  halfway\n") < printed.index("  copied with <secret>\n")
    assert "Logged at" in cli("watch", "show", name).stdout
    assert "finished" in cli("watch", "history", name).stdout
    assert name in [it["tag"] for it in json.loads(cli("watch", "tags", "--json").stdout)]


def test_each_client_edits_on_a_condition(any_client, watch, name):
    assert any_client.edit_watch(name, WatchPatch(tolerate=1), if_match=watch.etag).grace == 3_600
    with pytest.raises(Refused, match="watch_changed"):
        any_client.delete_watch(name, if_match=watch.etag)
    assert len(any_client.preview_schedule(WatchRules(cron="@daily")).next) == 3


def test_a_file_may_turn_dependencies_around_but_not_make_a_cycle(cli, client):
    tag = new_key()

    def apply(*options, expect=0, **parents):
        text = "".join(
            f"[watches.{name}{tag}]\nevery = 60\ntags = ['{tag}']\n"
            f"depends_on = {[it + tag for it in names]}\n"
            for name, names in parents.items()
        )
        return cli("watch", "apply", "-", *options, input=text, expect=expect)

    def stored():
        watches = client.list_watches(tag=tag)
        return {it.name[0]: "".join(name[0] for name in it.depends_on) for it in watches}

    apply(a="b", b="c", c="")
    for options in (), ("--dry-run",):
        assert "would make a cycle" in apply(*options, expect=2, d="", c="a").stderr
    assert stored() == {"a": "b", "b": "c", "c": ""}
    apply(c="d", d="a", b="")
    assert stored() == {"a": "b", "b": "", "c": "d", "d": "a"}
