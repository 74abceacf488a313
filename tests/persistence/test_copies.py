"""A directory that was put back from a copy is `restored`; one that was only handled is not."""

import os
import shutil
import subprocess

import pytest

from tests.support.in_process import ThreadlessDisk, append
from tocsin.persistence import fingerprints
from tocsin.persistence.directory import locked, prepare_directory
from tocsin.persistence.errors import Damage
from tocsin.persistence.manifest import mark_as_restored, store_files
from tocsin.persistence.store import Store

# How a copy is taken, and how it is put back.
AS_NEW_FILES = {
    "cp -r": ("cp -r data copy", "rm -r data && cp -r copy data"),
    "cp -a": ("cp -a data copy", "rm -r data && cp -a copy data"),
    "cp into the emptied folder": ("cp -a data copy", "rm data/* && cp -p copy/* data"),
    "mv": ("cp -a data copy", "rm -r data && mv copy data"),
    "tar": ("tar cf copy.tar data", "rm -r data && tar xf copy.tar"),
    "tar over": ("tar cf copy.tar data", "tar xf copy.tar"),
    # What rsync does: a file that differs in content or time is written anew and renamed.
    "changed files only": (
        "cp -a data copy",
        "for f in $(ls copy); do cmp -s copy/$f data/$f && ! [ data/$f -nt copy/$f ] ||"
        " { cp -p copy/$f data/.part && mv data/.part data/$f; }; done",
    ),
}
IN_PLACE = {
    "cp over": ("cp -r data copy", "cp copy/* data"),
    "cp -a over": ("cp -a data copy", "cp -a copy/. data"),
    "tar --overwrite": ("tar cf copy.tar data", "tar xf copy.tar --overwrite"),
}


@pytest.fixture
def data(tmp_path):
    path = prepare_directory(tmp_path / "data").path
    with locked(path):
        return path


def shell(data, command):
    subprocess.run(command, shell=True, check=True, cwd=data.parent)


async def start(data):
    store = Store(ThreadlessDisk(data), 4096)
    payloads = [frame.payload for frame in store.replay()]
    await store.start_segment()
    return store, payloads


async def run(data, *payloads, killed=False):
    """Returns whether it was restored, and what it held."""
    store, found = await start(data)
    restored = store.manifest.restored
    await store.clear_restored_mark()
    for payload in payloads:
        await append(store, payload)
    store.close() if killed else await store.seal()
    return restored, found


@pytest.mark.parametrize("killed", [False, True], ids=["stopped", "killed"])
@pytest.mark.parametrize("live", [False, True], ids=["copied at rest", "copied live"])
@pytest.mark.parametrize("way", AS_NEW_FILES | IN_PLACE)
async def test_a_copy_that_is_put_back_is_restored_once(data, way, live, killed):
    if way in IN_PLACE and not fingerprints.mark(data / "LOCK").has_reserve:
        pytest.skip("this file system reserves no space past the end of a file")
    take, put_back = (AS_NEW_FILES | IN_PLACE)[way]
    await run(data, b"kept")
    if not live:
        shell(data, take)
        await run(data, b"lost")
    store, _ = await start(data)
    if live:
        shell(data, take)
    await append(store, b"lost")
    store.close() if killed else await store.seal()

    shell(data, put_back)
    assert await run(data, b"new") == (True, [b"kept"])
    assert await run(data) == (False, [b"kept", b"new"])


@pytest.mark.parametrize("killed", [False, True], ids=["stopped", "killed"])
@pytest.mark.parametrize(
    "handling",
    [
        "true",
        "mv data moved && ln -s moved data",
        "mkdir new && mv data/* new && rmdir data && mv new data",
        "chmod -R g+rwX data && chmod g+s data",
        "chown -R $(id -u):$(id -g) data",
        "touch data/*",
        "rm data/LOCK && touch data/LOCK",
        "cp -a data copy && cp -al data links && tar cf copy.tar data",
    ],
)
async def test_a_directory_that_was_only_handled_is_not(data, handling, killed):
    await run(data, b"kept", killed=killed)
    shell(data, handling)
    prepare_directory(data)
    assert await run(data) == (False, [b"kept"])


@pytest.mark.parametrize("known", ["birth", "inode"])
async def test_one_sign_is_enough_and_the_device_is_none(data, monkeypatch, known):
    """A remount changes the device's number, and on some file systems the inodes' too."""
    if known == "birth" and not fingerprints.fingerprint(data).born_ns:
        pytest.skip("this file system keeps no time of birth")
    if known == "inode":
        monkeypatch.setattr(fingerprints, "_libc", None)
    await run(data, b"kept")
    stat = type(data).stat

    def remounted(path, **options):
        real = stat(path, **options)
        inode = real.st_ino + (known == "birth")
        fields = (real.st_mode, inode, real.st_dev + 1, *real[3:])
        return os.stat_result(fields, {"st_blocks": real.st_blocks})

    with monkeypatch.context() as patch:
        patch.setattr(type(data), "stat", remounted)
        assert not Store(ThreadlessDisk(data)).manifest.restored
    assert (await run(shutil.copytree(data, data.with_name("copy"))))[0]


async def test_the_mark_outlasts_a_start_that_dies_before_acting_on_it(data):
    await run(data, b"kept")
    copy = shutil.copytree(data, data.with_name("copy"))
    (await start(copy))[0].close()
    assert await run(copy) == (True, [b"kept"])


async def test_an_old_manifest_alone_is_damage_unless_the_operator_says_restored(data):
    await run(data, b"kept")
    old = (data / "MANIFEST").read_bytes()
    await run(data, b"lost")
    (data / "MANIFEST").write_bytes(old)
    files = store_files(ThreadlessDisk(data))
    with pytest.raises(Damage, match="older than log-"):
        await run(data)
    assert store_files(ThreadlessDisk(data)) == files
    mark_as_restored(ThreadlessDisk(data))
    assert await run(data) == (True, [b"kept"])
