import asyncio
import itertools
import math
import re
import socket
import sys
import threading
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote

import anyio
import pytest

from tests.support.processes import wait_until
from tocsin.client import AsyncClient, Client, WatchRules, new_key

BEAT = "POST .*running="
START = "POST .*reset="


def signals(proxy):
    """What reached the server, with each stretch of beats as one."""
    lines = (
        re.sub(r"/[0-9a-f-]{36}(\?running=\d+)?|.run=[0-9a-f-]{36}", "", each.line)
        for each in proxy.exchanges
        if each.status
    )
    return [line.strip() for line, _ in itertools.groupby(lines)]


def test_a_job_starts_beats_and_finishes(any_client, client, proxy):
    key = new_key()
    with any_client.job(key, every=0.01):
        wait_until(lambda: len(proxy.seen(BEAT)) >= 2)
        assert client.check(key).state == "normal"
    assert signals(proxy) == ["POST ?reset=now", "POST", "DELETE"]
    assert client.check(key).state == "missing"


def test_an_exception_passes_through_and_is_reported_without_keys(any_client, client):
    name = uuid.uuid4().hex
    key, other = (client.set_watch(name + it, WatchRules(every="1d")).key for it in ("", "2"))
    # The other key straddles the start of what is kept.
    end = f"{'.' * 9_930} no row for {key.upper()}"
    error = LookupError(f"{'x' * 30_000}{other}{end}")
    with pytest.raises(LookupError) as caught, any_client.job(key):
        raise error
    assert caught.value is error
    [run] = client.watch_history(name).runs
    mask = re.sub("[^-]", "x", key)
    assert run.exit_code == 1
    assert run.output == f"{mask}{end.replace(key.upper(), mask)}\n"[-10_000:]


@pytest.mark.parametrize("fail", [lambda job: sys.exit(3), lambda job: job.fail(3)])
def test_a_failure_without_output_of_its_own_keeps_what_was_set(client, fail):
    name = uuid.uuid4().hex
    key = client.set_watch(name, WatchRules(every="1d")).key
    with suppress(SystemExit), client.job(key) as job:
        job.set_output("12 rows were refused")
        fail(job)
    [run] = client.watch_history(name).runs
    assert (run.exit_code, run.output) == (3, "12 rows were refused")


@pytest.mark.parametrize(
    ("code", "finish"),
    [
        (0, "DELETE"),
        (None, "DELETE"),
        (3, "DELETE ?exit=3"),
        (-1, "DELETE ?exit=1"),
        (True, "DELETE ?exit=1"),
        ("no disk", "DELETE ?exit=1"),
    ],
)
def test_sys_exit_is_reported_by_its_code(proxied, proxy, code, finish):
    with pytest.raises(SystemExit), proxied.job(new_key()):
        sys.exit(code)
    assert signals(proxy)[-1] == finish


def test_the_finish_waits_for_a_beat_that_is_on_its_way(any_client, client, proxy):
    key = new_key()
    finished = threading.Event()
    proxy.spoil("DELETE", lambda forward: (forward(), finished.set())[0])
    proxy.spoil(BEAT, lambda forward: (finished.wait(0.1), forward())[1])
    with any_client.job(key, every=0.01):
        wait_until(lambda: proxy.seen(BEAT))
    wait_until(lambda: all(each.status for each in proxy.exchanges))
    assert client.check(key).state == "missing"


def test_a_late_start_has_its_original_time_and_comes_before_any_beat(proxied, proxy):
    proxy.lose_request("", times=math.inf)
    before = datetime.now(UTC).replace(microsecond=0)
    with proxied.job(new_key(), every=0.01):
        inside = datetime.now(UTC)
        wait_until(lambda: len(proxy.exchanges) >= 4)
        proxy.heal()
        wait_until(lambda: proxy.seen(BEAT))
    start, *rest = signals(proxy)
    assert before <= datetime.fromisoformat(unquote(start.partition("=")[2])) <= inside
    assert rest == ["POST", "DELETE"]


def test_a_job_that_ends_during_an_outage_still_reports_both_ends(proxied, proxy):
    proxy.lose_request(START, times=2)
    proxy.answer("DELETE", 503)
    with proxied.job(new_key()) as job:
        job.fail(9, "out of tape")
    assert [line.partition("=")[0] for line in signals(proxy)] == ["POST ?reset", "DELETE ?exit"]
    assert proxy.exchanges[-1].body == b"out of tape"


def test_a_job_runs_without_a_server_and_says_so(dead_url, caplog):
    with Client(dead_url, retry_for=0.05) as client, client.job(new_key(), every=0.01):
        threading.Event().wait(0.05)
    assert [message.partition(":")[0] for message in caplog.messages] == [
        "the job goes on, but cannot be reported",
        "the end of the job was not reported",
    ]


def test_a_job_begins_while_its_start_is_unanswered(proxied, proxy, monkeypatch):
    monkeypatch.setattr("tocsin.client.job._WAIT_FOR_START_SECONDS", 0.01)
    _, release = proxy.hold_reply(START)
    with proxied.job(new_key()):
        release.set()
    assert signals(proxy) == ["POST ?reset=now", "DELETE"]


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_cancelled_job_is_a_failure_and_stays_cancelled(proxy, backend):
    async def main():
        async with AsyncClient(proxy.url) as client:
            with anyio.CancelScope() as scope:
                async with client.job(new_key()):
                    scope.cancel()
                    await anyio.sleep_forever()
        return scope.cancelled_caught

    assert anyio.run(main, backend=backend)
    assert signals(proxy) == ["POST ?reset=now", "DELETE ?exit=1"]


def test_asyncios_own_timeout_fails_the_job_too(proxy):
    async def main():
        async with (
            AsyncClient(proxy.url) as client,
            asyncio.timeout(None) as timeout,
            client.job(new_key()),
        ):
            timeout.reschedule(0)
            await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert signals(proxy) == ["POST ?reset=now", "DELETE ?exit=1"]


def test_a_hung_job_is_overdue_though_an_overlapping_one_has_finished(client):
    name = uuid.uuid4().hex
    key = client.set_watch(name, WatchRules(every="1h", retire=0.2)).key
    with client.job(key, every=0.01):
        with client.job(key):
            pass
        wait_until(lambda: client.get_watch(name).state == "overdue")
        assert len(client.get_watch(name).runs) == 1


def test_every_signal_of_a_run_carries_its_own_id(proxied, proxy):
    key, ids = new_key(), []
    for _ in range(2):
        proxy.exchanges.clear()
        proxy.lose_reply("DELETE")
        with proxied.job(key, every=0.01):
            wait_until(lambda: proxy.seen(BEAT))
        [run] = {each.line.partition("run=")[2] for each in proxy.exchanges}
        ids.append(uuid.UUID(run))
    assert ids[0] != ids[1]


def test_a_key_without_a_watch_gets_one_warning(client, proxied, proxy, caplog):
    with client.job(client.set_watch(uuid.uuid4().hex, WatchRules(every="1d")).key):
        pass
    assert caplog.messages == []
    with proxied.job(new_key(), every=0.01):
        wait_until(lambda: proxy.seen(BEAT))
    [warning] = caplog.messages
    assert "no watch" in warning


@pytest.mark.parametrize("status", [413, 403])
def test_a_failure_lands_without_its_output_if_a_proxy_will_not_take_that(proxy, caplog, status):
    def refuse_bodies(forward):
        return (status, {}, b"blocked") if proxy.exchanges[-1].body else forward()

    proxy.spoil("DELETE", refuse_bodies, math.inf)
    with Client(proxy.url, retry_for=0.2) as client, client.job(new_key()) as job:
        job.fail(3, "SELECT * FROM users")
    assert signals(proxy)[-1] == "DELETE ?exit=3"
    assert "without its output" in caplog.text


def test_a_name_lookup_that_hangs_holds_up_neither_end(monkeypatch, caplog):
    released = threading.Event()

    def hang(*arguments):
        released.wait(60)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    monkeypatch.setattr("tocsin.client.job._LAST_ATTEMPT_SECONDS", 0)
    with (
        Client("http://tocsin.invalid", timeout=0.05, retry_for=0) as client,
        client.job(new_key()),
    ):
        pass
    released.set()
    assert ["within 0.05 s" in message for message in caplog.messages] == [True, True]
