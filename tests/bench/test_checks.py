"""The load generators, against a server that misbehaves on purpose."""

import queue
import shutil
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bench import wrk
from bench.connection import Address
from bench.delivery import Received, at_idle, at_rate
from bench.errors import BenchError
from bench.harness import Bench

needs_wrk = pytest.mark.skipif(not shutil.which("wrk"), reason="wrk is not installed")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        status, body = self.server.answer(self.path)
        head = f"HTTP/1.1 {status} \r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write((head + body).encode())


@pytest.fixture
def serve():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.handle_error = lambda *_: None  # wrk ends by dropping its connections
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def serve(answer):
            server.answer = answer
            return Address("a fake", server.server_port)

        yield serve
        server.shutdown()


class QueueChannel:
    published = (201,)

    def __init__(self, serve, on_publish):
        self.messages, self._on_publish = queue.SimpleQueue(), on_publish
        self.publish_address = self.poll_address = serve(self._answer)

    def _answer(self, path):
        if path == "/poll":
            return 200, self.messages.get()
        return self._on_publish(path.removeprefix("/"), self.messages), ""

    def publish(self, revision):
        return self.publish_address.request("GET", f"/{revision}")

    def poll(self):
        return self.poll_address.request("GET", "/poll")

    def receive(self, response):
        return Received([int(response.expect(200))], [])


@needs_wrk
def test_wrk_sends_fresh_values_and_notices_each_wrong_reply(serve, tmp_path):
    paths = []

    def answer(path):
        paths.append(path)
        return {2: (202, "good"), 3: (200, "bad")}.get(len(paths), (200, "good"))

    address = serve(answer)
    requests = [address.request("GET", f"/{wrk.FRESH}")]
    load = wrk.Load(address, requests, containing=b"good", connections=1)
    with pytest.raises(BenchError, match=r"^2 of \d+ replies were wrong, such as 200 bad"):
        wrk.run(Bench(1, 1, True, 0, tmp_path, ExitStack()), load)
    assert len(set(paths)) == len(paths)


def test_a_stall_counts_against_publishes_that_could_not_be_sent(serve):
    stall_over = threading.Event()

    def on_publish(revision, messages):
        if revision == "0":
            time.sleep(0.4)
            stall_over.set()
        stall_over.wait()
        messages.put(revision)
        return 201

    # More messages than connections, all due in the stall's first 100 ms.
    delays = at_rate(QueueChannel(serve, on_publish), 0.1, 1000)
    assert len(delays) == 100
    assert min(delays) >= 300


def test_the_wrong_message_fails_a_latency_run(serve):
    def on_publish(revision, messages):
        messages.put("7")
        return 201

    with pytest.raises(BenchError, match=r"published 0, received \[7\]"):
        at_idle(QueueChannel(serve, on_publish), 1)
