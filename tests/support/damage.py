"""Ways in which files go bad, and a way to see that nothing else has changed."""

from tocsin.persistence.disk import Disk
from tocsin.persistence.manifest import read_manifest
from tocsin.persistence.salvage import frames_left


def manifest_of(folder):
    return read_manifest(Disk(folder))


def frames_of(folder, file):
    return frames_left(Disk(folder), file.name)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def contents_of(folder):
    files = (path for path in folder.iterdir() if path.is_file() and "LOCK" not in path.name)
    return {path.name: path.read_bytes() for path in files}
