"""The one envelope of every stored file: marker, length, number, checksum, payload.

The marker is random for each file and is the end of the file's name. Nobody who sends us data
knows it, so no payload can pose as a frame when a reader searches past damage.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

_FIELDS = struct.Struct(">8sIQ")
_CHECKSUM_BYTES = 4
HEADER_BYTES = _FIELDS.size + _CHECKSUM_BYTES


class Frame(NamedTuple):
    number: int
    payload: bytes
    offset: int

    @property
    def end(self) -> int:
        return self.offset + HEADER_BYTES + len(self.payload)


def new_name(prefix: str) -> str:
    return f"{prefix}-{os.urandom(8).hex()}"


def marker_of(name: str) -> bytes:
    return bytes.fromhex(name[-16:])


def encode_frame(marker: bytes, number: int, payload: bytes) -> bytes:
    fields = _FIELDS.pack(marker, len(payload), number)
    return fields + zlib.crc32(payload, zlib.crc32(fields)).to_bytes(_CHECKSUM_BYTES) + payload


def frame_at(data: bytes, marker: bytes, offset: int) -> Frame | None:
    """The frame that starts at the offset, if it is whole and intact."""
    start = offset + HEADER_BYTES
    if start > len(data):
        return None
    found, length, number = _FIELDS.unpack_from(data, offset)
    if found != marker or start + length > len(data):
        return None
    fields, payload = data[offset : offset + _FIELDS.size], data[start : start + length]
    checksum = int.from_bytes(data[start - _CHECKSUM_BYTES : start])
    if zlib.crc32(payload, zlib.crc32(fields)) != checksum:
        return None
    return Frame(number, payload, offset)


def intact_frames(data: bytes, marker: bytes, offset: int = 0) -> Iterator[Frame]:
    """Every intact frame from the offset on, whatever lies between them."""
    while (offset := data.find(marker, offset)) >= 0:
        if frame := frame_at(data, marker, offset):
            yield frame
            offset = frame.end
        else:
            offset += 1
