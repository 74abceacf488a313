"""One's own ids as resources, which are a kind and thirty digits."""

import hashlib
import re
import uuid


def resource(kind: str, own_id: int | str | uuid.UUID = 0) -> str:
    """A number of up to 30 digits is padded, and can be read back; any other id is hashed."""
    if not re.fullmatch("[a-z]{1,12}", kind):
        raise ValueError(f"{kind!r} is not a kind of resource: it takes 1 to 12 letters, a to z")
    text = str(own_id)
    if re.fullmatch("0|[1-9][0-9]{0,29}", text):
        number = int(text)
    else:
        number = int.from_bytes(hashlib.sha256(text.encode()).digest()) % 10**30
    return f"{kind}_{number:030}"


def resource_number(resource: str) -> int:
    """The number that `resource` was given."""
    return int(resource.partition("_")[2])
