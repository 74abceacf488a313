"""Small files that are replaced whole: one frame each, numbered with the format version."""

from contextlib import closing
from typing import TypeVar

import cbor2
import msgspec

from tocsin.persistence.disk import Disk
from tocsin.persistence.errors import Damage, NewerFormat
from tocsin.persistence.frames import encode_frame, frame_at

FORMAT = 1
_MARKER = b"TOCSINDB"

Document = TypeVar("Document", bound=msgspec.Struct)


def read_document(disk: Disk, name: str, type: type[Document]) -> Document | None:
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
    return msgspec.convert(cbor2.loads(frame.payload), type)


def write_document(disk: Disk, name: str, document: msgspec.Struct) -> None:
    replace_file(
        disk, name, encode_frame(_MARKER, FORMAT, cbor2.dumps(msgspec.to_builtins(document)))
    )


def replace_file(disk: Disk, name: str, data: bytes) -> None:
    """After a crash the file holds either all of its old content or all of the new."""
    write_file(disk, f"{name}.new", data)
    disk.rename(f"{name}.new", name)
    disk.sync_directory()


def write_file(disk: Disk, name: str, data: bytes) -> None:
    with closing(disk.create(name)) as file:
        file.write(0, data)
        file.sync()
