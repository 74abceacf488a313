"""The log, as a process writes it."""

import json
import re
import subprocess
import sys
import uuid

import pytest

from tests.support.processes import environment
from tocsin.actors.access.tokens import new_token

TRICKY = "a\nb\r\x1b[2J\u2028\x85\u202e\\n é"
SECRETS = [
    str(uuid.uuid4()),
    new_token(),
    "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJhIn0.c2lnbmF0dXJl",
    "nats://user:p@ss@127.0.0.1:4222",
]
SCRIPT = f"""
import logging, sys, threading, warnings
from tocsin.server.logs import configure_logging
configure_logging(*sys.argv[1:])
ours, library = logging.getLogger("tocsin.test"), logging.getLogger("httpx")
ours.debug("detail")
ours.info("name %s", {TRICKY!r})
library.info("a library's URL")
warnings.warn("a warning")
threading.Thread(target=lambda: 1 / 0).start()
for thread in threading.enumerate()[1:]:
    thread.join()
raise KeyError(" ".join({SECRETS!r}))
"""


def lines(*settings):
    command = [sys.executable, "-c", SCRIPT, *settings]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    assert (done.returncode, done.stdout) == (1, "")
    assert "KeyError: '<secret> <secret> <secret> nats://<secret>@127.0.0.1:4222'" in done.stderr
    assert not any(secret in done.stderr for secret in SECRETS)
    return done.stderr.splitlines()


def test_text_is_one_printable_line_for_each_record():
    named, warned, in_thread, crashed = written = lines("text", "info")
    assert all(re.match(r"[0-9-]{10}T[0-9:.]{12}Z [A-Z]+ ", line) for line in written)
    assert named.endswith(r"INFO tocsin.test: name a\nb\r\x1b[2J\u2028\x85\u202e\\n é")
    assert "a warning" in warned and "ZeroDivisionError" in in_thread
    assert "uncaught KeyError | Traceback" in crashed


def test_json_keeps_the_text_whole():
    detail, named, _, _, crashed = map(json.loads, lines("json", "debug"))
    assert list(detail) == ["time", "level", "logger", "message"]
    assert (detail["level"], named["message"]) == ("debug", f"name {TRICKY}")
    assert crashed["exception"].startswith("Traceback")


@pytest.mark.parametrize(("level", "count"), [("warning", 3), ("error", 2)])
def test_a_level_leaves_out_what_is_below_it(level, count):
    assert len(lines("text", level)) == count
