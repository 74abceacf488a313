"""Reads a key and its query. Python's own parsers all accept more than the API does."""

import difflib
import re
from binascii import unhexlify
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any
from uuid import UUID

from msgspec import Struct

from tocsin.actors.keys import NO_ID, YEAR_ONE, Beat, Check, Delete
from tocsin.actors.refusals import Forbidden, Invalid
from tocsin.actors.runtime.clock import SECOND, Clock
from tocsin.http.decoding import given_twice, parameters, single_values, whole_number
from tocsin.wire.notifications import UUID_FORM
from tocsin.wire.times import parse_rfc_3339

# A key's form is checked by turning its digits to zeros, which is far quicker than a pattern.
_AS_ZEROS = bytes.maketrans(b"0123456789abcdef", b"0" * 16)
_KEY_AS_ZEROS = b"00000000-0000-0000-0000-000000000000"
_NEAR_MISS = re.compile(r"expir.*|retir.*|reset.*|.*status", re.IGNORECASE | re.DOTALL).fullmatch

# The parameter that chooses each finding's status, in the order of the findings of a Check.
_STATUS_NAMES = "missing-status", "expire-status", "retire-status", "normal-status"
_CHOOSES_NO_STATUS = frozenset(_STATUS_NAMES).isdisjoint
_USUAL_STATUSES = 404, 404, 409, 200
NOW = 2**62  # as a reset: the actor turns any future time into now
RUN_ID_FORM = "[A-Za-z0-9._:-]{1,64}"
_RUN_ID = re.compile(RUN_ID_FORM).fullmatch
_ANY_UUID = re.compile(
    r"(?:urn:uuid:|\{)?([0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12})\}?", re.I | re.A
).fullmatch
_PLAIN_UUID = re.compile(UUID_FORM).fullmatch
_EXIT_CODE = re.compile(r"-?[0-9]{1,10}").fullmatch
# How people and other monitors report an outcome, as name=value with only letters in the name.
# A name that may well mean something else counts only with a value that says failure.
_OUTCOME = re.compile(
    r"""
      (exit|fail|errorlevel|errno|retval|(ret|return|err|error|status|result)(code|val))[a-z]*=.*
    | (rc|ec)=.*
    | (code|ret|return|state|status|result|outcome)
        =(-?0*[1-9][0-9]{0,2}|(fail|err|down|crash|abort|cancel|kill|timeout|false).*)
    | (err|errors?|errored)=(?!(0|false|no|none)$).*
    | (success|successful|succeeded|ok|passed)=(0|false|no)
    """,
    re.VERBOSE | re.DOTALL,
).fullmatch
_REPORT_BY_DELETE = "report how a job ended with DELETE /KEY?exit=CODE"
_NOT_OF_THE_NAME = re.compile(r"^amp;|[^a-z]")  # a URL copied from HTML has &amp; for &


def any_key(text: bytes) -> bytes:
    if text.translate(_AS_ZEROS) == _KEY_AS_ZEROS:
        return unhexlify(text.replace(b"-", b""))
    if text.lower().translate(_AS_ZEROS) == _KEY_AS_ZEROS:
        raise Invalid("key_invalid", "the key has capitals; write it in lower case")
    raise Invalid(
        "key_invalid", "the key is not a UUID; write 8-4-4-4-12 hex digits, in lower case"
    )


def all_keys(texts: Sequence[Any]) -> list[bytes] | None:
    """The ids, far quicker than by `any_key`; None unless every text is a well-formed key."""
    try:
        joined = ",".join(texts).encode()
    except TypeError:  # one of them is a Refusal
        return None
    if joined.translate(_AS_ZEROS) != b",".join([_KEY_AS_ZEROS] * len(texts)):
        return None
    ids = unhexlify(joined.translate(None, b"-,"))
    return [ids[at : at + 16] for at in range(0, len(ids), 16)]


def unguessable(id: bytes) -> bytes:
    """Only such a key may be written to."""
    if id[6] >> 4 != 4 or id[8] >> 6 != 2:  # RFC 4122's version and variant
        raise Forbidden(
            "key_not_random", "the key is not a version 4 UUID; make one with `tocsin key new`"
        )
    return id


class KeyQuery(Struct, frozen=True, gc=False):
    check: Check
    statuses: tuple[int, ...]


@lru_cache(maxsize=256)
def key_query(query: bytes) -> KeyQuery:
    """The query of a check, which cannot record a failure."""
    given = _read_query(query, _REPORT_BY_DELETE)
    statuses: tuple[int, ...] = _USUAL_STATUSES
    if not _CHOOSES_NO_STATUS(given):
        statuses = tuple(map(given.get, _STATUS_NAMES, statuses))
    return KeyQuery(Check(given.get("expire"), given.get("retire")), statuses)


def beat_query(query: bytes, clock: Clock) -> Beat:
    """Not cached: a beat's query tells the time or the run's age, so no two are alike."""
    given = _read_query(query, _REPORT_BY_DELETE)
    reset = given.get("reset")
    if reset is not None and clock.skew:
        reset = max(clock.from_wall(reset), YEAR_ONE)
    return Beat(reset, given.get("running"), given.get("run", NO_ID))


def refuse_outcome(query: bytes, advice: str) -> None:
    """Refuse a query that reports an outcome, where the request would count as a success."""
    for name, value in parameters(query):
        plain = f"{_NOT_OF_THE_NAME.sub('', name.lower())}={value.strip().lower()}"
        if (name, value) != ("exit", "0") and _OUTCOME(plain):
            raise Invalid("parameter_invalid", f"{name[:40]!r} would be ignored; {advice}")


def _read_query(query: bytes, advice: str | None) -> dict[str, Any]:
    """Every parameter is checked, whether or not this method uses it.

    With `advice`, one that tells of an outcome is refused.
    """
    given, has_others = {}, False
    for name, text in parameters(query):
        if name in given:
            raise given_twice(name)
        if read := _READERS.get(name):
            given[name] = read(name, text)
        elif _NEAR_MISS(name):  # ignoring it would leave a check green for ever
            [meant] = difflib.get_close_matches(name.lower()[:40], _READERS, n=1, cutoff=0)
            raise Invalid("parameter_invalid", f"unknown parameter {name[:40]!r}; write {meant}")
        else:
            has_others = True
    if has_others and advice:
        refuse_outcome(query, advice)
    return given


@lru_cache(maxsize=1024)
def finish_query(query: bytes) -> Delete:
    """The query of a DELETE. `exit` may be negative or large, as some systems report a crash."""
    run = _read_query(query, None).get("run", NO_ID)
    text = single_values(query, ("exit",)).get("exit")
    if text is not None and not _EXIT_CODE(text):
        raise Invalid("parameter_invalid", "exit must be the job's exit code, a whole number")
    code = None if text is None else int(text)
    if not code:
        refuse_outcome(query, "write exit=CODE")
    return Delete(bool(code), code, None, run)


def run_id(name: str, text: str) -> str:
    """Every spelling of a UUID gives the same id."""
    if _PLAIN_UUID(text):
        return text
    if uuid := _ANY_UUID(text):
        return str(UUID(uuid[1]))
    if not _RUN_ID(text):
        raise Invalid(
            "parameter_invalid", f"{name} must be a UUID, or up to 64 letters, digits and . _ : -"
        )
    return text


def _seconds(name: str, text: str) -> int:
    return whole_number(name, text, 0, 2**31 - 1) * SECOND


def _status(name: str, text: str) -> int:
    if text not in ("200", "204", "404", "409"):
        raise Invalid("parameter_invalid", f"{name} must be 200, 204, 404 or 409")
    return int(text)


def _reset(name: str, text: str) -> int:
    digits = text.removeprefix("-")
    if digits.isdigit() and digits.isascii():
        since = int(digits if len(digits) < 18 else digits.lstrip("0")[:18] or "0") * SECOND
        time: int | None = -since if text[0] == "-" else since if since < NOW else NOW
    else:
        time = NOW if text == "now" else parse_rfc_3339(text)
    if time is None:
        raise Invalid(
            "parameter_invalid",
            "reset must be now, Unix seconds, or a date and time with a zone, as in"
            " 2030-01-31T12:00:00Z",
        )
    if time < YEAR_ONE:
        raise Invalid("parameter_invalid", "reset is before the year 1; send a later time")
    return time


_READERS: dict[str, Callable[[str, str], Any]] = {
    **dict.fromkeys(("expire", "retire", "running"), _seconds),
    **dict.fromkeys(_STATUS_NAMES, _status),
    "reset": _reset,
    "run": run_id,
}
