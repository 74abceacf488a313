"""Reading a file that a user names."""

from typing import IO

import webencodings

_MOST_BYTES = 256_000_000


def read_text(file: IO[bytes]) -> str:
    """A file in UTF-8, or in what its byte order mark says; else a ValueError."""
    content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise ValueError(f"it is over the limit of {_MOST_BYTES:,} bytes")
    try:
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"byte {error.start:,} is not {error.encoding}: save it as UTF-8"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
