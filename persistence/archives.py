"""A store as one tar file: sent by a running server, and read back as a directory."""

import os
import tarfile
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from msgspec import to_builtins
from msgspec.structs import replace

from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import Document, encode_document
from tocsin.persistence.errors import StorageError
from tocsin.persistence.manifest import NAME
from tocsin.persistence.store import Store
from tocsin.persistence.view import View

_PIECE_BYTES = 256 * 1024


async def archive_of(store: Store) -> AsyncGenerator[bytes]:
    """All that is committed now, a piece at a time, marked as a backup.

    To check the frames would take the server's time, so that is left to the receiver. The manifest
    comes last: half an archive is not mistaken for a store.
    """
    offload = store.disk.offload
    with ExitStack() as stack:
        async with store.lock:
            manifest = replace(store.manifest, sealed_before=store.next_frame, restored=True)
            view = await offload(partial(View, store.disk.path, manifest, stack, ()))
        for name in view.names():
            file = view.files[name]
            size_bytes = (await offload(partial(os.fstat, file.fileno()))).st_size
            yield _header(name, size_bytes)
            for offset in range(0, size_bytes, _PIECE_BYTES):
                yield await offload(partial(file.read, min(_PIECE_BYTES, size_bytes - offset)))
            yield bytes(-size_bytes % tarfile.BLOCKSIZE)
    data = encode_document(Document(manifest.format, to_builtins(manifest)))
    end = bytes(-len(data) % tarfile.BLOCKSIZE + 2 * tarfile.BLOCKSIZE)
    yield _header(NAME, len(data)) + data + end


def _header(name: str, size_bytes: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = size_bytes, 0o600, int(time.time())
    return member.tobuf()


class _Archive(Disk):
    """The files that lie beside the outermost manifest. Nothing is ever extracted by its name."""

    def __init__(self, path: Path, tar: tarfile.TarFile) -> None:
        super().__init__(path)
        files = {PurePosixPath(member.name): member for member in tar if member.isfile()}
        folders = [file.parent for file in files if file.name == NAME]
        if not folders:
            raise tarfile.ReadError(f"it has no {NAME}")
        folder = min(folders, key=lambda each: len(each.parts))
        self._tar = tar
        self._members = {file.name: files[file] for file in files if file.parent == folder}

    def names(self) -> list[str]:
        return sorted(self._members)

    def read(self, name: str) -> bytes:
        file = self._tar.extractfile(self._members[name]) if name in self._members else None
        if file is None:
            raise FileNotFoundError(name)
        return file.read()


@contextmanager
def reading_archive(file: IO[bytes], name: str) -> Iterator[Disk]:
    """A tar file, compressed or not, as a directory that can only be read."""
    try:
        with tarfile.open(fileobj=file) as tar:
            yield _Archive(Path(name), tar)
    except (tarfile.TarError, EOFError) as error:
        cause = str(error).partition(":\n")[0]
        raise StorageError(f"{name} is not a whole backup in tar format: {cause}") from None
