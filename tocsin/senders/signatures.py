"""The secrets and signatures of Standard Webhooks."""

import hmac
import os
from base64 import b64decode, b64encode

_PREFIX = "whsec_"


def new_secret() -> str:
    return _PREFIX + b64encode(os.urandom(32)).decode()


def signing_key(secret: str) -> bytes:
    try:
        key = b64decode(secret.removeprefix(_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not 24 <= len(key) <= 64:
        raise ValueError(f"write it as {_PREFIX} and 24 to 64 bytes in base64")
    return key


def signed_headers(secret: str, id: str, seconds: int, body: bytes) -> dict[str, str]:
    signature = hmac.digest(signing_key(secret), f"{id}.{seconds}.".encode() + body, "sha256")
    return {
        "webhook-id": id,
        "webhook-timestamp": str(seconds),
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
