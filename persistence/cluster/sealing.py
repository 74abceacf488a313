"""Encrypts and authenticates all that passes through the broker, with the cluster's secret.

A message is a key's id, a nonce, and AES-256-GCM's output. Each process makes keys of its own from
the secret, and changes them long before two random nonces could be alike.
"""

import os
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

_ID_BYTES, _NONCE_BYTES = 16, 12
_HEAD_BYTES = _ID_BYTES + _NONCE_BYTES
_MESSAGES_PER_KEY = 2**24


def stretch(secret: str, cluster_name: str) -> bytes:
    """Slow on purpose: whoever reads the stream can try guesses at leisure."""
    salt = f"tocsin cluster {cluster_name}".encode()
    return Scrypt(salt, length=32, n=2**15, r=8, p=1).derive(os.fsencode(secret))


class Seal:
    def __init__(self, root_key: bytes) -> None:
        self._root_key = root_key
        self.member_key = self._derive(b"members")
        self.fingerprint = self._derive(b"fingerprint")[:16].hex()  # public; shows a wrong secret
        self._cipher = lru_cache(64)(lambda id: AESGCM(self._derive(b"messages" + id)))
        self._id, self._sealed = b"", 0

    def _derive(self, purpose: bytes) -> bytes:
        return HKDFExpand(SHA256(), 32, purpose).derive(self._root_key)

    def close(self, plain: bytes, context: bytes) -> bytes:
        if self._sealed % _MESSAGES_PER_KEY == 0:
            self._id = os.urandom(_ID_BYTES)
        self._sealed += 1
        nonce = os.urandom(_NONCE_BYTES)
        return self._id + nonce + self._cipher(self._id).encrypt(nonce, plain, context)

    def open(self, message: bytes, context: bytes) -> bytes | None:
        """None unless it was closed with this secret and this context."""
        if len(message) <= _HEAD_BYTES:
            return None
        id, nonce = message[:_ID_BYTES], message[_ID_BYTES:_HEAD_BYTES]
        try:
            return self._cipher(id).decrypt(nonce, message[_HEAD_BYTES:], context)
        except InvalidTag:
            return None
