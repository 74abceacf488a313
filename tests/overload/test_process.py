"""A real server, under a cap on memory and processor time, that is given too much."""

import resource
import socket
import time
import uuid
from contextlib import ExitStack, contextmanager

import pytest

from tests.http.front.wire import BEAT, KEY, call, parse, poll, request
from tests.overload.gauges import MIB, descriptors, memory_bytes, needs_proc
from tests.support.accounts import any_scope, change
from tests.support.processes import Server, wait_until
from tocsin.http.api.routes import ROUTES
from tocsin.http.exchange import BATCH_BYTES, JSON_BYTES
from tocsin.wire.admin import PERMISSIONS

pytestmark = needs_proc

LIMITS = {"keys": 50, "subscriptions": 3, "watches": 2, "backlog": 40, "held-per-org": 60}


@contextmanager
def capped(folder, *options, **popen):
    with Server(folder, *options, fresh=True, **popen) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))
        resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (60, 60))
        at_rest = memory_bytes(server)
        yield server
        assert memory_bytes(server, "VmHWM") - at_rest < 64 * MIB
        assert server.stop() == 0
        assert KEY not in server.log()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = [word for name, most in LIMITS.items() for word in (f"--max-{name}", most)]
    with capped(tmp_path_factory.mktemp("capped"), *options, "--publish-rate", 200) as server:
        yield server
    assert "Traceback" not in server.log()


@pytest.fixture(scope="module")
def account(server):
    return server.account()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30)


def ask(sock, data=b""):
    sock.sendall(data)
    received = b""
    while not (replies := parse(received, ended=False)[0]):
        received += (more := sock.recv(65_536))
        assert more, "closed without a reply"
    return replies[0]


def test_deep_json_is_refused_on_every_route_that_takes_json(server):
    account = server.account(allow=PERMISSIONS)
    routes = [each for each in ROUTES if each.method in ("POST", "PUT") and "/v1/" in each.path]
    refused = set()
    with connect(server) as sock:
        for route in routes:
            path = route.path.replace("<id>", "esub_" + "0" * 30).replace("<name>", "job")
            depth = route.body_limit // 2  # Python 3.13 follows 10,000 levels
            for body in (b"[" * depth + b"]" * depth, b'{"scope":' * (depth // 8)):
                reply = ask(sock, call(account, route.method, path, body))
                assert 400 <= reply.status < 500, (path, reply)
                refused |= {path} if b"nested too deeply" in reply.body else set()
    assert {"/v1/events", "/v1/batch/events", "/v1/subscriptions"} <= refused


@pytest.mark.parametrize(
    ("path", "most", "status"),
    [
        ("/v1/events", JSON_BYTES, 413),
        ("/v1/batch/events", BATCH_BYTES, 413),
        ("/v1/batch/beats", BATCH_BYTES, 413),
        (f"/{KEY}", 1_048_576, 400),
    ],
)
def test_a_body_past_its_limit_is_refused_by_name(server, account, path, most, status):
    for size in (most + 1, 10**12):
        head = call(account, "POST", path, b"").replace(b"Length: 0", b"Length: %d" % size)
        with connect(server) as sock:
            reply = ask(sock, head + bytes(most + 1))
        assert (reply.status, str(most).encode() in reply.body) == (status, True)


def test_a_body_that_nobody_wants_takes_no_memory(server, account):
    """A poll ignores its body, and waits long enough for a great deal of it to arrive."""
    subscription = account.subscribe(any_scope())
    head = poll(account, subscription)[:-2]
    with connect(server) as sock:
        sock.sendall(head + b"Content-Length: 999999999\r\n\r\n")
        for _ in range(128):
            sock.sendall(bytes(MIB))
        account.expect(204, "DELETE", f"/v1/subscriptions/{subscription['id']}")
        assert ask(sock).status == 404


def test_each_limit_on_what_is_stored_gives_its_refusal(server, account):

    def statuses(path, body):
        return [each["status"] for each in account.expect(200, "POST", path, body)["results"]]

    def publish(scope, count):
        events = [{**change(scope), "idempotency_key": uuid.uuid4().hex} for _ in range(count)]
        return statuses("/v1/batch/events", {"events": events})

    watches = [{"name": f"job{n}", "every": 60} for n in range(3)]
    assert statuses("/v1/batch/watches", {"watches": watches}) == [201, 201, 429]
    keys = [str(uuid.uuid4()) for _ in range(1_000)]
    assert statuses("/v1/batch/beats", {"keys": keys}) == [200] * 50 + [503] * 950
    account.expect(413, "POST", "/v1/batch/beats", {"keys": [*keys, KEY]})

    subscriptions = [account.subscribe(any_scope()) for _ in range(3)]
    account.expect(429, "POST", "/v1/subscriptions", {"scope": any_scope()})
    for subscription, count in zip(subscriptions, (41, 35, 30), strict=True):
        assert publish(subscription["scope"], count) == [201] * count
    wait_until(lambda: account.describe(subscriptions[1])["reset_required"])
    assert [account.describe(each)["reset_required"] for each in subscriptions] == [1, 1, 0]
    began = time.monotonic()
    refused = publish(any_scope(), 1_000).count(429)
    assert refused >= 800 - 200 * (time.monotonic() - began)  # the bucket refills meanwhile
    for each in subscriptions:
        account.expect(204, "DELETE", f"/v1/subscriptions/{each['id']}")


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300))


def test_running_out_of_descriptors(tmp_path):
    with capped(tmp_path, "--snapshot-after", 1024, preexec_fn=few_descriptors) as server:
        at_rest = descriptors(server)
        with ExitStack() as stack:
            oldest, *_ = [stack.enter_context(connect(server)) for _ in range(400)]
            assert oldest.recv(1) == b""
            assert "all 172 connections are in use" in server.log()
            # The log still has descriptors for its next files.
            snapshots = set(server.data.rglob("snap*"))
            wait_until(
                lambda: (
                    server.http.post(f"/{KEY}").raise_for_status()
                    and set(server.data.rglob("snap*")) - snapshots
                )
            )
        wait_until(lambda: descriptors(server) <= at_rest + 2)
        assert server.status(f"/{KEY}") == 200

        # Now with none at all, as when something else in the process has taken them.
        with connect(server) as first:
            assert ask(first, BEAT).status == 200
            resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, 300))
            with connect(server) as waiting:
                wait_until(lambda: "cannot accept connections" in server.log())
                assert {ask(first, BEAT).status for _ in range(100)} <= {200, 503}
                assert ask(first, request("GET", "/health/live")).status == 204
                resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (300, 300))
                wait_until(lambda: ask(waiting, BEAT).status == 200)
