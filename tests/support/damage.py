"""Ways in which files go bad, and a way to see that nothing else has changed."""

import shutil

from msgspec.structs import replace

from tocsin.maintenance.contents import Contents
from tocsin.maintenance.credentials import credentials
from tocsin.persistence.disk import Disk
from tocsin.persistence.manifest import read_manifest, write_manifest
from tocsin.persistence.salvage import frames_left


def manifest_of(folder):
    return read_manifest(Disk(folder))


def doors_of(folder):
    """The ids of its tokens and grants, and its targets by name."""
    found = credentials(Contents.load(Disk(folder)))
    return {f"target {it.name}" if it.kind.name == "target" else it.name for it in found}


def twin_of(folder, path):
    """A copy that passes for the directory itself, as if that had been there all along."""
    shutil.copytree(folder, path, ignore=shutil.ignore_patterns("*.sock"))
    write_manifest(Disk(path), replace(manifest_of(path), restored=False))
    return path


def frames_of(folder, file):
    return frames_left(Disk(folder), file.name)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def contents_of(folder):
    files = (path for path in folder.iterdir() if path.is_file() and "LOCK" not in path.name)
    return {path.name: path.read_bytes() for path in files}
