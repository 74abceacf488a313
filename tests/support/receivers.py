"""What alerts are sent to in tests: real HTTP and SMTP servers on loopback."""

import email
import email.policy
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support.processes import unused_port, wait_until


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes
    status: int

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status = receiver.status
        receiver.requests.append(Received(self.command, self.path, headers, body, status))
        receiver.answering.wait()
        self.send_response(status)
        for name, value in {"content-length": len(receiver.body), **receiver.headers}.items():
            self.send_header(name, value)
        try:
            self.end_headers()
            self.wfile.write(receiver.body)
        except OSError:
            self.close_connection = True

    do_GET = do_POST

    def log_message(self, *_):
        pass


class HttpReceiver:
    """Answers with `status`, `headers` and `body`, and only while `answering` is set."""

    def __init__(self, port=0):
        self.requests, self.status, self.headers, self.body = [], 200, {}, b"ok"
        self.answering = threading.Event()
        self.answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.receiver, self._server.handle_error = self, lambda *_: None
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"

    def taken(self, count):
        """The requests that got a 200, once there are this many."""
        wait_until(lambda: sum(each.status == 200 for each in self.requests) >= count)
        return [each for each in self.requests if each.status == 200]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


class Mailbox:
    def __init__(self, **options):
        self.mails, self.recipients, self.refusing = [], [], False
        self.unknown = None  # an address that is always refused
        port = unused_port()
        self._server = Controller(self, "127.0.0.1", port, server_hostname="localhost", **options)
        self.url = f"mailto://127.0.0.1:{port}?from=tocsin@example.org&to=ops@example.org"

    async def handle_DATA(self, server, session, envelope):
        if self.refusing or self.unknown in envelope.rcpt_tos:
            return "451 try again later"
        self.recipients.append(envelope.rcpt_tos)
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def taken(self, count):
        wait_until(lambda: len(self.mails) >= count)
        return self.mails

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()
