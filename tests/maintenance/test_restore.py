import shutil
import tarfile
from pathlib import Path

import pytest

from tests.support.damage import contents_of, doors_of, flip, manifest_of
from tocsin.actors.access.tokens import hash_token
from tocsin.actors.keys import MISSING, NORMAL
from tocsin.persistence.directory import locked
from tocsin.persistence.documents import Document, encode_document
from tocsin.server.first_start import provide_admin_token

FORMAT_1 = Path(__file__).parents[1] / "format" / "1" / "data"


@pytest.fixture
def backup(run, tmp_path):
    def backup(name="backup", **where):
        run("backup", tmp_path / name, **where)
        return tmp_path / name

    return backup


async def survey(driver):
    lost = {(await driver.describe(number)).lost for number in range(8)}
    return lost, await driver.finding(39), await driver.finding(40)


def as_tar(folder):
    with tarfile.open(folder.with_suffix(".tar.gz"), "w:gz") as tar:
        tar.add(folder, "backups/monday")
    return folder.with_suffix(".tar.gz")


@pytest.mark.parametrize("form", [Path, as_tar], ids=["a folder", "a tar file"])
def test_the_data_goes_back_and_the_revocations_stay(data, run, serve, door, backup, form):
    (leaked, close), _ = door("leaked"), door("kept")
    monday, doors = backup(), doors_of(data)
    close()
    door("later")
    serve(data, lambda driver: driver.beat(40))
    unchanged = contents_of(monday)

    report = run("restore", form(monday))
    assert doors_of(data) == doors - leaked
    assert all(name in report for name in leaked) and "kept" not in report
    assert serve(data, survey) == ({"restored"}, NORMAL, MISSING)
    assert contents_of(monday) == unchanged


def test_a_second_thought_keeps_the_revocations_too(data, run, serve, door, backup):
    leaked, close = door("leaked")
    monday = backup("monday")
    later, _ = door("later")
    tuesday = backup("tuesday")
    close()
    serve(data, lambda driver: driver.beat(40))
    run("restore", monday)
    [replaced] = data.glob("replaced-*")
    assert "had no record of them" in run("restore", tuesday)
    assert doors_of(data) & (leaked | later) == later
    run("restore", replaced)
    assert serve(data, survey)[2] == NORMAL


def test_a_damaged_directory_gives_the_revocations_that_it_can(data, run, door, backup):
    (leaked, close), (kept, _) = door("leaked"), door("kept")
    monday = backup()
    close()
    (data / "MANIFEST").unlink()
    doubts = run("restore", monday).partition("is damaged, so any of these")[2]
    assert doors_of(data) & (leaked | kept) == kept
    assert all(name in doubts for name in kept)


@pytest.mark.parametrize("served", [False, True], ids=["absent", "started afresh"])
def test_on_a_new_machine_every_token_is_back_and_admin_token_works(
    data, run, serve, door, backup, tmp_path, served
):
    door("kept")
    new = tmp_path / "new"
    if served:
        new.mkdir()
        serve(new, lambda driver: provide_admin_token(driver.actors))
    run("restore", backup(), folder=new)
    assert doors_of(new) == doors_of(data)
    assert (new / "admin.token").read_bytes() == (data / "admin.token").read_bytes()


def test_a_revoked_admin_token_is_neither_back_nor_replaced(data, run, serve, backup):
    async def start(driver):
        token = driver.actors.tokens.get(hash_token((data / "admin.token").read_bytes().strip()))
        return await provide_admin_token(driver.actors), token

    monday = backup()
    run("token revoke", *doors_of(data))
    assert "No token has the permission admin" in run("restore", monday)
    assert serve(data, start) == (False, None)


def test_format_1_kept_no_revocations_so_absence_counts(run, tmp_path):
    """The directory lacks the target, as if 0.1.0 had removed it after the backup."""
    old = shutil.copytree(FORMAT_1, tmp_path / "old")
    (old / "alerts").write_bytes(encode_document(Document(1, {"targets": []})))
    assert "target pager" in run("restore", FORMAT_1, folder=old)
    assert doors_of(old) == {"tok_1", "grant_1"}
    assert "access" not in contents_of(old)


def test_a_backup_of_format_1_loses_nothing_to_a_stranger(data, run):
    run("restore", FORMAT_1)
    assert doors_of(data) == {"tok_1", "grant_1", "target pager"}


def test_a_running_server_or_a_bad_backup_is_refused_and_nothing_changes(
    data, run, backup, tmp_path
):
    monday, before = backup(), contents_of(data)
    with locked(data):
        assert "in use" in run("restore", monday, status=1)
    assert "the backup itself" in run("restore", data, status=1)
    assert "not a backup" in run("restore", tmp_path, status=1)
    archive = as_tar(monday)
    archive.write_bytes(archive.read_bytes()[:-200])
    for file in archive, monday / "admin.token":
        assert "not a whole backup" in run("restore", file, status=1)
    flip(monday / manifest_of(monday).segments[-1].name, 30)
    assert "in the backup, log-" in run("restore", monday, status=1)
    assert contents_of(data) == before and not list(data.glob("replaced-*"))
