"""What is stored of a job's output. It goes on to histories and alerts, so without secrets."""

import re
from collections.abc import Callable

from tocsin.wire.notifications import RANDOM_UUID_FORM, UUID_FORM
from tocsin.wire.output import MASK, end_of, mask_credentials
from tocsin.wire.ping_keys import PING_KEY_FORM

_UUID = re.compile(UUID_FORM, re.IGNORECASE | re.ASCII)
# As `UUID.hex` writes it. It ends a run of hex digits, but need not begin one: `%2F` may be first.
_UNDASHED = re.compile(RANDOM_UUID_FORM.replace("}-", "}") + "(?![0-9a-f])", _UUID.flags)
# From the version digit on. A pattern that begins with a literal is far quicker to search for.
_KEYS_END = re.compile("4[0-9a-fA-F]{3}-?[89abAB][0-9a-fA-F]{3}-?[0-9a-fA-F]{12}")
_PING_KEY = re.compile(rf"(?<=/ping/)(?!(?i:{UUID_FORM})){PING_KEY_FORM}(?=/)")


def stored_output(text: str, is_key: Callable[[bytes], bool]) -> tuple[bytes, bool]:
    """The end of the text, masked, and whether there was more before it."""
    masked = mask_credentials(mask_keys(text, is_key))
    end = end_of(masked)
    return end, len(end.decode()) < len(masked)


def mask_keys(text: str, is_key: Callable[[bytes], bool]) -> str:
    """`set -x` and `curl -v` print keys. Other UUIDs stay, since they may be clues."""

    def mask(uuid: re.Match[str]) -> str:
        is_secret = is_key(key_of(uuid[0]))
        return re.sub("[^-]", "x", uuid[0]) if is_secret else uuid[0]

    if "/ping/" in text:
        text = _PING_KEY.sub(MASK, text)
    return _UNDASHED.sub(mask, _UUID.sub(mask, text)) if may_hold_key(text) else text


def key_of(uuid: str) -> bytes:
    """Several times quicker than by way of `uuid.UUID`."""
    return bytes.fromhex(uuid.replace("-", ""))


def may_hold_key(text: str) -> bool:
    return len(text) >= 32 and _KEYS_END.search(text) is not None
