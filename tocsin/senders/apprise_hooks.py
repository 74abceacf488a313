"""Holds Apprise's plugins to Tocsin's rules, for which Apprise has no settings.

Its plugins call `requests` directly, so the hooks sit on that library's adapter. They act only in
a thread that is within `attempt`.
"""

import logging
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from tocsin.wire.proxies import proxy_for

_MOST_REPLY_BYTES = 1024 * 1024
_this_thread = threading.local()


@dataclass
class Attempt:
    deadline: float
    complaints: str = ""  # Apprise's warnings, which quote URLs and so stay out of the log
    replies: list[Any] = field(default_factory=list)


@contextmanager
def attempt(seconds: float) -> Iterator[Attempt]:
    _this_thread.attempt = Attempt(time.monotonic() + seconds)
    try:
        yield _this_thread.attempt
    finally:
        del _this_thread.attempt


def track_retries(reached: set[Any], remembered: dict[Any, Any]) -> None:
    """Give plugins the records that Apprise keeps only between retries of its own making.

    They are context variables, so they last for one call of `trio.to_thread.run_sync`.
    """
    plugins = import_module("apprise.plugins.base")
    plugins._delivery_tracker.set(reached)
    plugins._delivery_memo.set(remembered)


def _current() -> Attempt | None:
    return getattr(_this_thread, "attempt", None)


class _Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if current := _current():
            current.complaints = f"{current.complaints} {record.getMessage()}"[-4_096:]


@cache
def install() -> None:
    from tocsin.wire.authorities import trusting_context

    for name in ("apprise", "urllib3"):
        logging.getLogger(name).addHandler(_Complaints(logging.WARNING))
        logging.getLogger(name).propagate = False
    smtp: Any = import_module("apprise.plugins.email.smtp")
    smtp.ssl = SimpleNamespace(**vars(ssl) | {"create_default_context": trusting_context})
    adapter = import_module("requests.adapters").HTTPAdapter
    plain_send, plain_pool = adapter.send, adapter.build_connection_pool_key_attributes

    def pool(self: Any, request: Any, verify: Any, cert: Any = None) -> Any:
        host, options = plain_pool(self, request, verify, cert)
        if _current() and verify and host["scheme"] == "https":
            options["ssl_context"] = trusting_context()
        return host, options

    def send(self: Any, request: Any, **options: Any) -> Any:
        if (current := _current()) is None:
            return plain_send(self, request, **options)
        if time.monotonic() > current.deadline:
            raise TimeoutError
        proxy = proxy_for(request.url)
        options["proxies"] = {"all": proxy} if proxy else {}
        reply = plain_send(self, request, **options)
        _read_the_start(reply, current.deadline)
        current.replies.append(reply)
        return reply

    adapter.send, adapter.build_connection_pool_key_attributes = send, pool


def _read_the_start(reply: Any, deadline: float) -> None:
    """Give the reply a body of bounded size, in bounded time, and hang up on the rest."""
    body = bytearray()
    with reply:
        while len(body) < _MOST_REPLY_BYTES and time.monotonic() < deadline:
            if not (chunk := reply.raw.read1(65_536, decode_content=True)):
                break
            body += chunk
    reply._content, reply._content_consumed = bytes(body), True
