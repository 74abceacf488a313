import pytest

from tests.support.damage import contents_of, flip, manifest_of
from tests.support.driving import revisions_of, scope_of
from tocsin.actors.keys import NORMAL
from tocsin.persistence import view


async def losses(driver):
    return {(await driver.describe(number)).lost for number in range(8)}


def test_a_backup_has_everything_and_resets_once(data, run, serve, tmp_path):
    copy, before = tmp_path / "copy", contents_of(data)
    run("backup", copy)
    assert contents_of(data) == before
    assert copy.stat().st_mode & 0o077 == 0
    assert contents_of(copy)["admin.token"] == before["admin.token"]
    assert "keys 40, subscriptions 8, watches 1; it is a backup" in run("verify", folder=copy)

    async def first_start(driver):
        assert await losses(driver) == {"restored"}
        assert await driver.finding(39) == NORMAL
        await driver.reset(0)
        await driver.publish(scope_of(0), 3)

    serve(copy, first_start)
    assert revisions_of(serve(copy, lambda driver: driver.poll(0))) == [3]
    assert serve(data, losses) == {""}


def test_a_backup_starts_again_when_compaction_wins_the_race(
    data, run, serve, tmp_path, monkeypatch
):
    read_manifest = view.read_manifest

    async def compact(driver):
        await driver.beat(40)
        await driver.actors.runtime.snapshot()

    def read_then_lose_the_race(disk):
        monkeypatch.undo()
        manifest = read_manifest(disk)
        serve(data, compact)
        return manifest

    monkeypatch.setattr(view, "read_manifest", read_then_lose_the_race)
    run("backup", tmp_path / "copy")
    assert "keys 41," in run("verify", folder=tmp_path / "copy")


@pytest.mark.parametrize("file", [0, -1])
def test_damage_is_reported_and_not_copied(data, run, tmp_path, file):
    name = manifest_of(data).files[file].name
    flip(data / name, 30)
    assert f"{name} is damaged" in run("backup", tmp_path / "copy", status=1)
    assert contents_of(tmp_path / "copy") == {}


def test_a_folder_with_files_in_it_is_refused(data, run):
    before = contents_of(data)
    assert "not empty" in run("backup", data, status=1)
    assert contents_of(data) == before


def test_pruning_a_backup_leaves_it_marked(run, serve, tmp_path):
    run("backup", tmp_path / "copy")
    run("prune", "--idle", 0, folder=tmp_path / "copy")
    assert serve(tmp_path / "copy", losses) == {"restored"}
