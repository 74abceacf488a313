import pytest
import trio
from msgspec import Struct

from tests.support.damage import flip
from tocsin.persistence.directory import locked, prepare_directory
from tocsin.persistence.disk import Disk
from tocsin.persistence.errors import Damage, StorageError
from tocsin.persistence.manifest import Manifest, write_manifest
from tocsin.persistence.register import Register


class Names(Struct):
    names: list[str] = []


def test_a_new_or_empty_folder_becomes_private(tmp_path):
    (tmp_path / "empty").mkdir(mode=0o755)
    for path in (tmp_path / "empty", tmp_path / "a" / "b"):
        assert prepare_directory(path).path.stat().st_mode & 0o777 == 0o700


def test_a_shared_folder_is_refused_and_not_shut(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    with pytest.raises(StorageError, match="holds other files"):
        prepare_directory(tmp_path)
    assert tmp_path.stat().st_mode & 0o777 == 0o755


def test_one_holder_at_a_time_has_the_lock(tmp_path):
    for _ in range(2):
        with locked(tmp_path), pytest.raises(StorageError, match="in use"), locked(tmp_path):
            pass


def test_an_edit_that_fails_changes_nothing(tmp_path):
    register = Register(tmp_path, "names", Names)
    with pytest.raises(ZeroDivisionError), register.editing() as document:
        document.names += ["a", 1 / 0]
    assert register.read() == Names()


def test_a_register_may_be_missing_only_before_the_first_start(tmp_path):
    write_manifest(Disk(tmp_path), Manifest())
    with pytest.raises(Damage, match="missing"):
        Register(tmp_path, "names", Names).read()


async def test_a_follower_keeps_the_last_good_version(
    tmp_path, nursery, autojump_clock, monkeypatch
):
    async def offload(_, work):
        return work()

    monkeypatch.setattr(Disk, "offload", offload)
    register, seen = Register(tmp_path, "names", Names), []
    nursery.start_soon(register.follow, seen.append)
    for name in "ab":
        with register.editing() as document:
            document.names.append(name)
        await trio.sleep(2)
    flip(tmp_path / "names", 26)
    (tmp_path / "names").write_bytes((tmp_path / "names").read_bytes() + b"!")
    await trio.sleep(2)
    assert seen == [Names(["a"]), Names(["a", "b"])]
