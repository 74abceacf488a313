"""What only a whole process can show."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest

from tests.support.accounts import any_scope, change
from tests.support.processes import Broker, Server, wait_until

SCOPE = any_scope()


@pytest.mark.soak
def test_a_frozen_broker_does_not_hold_up_a_stop(tmp_path):
    with Broker(tmp_path) as broker, Server(tmp_path, "--nats", broker.url) as server:
        account = server.account()
        broker.signal(signal.SIGSTOP)
        with ThreadPoolExecutor() as pool:
            publishing = pool.submit(account.request, "POST", "/v1/events", change(SCOPE))
            sleep(0.5)
            assert server.stop() == 0
            assert publishing.result().status_code == 503
        assert "Traceback" not in server.log()


@pytest.mark.soak
@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
def test_many_outages_lose_nothing_and_leave_nothing_open(tmp_path):
    with Broker(tmp_path) as broker, Server(tmp_path, "--nats", broker.url) as server:
        account, descriptors = server.account(), []
        subscription = account.subscribe(SCOPE)
        for revision in range(30):
            broker.kill()
            wait_until(lambda: server.status("/health/ready") == 503)
            broker.start()
            wait_until(lambda: server.status("/health/ready") == 204)
            account.publish(SCOPE, revision)
            descriptors.append(len(os.listdir(f"/proc/{server.process.pid}/fd")))
        revisions = [int(event["data"]["revision"]) for event in account.take_all(subscription)]
        assert revisions == list(range(30))
        assert descriptors[-1] <= descriptors[0] + 2
        assert "Traceback" not in server.log()


@pytest.mark.soak
def test_a_newcomer_reads_a_long_stream_on_one_connection(tmp_path):
    with Broker(tmp_path) as broker:
        with Server(tmp_path / "a", "--nats", broker.url) as first:
            account = first.account()
            for batch in range(300):
                keys = (f"{batch}-{number}" for number in range(1000))
                events = [{"idempotency_key": key, **change(SCOPE)} for key in keys]
                reply = account.expect(200, "POST", "/v1/batch/events", {"events": events})
        with Server(tmp_path / "b", "--nats", broker.url) as second:
            assert second.account().publish(SCOPE, key="299-999") == reply["results"][-1]["id"]
            assert "WARNING" not in second.log()
