"""Small files that are replaced whole: one frame each, numbered with the format version."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import cbor2

from tocsin.persistence.disk import Disk, File
from tocsin.persistence.errors import Damage, NewerFormat
from tocsin.persistence.frames import encode_frame, frame_at

FORMAT = 2
DRAFT_SUFFIX = ".new"
_MARKER = b"TOCSINDB"


class Document(NamedTuple):
    format: int
    content: Any


def read_document(disk: Disk, name: str) -> Document | None:
    try:
        frame = frame_at(disk.read(name), _MARKER, 0)
    except FileNotFoundError:
        return None
    if frame is None:
        raise Damage(name, 0, "its checksum does not match")
    if frame.number > FORMAT:
        raise NewerFormat(
            f"{name} is in format {frame.number}, and this release reads up to format {FORMAT}:"
            " upgrade tocsin"
        )
    return Document(frame.number, cbor2.loads(frame.payload))


def encode_document(document: Document) -> bytes:
    return encode_frame(_MARKER, document.format, cbor2.dumps(document.content))


@contextmanager
def replacing(disk: Disk, name: str) -> Iterator[File]:
    """After a crash the file holds either all of its old content or all of the new."""
    with closing(disk.create(name + DRAFT_SUFFIX)) as file:
        yield file
        file.sync()
    disk.rename(name + DRAFT_SUFFIX, name)
    disk.sync_directory()


def replace_file(disk: Disk, name: str, data: bytes) -> None:
    with replacing(disk, name) as file:
        file.write(0, data)


def write_file(disk: Disk, name: str, data: bytes) -> None:
    with closing(disk.create(name)) as file:
        file.write(0, data)
        file.sync()
