"""Keeping this process's secrets out of the output that it reports."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

from tocsin.wire.output import MASK, OutputTail, for_sending, mask_credentials

# Anything shorter, or one of these words, would be found all over an ordinary text.
_SHORTEST_SECRET = 4
_SWITCHES = {"true", "false", "none", "null"}

_SECRET_NAME = re.compile(
    r"""
      PASSW | PASSPHRASE | PASSCODE | SECRET | CREDENTIAL | AUTHORIZATION
    | (TOKENS? | KEYS? | PASS | PWD) (?![A-Z])                      # also APIKEY and SSHPASS
    | (?<![A-Z]) (AUTH | PW | PAT | PIN | PSK | CREDS | DSN | COOKIE | SALT | WEBHOOK) (?![A-Z])
    """,
    re.VERBOSE,
)
# The shell's directories, words that only end like a secret's name, and facts about a secret.
_INNOCENT_NAME = re.compile(
    r"(OLD)?PWD | (.*_)?(BYPASS|COMPASS|MONKEY|TURKEY) | .*_(FILE|PATH|DIR|SOCK|USER|USERNAME|TTL)",
    re.VERBOSE,
)
# In a value of any name: a URL's password, or a connection string's.
_PASSWORD_INSIDE = re.compile(r"://[^\s/:@]*:([^\s/]+)@|\b(?:password|pwd)=([^\s;&]+)", re.I)


def output_to_send(output: str, key: str) -> bytes:
    """Masked after colour codes are gone and before it is cut: either could split a secret."""
    tail = OutputTail()
    tail.feed(output.encode(errors="replace"))
    text = re.sub("(?i)" + key.replace("-", "-?"), re.sub("[^-]", "x", key), tail.text())
    spellings = {each for secret in _secrets(os.environ) for each in _spellings(secret)}
    if found := [each for each in spellings if each in text]:
        longest_first = sorted(found, key=len, reverse=True)
        text = re.sub("|".join(map(re.escape, longest_first)), MASK, text)
    return for_sending(mask_credentials(text))


def _secrets(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        value = os.fsencode(value).decode(errors="replace")  # as it would appear in the output
        if _SECRET_NAME.search(name.upper()) and not _INNOCENT_NAME.fullmatch(name.upper()):
            yield value
            yield from value.splitlines()  # a private key may be printed in part, or indented
        for in_url, in_setting in _PASSWORD_INSIDE.findall(value):
            yield from (in_url, unquote(in_url), in_setting)


def _spellings(secret: str) -> tuple[str, ...]:
    """As it is, and as a URL, JSON, a traceback and `set -x` write it."""
    secret = secret.strip()
    if len(secret) < _SHORTEST_SECRET or secret.lower() in _SWITCHES:
        return ()
    in_url = quote(secret), quote(secret, safe=""), quote_plus(secret)
    in_code = json.dumps(secret)[1:-1], repr(secret)[1:-1], secret.replace("'", r"'\''")
    return secret, *in_url, *in_code
