"""What is stored of a failure's output. It goes on to histories and alerts, so without secrets."""

import re
from collections.abc import Callable

from tocsin.wire.notifications import UUID_FORM
from tocsin.wire.output import end_of, mask_credentials

_UUID = re.compile(UUID_FORM, re.IGNORECASE | re.ASCII)
_MASKED_KEY = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"


def stored_output(text: str, is_key: Callable[[bytes], bool]) -> bytes:
    """The end of the text, masked. `set -x` and `curl -v` print keys; other UUIDs may be clues."""

    def mask(uuid: re.Match[str]) -> str:
        return _MASKED_KEY if is_key(bytes.fromhex(uuid[0].replace("-", ""))) else uuid[0]

    return end_of(mask_credentials(_UUID.sub(mask, text)))
