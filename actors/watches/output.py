"""What is stored of a job's output. It goes on to histories and alerts, so without secrets."""

import re
from collections.abc import Callable

from tocsin.wire.notifications import UUID_FORM
from tocsin.wire.output import MASK, end_of, mask_credentials
from tocsin.wire.ping_keys import PING_KEY_FORM

_UUID = re.compile(UUID_FORM, re.IGNORECASE | re.ASCII)
_PING_KEY = re.compile(rf"(?<=/ping/)(?!(?i:{UUID_FORM})){PING_KEY_FORM}(?=/)")
_MASKED_KEY = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"


def stored_output(text: str, is_key: Callable[[bytes], bool]) -> tuple[bytes, bool]:
    """The end of the text, masked, and whether there was more before it."""
    masked = mask_credentials(mask_keys(text, is_key))
    end = end_of(masked)
    return end, len(end.decode()) < len(masked)


def mask_keys(text: str, is_key: Callable[[bytes], bool]) -> str:
    """`set -x` and `curl -v` print keys; other UUIDs may be clues."""

    def mask(uuid: re.Match[str]) -> str:
        return _MASKED_KEY if is_key(bytes.fromhex(uuid[0].replace("-", ""))) else uuid[0]

    if "/ping/" in text:
        text = _PING_KEY.sub(MASK, text)
    return _UUID.sub(mask, text) if may_hold_key(text) else text


def may_hold_key(text: str) -> bool:
    return text.count("-") >= 4
