"""A loopback HTTP proxy that records exchanges and spoils chosen ones."""

import http.client
import re
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

AS_TOCSIN = {"Tocsin-Version": "0.2.0"}


@dataclass
class Exchange:
    line: str
    headers: http.client.HTTPMessage
    body: bytes
    status: int | None = None
    reply: bytes = b""


@dataclass
class _Fault:
    pattern: str
    times: float
    act: Callable


class Proxy:
    """Patterns are searched for in `METHOD /path?query`."""

    def __init__(self, upstream, rewrite=str, tls=None):
        self.exchanges = []
        self.passed_headers = ["Content-Type", "Retry-After", *AS_TOCSIN, "Tocsin-Watched"]
        self._upstream = urlsplit(upstream).netloc
        self._rewrite = rewrite
        self._faults = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.005], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def seen(self, pattern):
        return [each for each in self.exchanges if re.search(pattern, each.line)]

    def spoil(self, pattern, act, times=1):
        """`act(forward)` returns (status, headers, body), or None to hang up."""
        self._faults.append(_Fault(pattern, times, act))

    def heal(self):
        self._faults.clear()

    def lose_request(self, pattern, times=1):
        self.spoil(pattern, lambda forward: None, times)

    def lose_reply(self, pattern, times=1):
        self.spoil(pattern, lambda forward: forward() and None, times)

    def answer(self, pattern, status, body=b"", headers=None, times=1):
        self.spoil(pattern, lambda forward: (status, headers or {}, body), times)

    def hold_reply(self, pattern):
        """Returns two events: the reply has been made, and the test lets it go."""
        made, released = threading.Event(), threading.Event()

        def act(forward):
            reply = forward()
            made.set()
            released.wait(30)
            return reply

        self.spoil(pattern, act)
        return made, released

    def exchange(self, method, path, headers, body):
        exchange = Exchange(f"{method} {path}", headers, body)
        self.exchanges.append(exchange)

        def forward():
            with closing(http.client.HTTPConnection(self._upstream, timeout=70)) as connection:
                connection.request(method, self._rewrite(path), body, dict(headers))
                reply = connection.getresponse()
                exchange.reply, exchange.status = reply.read(), reply.status
            passed = (name for name in self.passed_headers if name in reply.headers)
            reply_headers = {name: reply.headers[name] for name in passed}
            return reply.status, reply_headers, exchange.reply

        with self._lock:
            live = (each for each in self._faults if each.times > 0)
            fault = next((each for each in live if re.search(each.pattern, exchange.line)), None)
            if fault:
                fault.times -= 1
        return fault.act(forward) if fault else forward()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = True
        with suppress(OSError, http.client.HTTPException):
            reply = self.server.proxy.exchange(self.command, self.path, self.headers, body)
            if reply is not None:
                status, headers, content = reply
                self.send_response_only(status)
                for header in (headers | {"Content-Length": len(content)}).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(content)
                self.close_connection = False

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def handle(self):
        with suppress(ConnectionError):
            super().handle()
