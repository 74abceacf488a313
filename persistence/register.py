"""A document that the operator's commands edit, and that a running server follows."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import trio

from tocsin.persistence import documents, manifest
from tocsin.persistence.directory import locked_for_editing, prepare_directory
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import read_document, write_document
from tocsin.persistence.errors import Damage, StorageError

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 0.5

Document = TypeVar("Document", bound=msgspec.Struct)


class Register(Generic[Document]):
    """It lies beside the log and not in it, so that editing needs no server and stops none.

    The server creates it before its first manifest; from then on a missing one is damage.
    """

    def __init__(self, directory: Path, name: str, type: type[Document]) -> None:
        self._disk, self._name, self._type = Disk(directory), name, type

    def read(self) -> Document:
        document = read_document(self._disk, self._name)
        if document is None and (self._disk.path / manifest.NAME).exists():
            raise Damage(self._name, 0, "the file is missing")
        return msgspec.convert(document.content, self._type) if document else self._type()

    @contextmanager
    def editing(self) -> Iterator[Document]:
        """Change the document in place; it is saved if the block ends without an error."""
        prepare_directory(self._disk.path)
        with locked_for_editing(self._disk.path):
            read_document(self._disk, manifest.NAME)  # refuses a newer format
            document = self.read()
            yield document
            write_document(
                self._disk, self._name, documents.Document(1, msgspec.to_builtins(document))
            )

    async def follow(self, adopt: Callable[[Document], None]) -> None:
        """Pass on each new version. While it cannot be read, the last one stands."""
        seen: object = None
        while True:
            try:
                status = (self._disk.path / self._name).stat()
                if (version := (status.st_ino, status.st_mtime_ns, status.st_size)) != seen:
                    adopt(await self._disk.offload(self.read))
                    seen = version
            except (OSError, StorageError) as error:
                if seen != str(error):
                    log.error("cannot read %s, so its last version stands: %s", self._name, error)
                seen = str(error)
            await trio.sleep(_FOLLOW_SECONDS)
