"""Ten minutes at a fixed rate, in which all that is made is also meant to go away again."""

import itertools
import socket
import time
import uuid

import pytest

from tests.overload.gauges import MIB, descriptors, disk_bytes, memory_bytes, needs_proc
from tests.support.accounts import any_scope, change
from tests.support.processes import Server

SECONDS, ROUNDS_PER_SECOND, EVENTS_PER_ROUND = 600, 4, 100
SHORT_RETENTION = ("--event-retention", "20s", "--subscription-retention", "2m")


def one_round(server, account, reader, keys, abandoned_scope, number):
    """Events that are read, that nobody reads and that nobody wants; keys that stay and that go."""
    scopes = [reader["scope"]] * (EVENTS_PER_ROUND - 20) + [abandoned_scope] * 10
    scopes += [any_scope() for _ in range(10)]
    events = [
        {**change(scope), "idempotency_key": f"{number}-{n}"} for n, scope in enumerate(scopes)
    ]
    results = account.expect(200, "POST", "/v1/batch/events", {"events": events})["results"]
    assert {result["status"] for result in results} == {201}
    receipts = [delivery["receipt"] for delivery in account.poll(reader, max=1000)]
    assert len(receipts) == EVENTS_PER_ROUND - 20
    acks = {"epoch": reader["epoch"], "receipts": receipts}
    account.expect(200, "POST", f"/v1/subscriptions/{reader['id']}/acks/batch", acks)

    account.expect(200, "POST", "/v1/batch/beats", {"keys": keys})
    passing = f"/{uuid.uuid4()}"
    assert server.http.post(passing, content=b"").status_code == 200
    assert server.http.delete(passing).status_code == 200

    abandoned = account.subscribe(abandoned_scope)
    poll = account.http.build_request("GET", "/", headers=account.headers)
    fields = b"".join(b"%b: %b\r\n" % field for field in poll.headers.raw)
    with socket.create_connection(("127.0.0.1", server.port)) as sock:
        line = f"GET /v1/subscriptions/{abandoned['id']}/events HTTP/1.1\r\n"
        sock.sendall(line.encode() + fields + b"\r\n")


@pytest.mark.soak
@needs_proc
def test_disk_and_memory_level_off(tmp_path):
    keys = [str(uuid.uuid4()) for _ in range(250)]
    with Server(tmp_path, *SHORT_RETENTION, fresh=True) as server:
        account, abandoned_scope = server.account(), any_scope()
        reader = account.subscribe(any_scope())
        samples, began = [], time.monotonic()
        for number in range(SECONDS * ROUNDS_PER_SECOND):
            one_round(server, account, reader, keys, abandoned_scope, number)
            samples.append((memory_bytes(server), disk_bytes(server), descriptors(server)))
            time.sleep(max(0, began + number / ROUNDS_PER_SECOND - time.monotonic()))
        assert not account.describe(reader)["reset_required"]

    # The disk's use is a sawtooth, so it is the peaks that are compared.
    third = len(samples) // 3
    peaks = [
        [max(gauge) for gauge in zip(*samples[start:end], strict=True)]
        for start, end in itertools.pairwise((0, third, 2 * third, len(samples)))
    ]
    for memory, disk, files in peaks:
        print(f"peak: memory {memory / MIB:.1f} MiB, disk {disk / MIB:.1f} MiB, {files} files")
    _, (memory, disk, files), (last_memory, last_disk, last_files) = peaks
    assert last_memory <= memory + 4 * MIB
    assert last_disk <= disk * 1.15
    assert last_files <= files + 4
