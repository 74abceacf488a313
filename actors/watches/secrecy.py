"""Keeping keys out of the text that goes on to histories, alerts and badges."""

import re
from binascii import unhexlify
from collections.abc import Container

from tocsin.actors.refusals import Invalid
from tocsin.actors.watches.messages import Put
from tocsin.wire.notifications import UUID_FORM
from tocsin.wire.watches import MOST_OUTPUT_BYTES, OUTPUT_BYTES_KEPT

_UUID = re.compile(UUID_FORM.encode(), re.IGNORECASE)
_MASK = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"


def check_shows_no_key(put: Put, own: bytes, watched: Container[bytes]) -> None:
    shown = " ".join((put.name, *put.rules.tags)).encode()
    if any(key == own or key in watched for key in map(_key, _UUID.finditer(shown))):
        raise Invalid(
            "key_in_name", "names and tags appear in alerts and badges, so keep keys out of them"
        )


def output_text(body: bytes, watched: Container[bytes]) -> str:
    """The end of a job's output, without the keys that `set -x` or `curl -v` puts in it."""
    masked = _UUID.sub(
        lambda it: _MASK if _key(it) in watched else it[0], body[-OUTPUT_BYTES_KEPT:]
    )
    return masked[-MOST_OUTPUT_BYTES:].decode(errors="replace")


def _key(found: re.Match[bytes]) -> bytes:
    return unhexlify(found[0].replace(b"-", b""))
