"""Tells a file from its copy, by what no copying tool carries over.

A new file has its own time of birth and inode. A file that is overwritten keeps both, but is
truncated first, which frees any space reserved past its end. Device numbers, paths, owners, modes
and the other times say nothing: a remount, `mv`, `chown` or `touch` changes those too.
"""

import ctypes
import os
import struct
from pathlib import Path

from msgspec import Struct

_RESERVED_BYTES = 32 * 1024

# Python has no call for `statx`, nor for `fallocate` with a mode. Other systems lack both.
_libc = ctypes.CDLL(None)
_AT_FDCWD, _STATX_BTIME, _FALLOC_FL_KEEP_SIZE = -100, 0x800, 1
_STATX = struct.Struct("=I76xqI164x")  # the mask of valid fields; the birth's seconds and nanos


class Fingerprint(Struct, frozen=True):
    inode: int
    born_ns: int | None
    has_reserve: bool = False


def fingerprint(path: Path) -> Fingerprint | None:
    """Enough to show that the file was replaced. To see it overwritten too, `mark` it."""
    try:
        return Fingerprint(path.stat().st_ino, _birth(path))
    except OSError:
        return None


def was_replaced(path: Path, then: Fingerprint | None) -> bool:
    """False if there is no fingerprint to compare."""
    now = fingerprint(path)
    if then is None or now is None:
        return False
    if then.has_reserve and not _has_reserve(path):
        return True
    if then.born_ns and now.born_ns:  # better than the inode, whose number is soon used again
        return then.born_ns != now.born_ns
    return then.inode != now.inode


def mark(path: Path, size_bytes: int = 0) -> Fingerprint | None:
    """Reserve space past the file's future end, and give a fingerprint that includes it."""
    try:
        with open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
            os.utime(file.fileno())  # or rsync would take it for the same as its old copy
            if hasattr(_libc, "fallocate64"):
                offset, length = ctypes.c_int64(size_bytes), ctypes.c_int64(_RESERVED_BYTES)
                _libc.fallocate64(file.fileno(), _FALLOC_FL_KEEP_SIZE, offset, length)
        return Fingerprint(path.stat().st_ino, _birth(path), _has_reserve(path))
    except OSError:
        return None


def _has_reserve(path: Path) -> bool:
    status = path.stat()
    return status.st_blocks * 512 - status.st_size >= _RESERVED_BYTES // 2


def _birth(path: Path) -> int | None:
    found = ctypes.create_string_buffer(_STATX.size)
    if not hasattr(_libc, "statx") or _libc.statx(_AT_FDCWD, bytes(path), 0, _STATX_BTIME, found):
        return None
    mask, seconds, nanoseconds = _STATX.unpack(found.raw)
    return seconds * 10**9 + nanoseconds if mask & _STATX_BTIME else None
