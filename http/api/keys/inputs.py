"""Reads a key and its query. Python's own parsers all accept more than the API does."""

import difflib
import re
from binascii import unhexlify
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from msgspec.structs import replace

from tocsin.actors.keys import NO_ID, YEAR_ONE, Beat, Check, Delete
from tocsin.actors.refusals import Forbidden, Invalid
from tocsin.actors.runtime.clock import SECOND, Clock
from tocsin.http.decoding import parameters, single_values, whole_number
from tocsin.wire.notifications import RANDOM_UUID_FORM, UUID_FORM
from tocsin.wire.times import parse_time

_KEY = re.compile(UUID_FORM.encode()).fullmatch
_RANDOM_KEY = re.compile(RANDOM_UUID_FORM.encode()).fullmatch
_UNIX_TIME = re.compile(r"(-?)([0-9]+)").fullmatch
_NEAR_MISS = re.compile(r"expir.*|retir.*|reset.*|.*status", re.IGNORECASE | re.DOTALL).fullmatch

# In the order of the findings of a Check.
_DEFAULT_STATUSES = {
    "missing-status": "404",
    "expire-status": "404",
    "retire-status": "409",
    "normal-status": "200",
}
_NAMES = ("expire", "retire", "reset", "running", "run", *_DEFAULT_STATUSES)
NOW = 2**62  # as a reset: the actor turns any future time into now
RUN_ID_FORM = "[A-Za-z0-9._:-]{1,64}"
_RUN_ID = re.compile(RUN_ID_FORM).fullmatch
_ANY_UUID = re.compile(
    r"(?:urn:uuid:|\{)?([0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12})\}?", re.I | re.A
).fullmatch
# What `tocsin run` sends all the time. No two are alike, so a cache of queries would not help.
_AGE, _RUN = "running=([0-9]{1,9})", f"run=({UUID_FORM})"
_BEAT_IN_RUN = re.compile(f"{_AGE}&{_RUN}|{_RUN}&{_AGE}".encode()).fullmatch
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
_NOT_OF_THE_NAME = re.compile(r"^amp;|[^a-z]")  # a URL copied from HTML has &amp; for &


def any_key(text: bytes) -> bytes:
    if not _KEY(text):
        if _KEY(text.lower()):
            raise Invalid("key_invalid", "the key has capitals; write it in lower case")
        raise Invalid(
            "key_invalid", "the key is not a UUID; write 8-4-4-4-12 hex digits, in lower case"
        )
    return unhexlify(text.replace(b"-", b""))


def random_key(text: bytes) -> bytes:
    """A key that may be written to: one that nobody could have guessed."""
    if not _RANDOM_KEY(text):
        any_key(text)
        raise Forbidden(
            "key_not_random", "the key is not a version 4 UUID; make one with `tocsin key new`"
        )
    return unhexlify(text.replace(b"-", b""))


@dataclass(frozen=True, slots=True)
class KeyQuery:
    beat: Beat
    check: Check
    statuses: tuple[int, ...]


@lru_cache(maxsize=1024)
def key_query(query: bytes) -> KeyQuery:
    """The query of a beat or a check, neither of which can record a failure."""
    read = _read_query(query)
    refuse_outcome(query, "report how a job ended with DELETE /KEY?exit=CODE")
    return read


def beat_query(query: bytes, clock: Clock) -> Beat:
    if usual := _BEAT_IN_RUN(query):
        age, run = usual[1] or usual[4], usual[2] or usual[3]
        return Beat(None, int(age) * SECOND, run.decode())
    beat = key_query(query).beat
    if clock.skew and beat.reset is not None:
        return replace(beat, reset=max(clock.from_wall(beat.reset), YEAR_ONE))
    return beat


def refuse_outcome(query: bytes, advice: str) -> None:
    """For a request that would count as a success, whatever its query says of the job."""
    for name, value in parameters(query):
        plain = f"{_NOT_OF_THE_NAME.sub('', name.lower())}={value.strip().lower()}"
        if (name, value) != ("exit", "0") and _OUTCOME(plain):
            raise Invalid("parameter_invalid", f"{name[:40]!r} would be ignored; {advice}")


def _read_query(query: bytes) -> KeyQuery:
    """Every parameter is checked, whether or not this method uses it."""
    for name, _ in parameters(query):
        if name not in _NAMES and _NEAR_MISS(name):
            # Ignoring it would leave a check green for ever.
            [meant] = difflib.get_close_matches(name.lower()[:40], _NAMES, n=1, cutoff=0)
            raise Invalid("parameter_invalid", f"unknown parameter {name[:40]!r}; write {meant}")
    values = single_values(query, _NAMES)
    expire, retire, running = (
        whole_number(name, values[name], 0, 2**31 - 1) * SECOND if name in values else None
        for name in ("expire", "retire", "running")
    )
    statuses = tuple(
        _status(name, values.get(name, usual)) for name, usual in _DEFAULT_STATUSES.items()
    )
    reset = _reset(values["reset"]) if "reset" in values else None
    run = run_id("run", values["run"]) if "run" in values else NO_ID
    return KeyQuery(Beat(reset, running, run), Check(expire, retire), statuses)


@lru_cache(maxsize=1024)
def finish_query(query: bytes) -> Delete:
    """The query of a DELETE. `exit` may be negative or large, as some systems report a crash."""
    run = _read_query(query).beat.run
    text = single_values(query, ("exit",)).get("exit")
    if text is not None and not _EXIT_CODE(text):
        raise Invalid("parameter_invalid", "exit must be the job's exit code, a whole number")
    code = None if text is None else int(text)
    if not code:
        refuse_outcome(query, "write exit=CODE")
    return Delete(bool(code), code, None, run)


def run_id(name: str, text: str) -> str:
    """Every spelling of a UUID gives the same id."""
    if uuid := _ANY_UUID(text):
        return str(UUID(uuid[1]))
    if not _RUN_ID(text):
        raise Invalid(
            "parameter_invalid", f"{name} must be a UUID, or up to 64 letters, digits and . _ : -"
        )
    return text


def _status(name: str, text: str) -> int:
    if text not in ("200", "204", "404", "409"):
        raise Invalid("parameter_invalid", f"{name} must be 200, 204, 404 or 409")
    return int(text)


def _reset(text: str) -> int:
    if text == "now":
        return NOW
    if unix := _UNIX_TIME(text):
        digits = unix[2].lstrip("0")[:18] or "0"
        time: int | None = min(int(unix[1] + digits) * SECOND, NOW)
    else:
        time = parse_time(text)
    if time is None:
        raise Invalid(
            "parameter_invalid",
            "reset must be now, Unix seconds, or a date and time with a zone, as in"
            " 2030-01-31T12:00:00Z",
        )
    if time < YEAR_ONE:
        raise Invalid("parameter_invalid", "reset is before the year 1; send a later time")
    return time
