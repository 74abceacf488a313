"""Reads the files that say who we are and whom we trust. Each connection reads them afresh."""

import re
import ssl
from pathlib import Path
from typing import Any

from nats.aio.client import RawCredentials

from tocsin.persistence.jetstream.errors import LinkError
from tocsin.persistence.jetstream.settings import BrokerSettings

_SEED = re.compile(r"\bSU[A-Z2-7]{56}\b")
_JWT = re.compile(r"BEGIN NATS USER JWT-+\s+([\w-]+\.[\w-]+\.[\w-]+)")


def read_credentials(settings: BrokerSettings) -> dict[str, Any]:
    """Arguments for nats-py's `connect`."""
    options: dict[str, Any] = {}
    if settings.creds:
        # Rebuilt, because nats-py loops for ever on a file that lacks one of these lines.
        jwt = _find(_JWT, settings.creds, "user JWT")[1]
        seed = _find(_SEED, settings.creds, "user NKey seed")[0]
        text = f"BEGIN NATS USER JWT\n{jwt}\nBEGIN USER NKEY SEED\n{seed}\n"
        options["user_credentials"] = RawCredentials(text)
    if settings.nkey:
        options["nkeys_seed_str"] = _find(_SEED, settings.nkey, "user NKey seed")[0]
    if settings.ca or settings.cert:
        options["tls"] = _tls(settings)
    return options


def _find(pattern: re.Pattern[str], path: Path, what: str) -> re.Match[str]:
    try:
        found = pattern.search(path.read_text("latin-1"))
    except OSError as error:
        raise LinkError(f"cannot read {path}: {error.strerror}") from None
    if not found:
        raise LinkError(f"{path} holds no {what}")
    return found


def _tls(settings: BrokerSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca)
    except OSError as error:
        raise LinkError(f"{settings.ca} is not a CA certificate in PEM: {error}") from None
    if settings.cert:
        try:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(settings.cert, settings.key, password="")
        except OSError as error:
            files = f"{settings.cert} and {settings.key}" if settings.key else settings.cert
            raise LinkError(
                f"found no certificate with its unencrypted key, in PEM, in {files}: {error}"
            ) from None
    return context
