"""The files that a user names."""

import gzip
import io
import os
import re
import stat
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

import click
import webencodings

from tocsin.wire.output import GZIP_MAGIC

_MOST_BYTES = 256_000_000


def read_text(file: IO[bytes]) -> str:
    """A file in UTF-8, or in what its byte order mark says, gzipped or not; else a ValueError."""
    content = file.read(_MOST_BYTES + 1)
    if content.startswith(GZIP_MAGIC):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise ValueError("it is gzip, but damaged or cut short") from None
    if len(content) > _MOST_BYTES:
        raise ValueError(f"it is over the limit of {_MOST_BYTES:,} bytes")
    try:
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"byte {error.start:,} is not {error.encoding}: save it as UTF-8"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_path(path: Path | None) -> str:
    """None is standard input. Any failure is a ValueError that names the file."""
    try:
        with click.open_file(path or "-", "rb") as file:
            return read_text(file)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", error)
        raise ValueError(f"{path or 'standard input'} cannot be read: {why}") from None


def is_json(text: str) -> bool:
    """Whether it begins as an object or a list of them, which no TOML or crontab does."""
    return bool(re.match(r"\s*(\[\s*)?\{", text))


def write_privately(path: Path, content: bytes) -> None:
    """Write with mode 0600. A rename does it, so that a failure leaves an older file whole."""
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(content)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        draft.write_bytes(content)
        draft.replace(path)


def make_stdout_private() -> None:
    """Call it before printing secrets: a shell's `> FILE` makes a file that others can read."""
    with suppress(OSError):  # there may be no file, or it may be another user's
        if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            os.fchmod(sys.stdout.fileno(), 0o600)
