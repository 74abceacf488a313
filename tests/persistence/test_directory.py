import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from tocsin.persistence.directory import locked, prepare_directory
from tocsin.persistence.errors import StorageError
from tocsin.persistence.manifest import Manifest, read_manifest, write_manifest

USER, GROUP = 54_321, 54_322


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


def test_removing_the_lock_file_lets_nobody_else_in(tmp_path):
    with locked(tmp_path):
        (tmp_path / "LOCK").unlink()
        with pytest.raises(StorageError, match="in use"), locked(tmp_path):
            pass


@contextmanager
def as_another_user():
    os.setegid(GROUP)
    os.seteuid(USER)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)


@pytest.fixture
def volume(tmp_path, monkeypatch):
    """Root's, with a relative path: the other user may not pass through the folders above."""
    if os.geteuid() != 0:
        pytest.skip("only root can be two users")
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o755)
    (tmp_path / "volume" / "lost+found").mkdir(parents=True)
    os.chown("volume", 0, GROUP)
    monkeypatch.setattr(Path, "absolute", lambda path: path)
    return Path("volume")


def modes(volume):
    return {path.name: path.stat().st_mode & 0o777 for path in volume.iterdir() if path.is_file()}


@pytest.mark.parametrize("mode", [0o2775, 0o770, 0o777])
def test_a_volume_that_is_roots_is_used_and_our_files_stay_private(volume, mode, caplog):
    volume.chmod(mode)
    with as_another_user():
        disk = prepare_directory(volume)
        with locked(volume):
            write_manifest(disk, Manifest())
        (volume / "theirs.pem").touch()
        for name in modes(volume):
            (volume / name).chmod(0o660)  # as the next mount does
        assert not read_manifest(prepare_directory(volume)).restored
    assert modes(volume) == {"LOCK": 0o600, "MANIFEST": 0o600, "theirs.pem": 0o660}
    assert ("every user can write" in caplog.text) == (mode == 0o777)

    write_manifest(prepare_directory(volume), Manifest())  # a command under sudo
    with as_another_user():
        assert read_manifest(prepare_directory(volume)) == Manifest()


def test_a_volume_that_we_cannot_write_to_is_refused(volume):
    volume.chmod(0o755)
    with as_another_user(), pytest.raises(StorageError, match="cannot use volume"):
        prepare_directory(volume)
