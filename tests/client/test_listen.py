import itertools
import json
import math
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property

import anyio
import pytest

from tests.client.fixtures import MAX_BACKLOG
from tests.client.proxy import AS_TOCSIN
from tests.support.accounts import Account
from tests.support.processes import wait_until
from tocsin.client import (
    AsyncClient,
    Client,
    Refused,
    StopListening,
    change,
    resource,
    resource_number,
)

POLL, SUBSCRIBE = "/v1/batch/polls", r"POST /v1/subscriptions\?"


class Recorder:
    """Notes each event as its resource's number, and each reconcile as "rebuild"."""

    def __init__(self):
        self.calls = []

    def on_event(self, event):
        self.calls.append(resource_number(event.data.resource))

    def reconcile(self):
        self.calls.append("rebuild")


class Channel:
    """One scope, and its subscription as the server sees it."""

    def __init__(self, server, client, scope):
        self._server, self._client, self.scope = server, client, scope

    def publish(self, *numbers, revision=1):
        changes = (change(self.scope, "changed", resource("item", n), revision) for n in numbers)
        self._client.publish_many(changes)

    def subscription(self):
        return self._client.subscribe(self.scope, "test")

    @cached_property
    def id(self):
        return self.subscription().id

    def post(self, action):
        """What another replica would do."""
        subscription = self.subscription()
        path = f"/v1/subscriptions/{subscription.id}/{action}"
        account = Account(self._server.http, self._server.token, "default")
        account.expect(200, "POST", path, {"epoch": subscription.epoch})

    def listener(self):
        channels = self._client.inspect().channels
        found = [
            each
            for channel in channels
            if channel.scope == self.scope
            for each in channel.listeners
        ]
        return found[0] if found else None

    def backlog(self):
        listener = self.listener()
        return int(listener.pending) + int(listener.unacknowledged)

    def wait_until_ready(self):
        wait_until(lambda: (listener := self.listener()) and listener.health == "ready")

    def wait_until_settled(self):
        self.wait_until_ready()
        wait_until(lambda: self.backlog() == 0)

    def listen(self, client, recorder=None, **options):
        callbacks = (
            {"on_event": recorder.on_event, "reconcile": recorder.reconcile} if recorder else {}
        )
        client.listen(self.scope, name="test", **{"reconcile": None} | callbacks | options)

    @contextmanager
    def listening(self, client, recorder=None, **options):
        stop = threading.Event()
        with ThreadPoolExecutor() as pool:
            running = pool.submit(self.listen, client, recorder, stop=stop, **options)
            try:
                yield
            finally:
                stop.set()
                running.result(30)


@pytest.fixture
def channel(server, client, scope):
    return Channel(server, client, scope)


@pytest.fixture
def recorder():
    return Recorder()


@pytest.fixture(autouse=True)
def polls_that_never_park(monkeypatch):
    """So that a stop takes no time."""
    monkeypatch.setattr("tocsin.client.listening.listener._STOPPABLE_POLL_WAIT_SECONDS", 0)


def stop(event):
    raise StopListening


def test_it_reconciles_then_handles_and_acknowledges_in_order(any_client, channel, recorder):
    with channel.listening(any_client, recorder):
        channel.wait_until_ready()
        channel.publish(*range(30))
        channel.wait_until_settled()
    assert recorder.calls == ["rebuild", *range(30)]


@pytest.mark.parametrize(("on_start", "calls"), [(True, ["rebuild", 5]), (False, [5])])
def test_a_restarted_program_resumes_its_subscription(client, channel, recorder, on_start, calls):
    channel.post("reconciled")
    before = channel.subscription()
    channel.publish(5)
    with channel.listening(client, recorder, reconcile_on_start=on_start):
        channel.wait_until_settled()
    assert recorder.calls == calls
    assert channel.subscription() == before


def test_an_event_is_acknowledged_only_after_its_handler_returns(client, channel):
    channel.post("reconciled")
    channel.publish(1)
    backlogs = []
    channel.listen(client, on_event=lambda event: stop(backlogs.append(channel.backlog())))
    assert (backlogs, channel.backlog()) == ([1], 0)


def test_a_long_rebuild_outlasts_the_backlog_and_replays_the_newest_of_each(
    any_client, proxy, channel
):
    seen = []

    def rebuild():
        for revision in (1, 3, 2):
            channel.publish(*range(MAX_BACKLOG - 1), revision=revision)
            wait_until(lambda: channel.backlog() == 0)
        seen.append("rebuilt")

    def on_event(event):
        seen.append((event.data.revision, len(proxy.seen(f"{channel.id}/reconciled"))))

    with channel.listening(any_client, on_event=on_event, reconcile=rebuild):
        channel.wait_until_settled()
    assert seen == ["rebuilt", *[("3", 0)] * (MAX_BACKLOG - 1)]
    assert proxy.seen(f"{channel.id}/reset") == []


def test_a_rebuild_holds_a_limited_number_of_changes(client, channel, recorder, monkeypatch):
    monkeypatch.setattr("tocsin.client.listening.drain.MOST_HELD_CHANGES", 3)

    def rebuild():
        channel.publish(*range(10))
        wait_until(lambda: channel.backlog() == 7)

    with channel.listening(client, recorder, reconcile=rebuild, attempts=1):
        channel.wait_until_settled()
    assert recorder.calls == list(range(10))


def test_a_rebuild_that_fails_is_still_owed(client, channel, recorder, caplog):
    def fail():
        channel.publish(1, 2)
        wait_until(lambda: channel.backlog() == 0)
        raise LookupError

    with pytest.raises(LookupError):
        channel.listen(client, recorder, reconcile=fail, attempts=1)
    assert "ended before replaying 2 changes" in caplog.text
    with channel.listening(client, recorder, reconcile_on_start=False):
        channel.wait_until_ready()
    assert recorder.calls == ["rebuild"]


def test_a_rebuild_that_a_replicas_reset_cuts_across_is_done_again(
    proxied, proxy, channel, recorder
):
    def rebuild():
        if not recorder.calls:
            channel.post("reset")
            channel.post("reconciled")
        recorder.reconcile()

    with channel.listening(proxied, recorder, reconcile=rebuild):
        wait_until(
            lambda: [each.status for each in proxy.seen(f"{channel.id}/reconciled")] == [409, 200]
        )
    assert recorder.calls == ["rebuild", "rebuild"]
    assert proxy.seen(f"{channel.id}/reset") == []


def test_an_overflow_is_reset_once_even_if_that_reply_is_lost(
    proxied, proxy, channel, recorder, caplog
):
    channel.post("reconciled")
    channel.publish(*range(MAX_BACKLOG + 1))
    proxy.lose_reply(f"{channel.id}/reset")
    with channel.listening(proxied, recorder, reconcile_on_start=False):
        channel.wait_until_ready()
    assert recorder.calls == ["rebuild"]
    assert [each.status for each in proxy.seen(f"{channel.id}/reset")] == [200, 409]
    assert "events were lost (backlog), so the subscription is being reset" in caplog.text


def test_a_stale_acknowledgement_adopts_the_new_epoch(proxied, proxy, channel, recorder):
    channel.post("reconciled")
    channel.publish(1)
    options = {"on_event": lambda event: channel.post("reset"), "reconcile_on_start": False}
    with channel.listening(proxied, recorder, **options):
        wait_until(lambda: proxy.seen(f"{channel.id}/reconciled"))
    [acking] = [each for each in proxy.seen(POLL) if b"acks" in each.body]
    assert b"stale_epoch" in acking.reply
    assert (recorder.calls, proxy.seen(f"{channel.id}/reset")) == (["rebuild"], [])


def test_a_deleted_subscription_is_made_again(client, channel, recorder):
    with channel.listening(client, recorder):
        channel.wait_until_ready()
        client.unsubscribe(channel.subscription().id)
        channel.wait_until_ready()
        channel.publish(1)
        channel.wait_until_settled()
    assert recorder.calls == ["rebuild", "rebuild", 1]


def test_it_outlasts_refusals_and_lost_replies_without_reconciling(
    proxied, proxy, channel, recorder
):
    proxy.lose_reply(SUBSCRIBE)
    proxy.lose_reply(f"{channel.id}/reconciled")
    proxy.answer(POLL, 429)
    proxy.answer(POLL, 503)
    proxy.lose_reply(POLL)
    with channel.listening(proxied, recorder, lease=1):
        channel.wait_until_ready()
        channel.publish(1, 2)
        channel.wait_until_settled()
    assert recorder.calls in (["rebuild", 1, 2], ["rebuild", 2, 1])


def test_it_can_be_stopped_during_an_outage(proxied, proxy, channel, recorder, caplog):
    proxy.lose_request("", times=math.inf)
    with channel.listening(proxied, recorder):
        wait_until(lambda: len(proxy.exchanges) >= 2)
    assert recorder.calls == []
    assert len(caplog.messages) == 1


def test_a_bad_token_ends_it(server, channel, recorder):
    with Client(server.url, "wrong") as stranger, pytest.raises(Refused) as caught:
        channel.listen(stranger, recorder)
    assert caught.value.status == 401


def test_it_outlasts_whatever_answers_in_the_servers_place(
    proxied, proxy, channel, recorder, no_pauses
):
    for status in (404, 409, 401, 403, 302, 200, 522):
        for pattern in (SUBSCRIBE, POLL):
            proxy.answer(pattern, status, b'{"error": "gateway_says: no"}')
    with channel.listening(proxied, recorder):
        channel.wait_until_ready()
        channel.publish(1, 2)
        channel.wait_until_settled()
    assert recorder.calls == ["rebuild", 1, 2]


EXPIRED = b'{"error": "token_expired: get a new one"}'


def test_it_outlasts_a_token_that_is_renewed_late_and_a_function_that_fails(
    server, proxy, channel, recorder, no_pauses
):
    troubles = []

    def token():
        return troubles.pop()() if troubles else server.token

    def expire(forward):
        troubles.extend([lambda: 1 / 0, lambda: "", lambda: server.token])
        return 401, AS_TOCSIN, EXPIRED

    proxy.spoil(POLL, expire)
    with Client(proxy.url, token) as client, channel.listening(client, recorder):
        channel.wait_until_ready()
        channel.publish(1)
        channel.wait_until_settled()
    assert (recorder.calls, troubles) == (["rebuild", 1], [])


def test_a_fixed_token_that_expires_ends_it(proxied, proxy, channel, recorder):
    proxy.answer(POLL, 401, EXPIRED, AS_TOCSIN)
    with pytest.raises(Refused, match="token_expired"):
        channel.listen(proxied, recorder)


def test_a_token_function_that_has_never_worked_ends_it(server, channel, recorder):
    with Client(server.url, lambda: 1 / 0) as client, pytest.raises(ZeroDivisionError):
        channel.listen(client, recorder)


def test_it_outlasts_a_source_that_is_down_and_skips_nothing(
    any_client, channel, recorder, no_pauses
):
    reads = itertools.count(1)

    def flaky(callback):
        def read_source(*event):
            if next(reads) % 10:
                raise ConnectionError
            callback(*event)

        return read_source

    callbacks = {"on_event": flaky(recorder.on_event), "reconcile": flaky(recorder.reconcile)}
    with channel.listening(any_client, **callbacks):
        channel.wait_until_ready()
        channel.publish(1, 2)
        channel.wait_until_settled()
    assert recorder.calls in (["rebuild", 1, 2], ["rebuild", 2, 1])


def test_a_handler_that_keeps_failing_leaves_its_event_owed(client, channel, monkeypatch):
    channel.post("reconciled")
    channel.publish(1, 2)
    stopping = threading.Event()
    channel.listen(client, on_event=lambda event: stopping.set() or 1 / 0, stop=stopping)
    monkeypatch.setattr("tocsin.client.listening.handlers.PATIENCE_SECONDS", 0.01)
    with pytest.raises(ZeroDivisionError):
        channel.listen(client, on_event=lambda event: 1 / 0)
    assert channel.backlog() == 2


def test_a_poison_event_goes_to_on_error_and_the_rest_go_on(any_client, channel, recorder):
    def on_event(event):
        recorder.on_event(event)
        if recorder.calls[-1] == 1:
            raise Refused(404, "a callback's own 404 is not the subscription's")

    def on_error(event, error):
        recorder.calls.append(error.status)

    channel.post("reconciled")
    channel.publish(0, 1, 2)
    with channel.listening(any_client, on_event=on_event, on_error=on_error, attempts=2):
        channel.wait_until_settled()
    assert recorder.calls == [0, 1, 2, 1, 404]


def test_without_on_error_it_raises_and_only_what_was_handled_is_acknowledged(client, channel):
    channel.post("reconciled")
    channel.publish(3, 2, 1, 0, 4)
    with pytest.raises(ZeroDivisionError):
        channel.listen(
            client, on_event=lambda event: 1 / resource_number(event.data.resource), attempts=1
        )
    assert channel.backlog() == 2


def test_the_blocking_client_refuses_an_async_handler(client, channel):
    async def never_run(event):
        pass

    channel.post("reconciled")
    channel.publish(1)
    with pytest.raises(TypeError, match="use AsyncClient"):
        channel.listen(client, on_event=never_run, on_error=print)
    assert channel.backlog() == 1


def test_events_whose_lease_ran_out_in_hand_are_left_to_come_again(
    proxied, proxy, channel, recorder
):
    def on_event(event):
        recorder.on_event(event)
        if recorder.calls == [0, 1]:
            time.sleep(1.05)

    channel.post("reconciled")
    channel.publish(*range(5))
    with channel.listening(proxied, on_event=on_event, lease=1):
        channel.wait_until_settled()
    assert recorder.calls == [0, 1, 2, 3, 4]
    taken = [
        len(result["deliveries"])
        for each in proxy.seen(POLL)
        for result in json.loads(each.reply)["results"]
    ]
    assert taken == [1, 4, 1, 1, 1]


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@pytest.mark.parametrize("stage", ["on_event", "reconcile"])
def test_cancellation_ends_it_and_leaves_the_work_owed(server, channel, backend, stage):
    async def main():
        async def hang(*event):
            cancel_scope.cancel()
            await anyio.sleep_forever()

        async with AsyncClient(server.url, server.token) as client:
            with anyio.CancelScope() as cancel_scope:
                callbacks = {"on_event": print, "reconcile": None, stage: hang}
                await client.listen(channel.scope, name="test", **callbacks)
        return cancel_scope.cancelled_caught

    channel.subscription()
    channel.publish(1)
    assert anyio.run(main, backend=backend)
    assert channel.backlog() == 1 or channel.listener().health == "reconciling"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("tocsin.client.listening.debt._RENEW_SECONDS", 0.05)
    monkeypatch.setattr("tocsin.client.listening.debt._CHECK_SECONDS", 0.3)


@contextmanager
def rebuilding_replica(client, channel, recorder, then):
    """It has taken event 1 and is stuck in its rebuild, while another is busy with event 0."""
    busy, taken, released = threading.Event(), threading.Event(), threading.Event()

    def stay_busy(event):
        busy.set()
        taken.wait(30)

    def rebuild():
        channel.publish(1)
        wait_until(lambda: channel.backlog() == 1)
        taken.set()
        released.wait(30)
        then()

    with channel.listening(client, recorder, on_event=stay_busy):
        channel.wait_until_ready()
        channel.publish(0)
        assert busy.wait(30)
        with channel.listening(client, recorder, reconcile=rebuild, attempts=1):
            assert taken.wait(30)
            yield released


def test_a_replica_rebuilds_for_one_that_dies_with_changes_in_hand(
    client, channel, recorder, impatient
):
    with (
        pytest.raises(SystemExit),
        rebuilding_replica(client, channel, recorder, then=sys.exit) as released,
    ):
        released.set()
        wait_until(lambda: recorder.calls == ["rebuild", "rebuild"], 10)
    assert recorder.calls == ["rebuild", "rebuild"]


def test_a_replica_that_is_only_slow_is_left_to_finish(
    proxied, proxy, channel, recorder, impatient
):
    def wait_for_checks():
        enough = len(checks()) + 3
        wait_until(lambda: len(checks()) >= enough)

    def checks():
        return proxy.seen(f"GET /v1/subscriptions/(?!{channel.id})")

    with rebuilding_replica(proxied, channel, recorder, then=wait_for_checks) as released:
        released.set()
        wait_until(lambda: 1 in recorder.calls)
    assert recorder.calls == ["rebuild", 1]


def test_a_rebuild_that_ends_does_not_settle_for_one_that_goes_on(
    client, proxied, proxy, channel, recorder, impatient
):
    began, taken = threading.Event(), threading.Event()

    def rebuild_quickly():
        began.set()
        taken.wait(30)
        recorder.reconcile()

    def take_one_and_die():
        channel.publish(1)
        wait_until(lambda: channel.backlog() == 0)
        taken.set()
        channel.wait_until_ready()
        sys.exit()

    proxy.lose_request(POLL, times=math.inf)
    with channel.listening(proxied, recorder, reconcile=rebuild_quickly):
        assert began.wait(30)
        with pytest.raises(SystemExit):
            channel.listen(client, recorder, reconcile=take_one_and_die)
        proxy.heal()
        wait_until(lambda: recorder.calls == ["rebuild", "rebuild"], 10)


def test_a_bad_event_neither_blocks_nor_spins(client, channel, monkeypatch):
    monkeypatch.setattr("tocsin.client.listening.handlers.FIRST_DELAY_SECONDS", 0.05)
    failures, handled = [], []

    def on_event(event):
        if number := resource_number(event.data.resource):
            return handled.append(number)
        failures.append(time.monotonic())
        raise LookupError

    channel.post("reconciled")
    channel.publish(*range(6))
    with channel.listening(client, on_event=on_event):
        wait_until(lambda: len(failures) >= 4 and len(handled) == 5)
    assert failures[3] - failures[2] >= 0.19
    assert (handled, channel.backlog()) == ([1, 2, 3, 4, 5], 1)


def test_nor_does_one_that_came_during_a_rebuild(client, channel, recorder):
    def rebuild():
        channel.publish(1, 2)
        wait_until(lambda: channel.backlog() == 0)

    def on_event(event):
        recorder.on_event(event)
        assert recorder.calls != [1]

    with channel.listening(client, on_event=on_event, reconcile=rebuild):
        channel.wait_until_ready()
    assert recorder.calls == [1, 2, 1]


@pytest.fixture
def channels(server, client):
    scopes = (client.scope("shop", resource("store", uuid.uuid4())) for _ in range(3))
    return [Channel(server, client, scope) for scope in scopes]


@contextmanager
def listening_to_all(client, channels, **options):
    stop, scopes = threading.Event(), [channel.scope for channel in channels]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(client.listen, scopes, name="test", stop=stop, **options)
        try:
            yield
        finally:
            stop.set()
            running.result(30)


def test_several_scopes_take_one_request_a_round(any_client, proxy, channels):
    seen = []

    def on_event(event):
        seen.append(event.subject)
        if len(seen) == 6:
            raise StopListening

    for channel in channels:
        channel.post("reconciled")
        channel.publish(1, 2)
    scopes = [channel.scope for channel in channels]
    any_client.listen(
        scopes, name="test", on_event=on_event, reconcile=None, reconcile_on_start=False, at_once=1
    )
    assert len(set(seen[:3])) == len(set(seen[3:])) == 3
    assert len(proxy.seen(POLL)) == len(proxy.seen("")) - 3 == 6 + 1
    assert [channel.backlog() for channel in channels] == [0, 0, 0]


def test_only_the_scope_in_trouble_is_rebuilt_and_the_others_do_not_overflow(
    client, channels, recorder
):
    reset, deleted, busy = channels
    rebuilt = []

    def rebuild(scope):
        rebuilt.append(scope)
        for _ in range(2 * (len(rebuilt) == 4)):
            busy.publish(*range(MAX_BACKLOG - 1))
            wait_until(lambda: busy.backlog() == 0)

    with listening_to_all(client, channels, on_event=recorder.on_event, reconcile=rebuild):
        busy.wait_until_ready()
        reset.post("reset")
        reset.wait_until_ready()
        client.unsubscribe(deleted.id)
        deleted.wait_until_ready()
    assert rebuilt == [each.scope for each in (*channels, reset, deleted)]
    assert recorder.calls == list(range(MAX_BACKLOG - 1))


def test_a_scope_without_a_grant_stops_no_other(server, client, channel, recorder, caplog):
    closed = Channel(server, client, client.scope("shop", channel.scope.resource, "stranger"))
    with listening_to_all(client, [closed, channel], on_event=recorder.on_event, reconcile=None):
        channel.wait_until_ready()
        channel.publish(1)
        channel.wait_until_settled()
    assert (recorder.calls, caplog.text.count("scope_forbidden")) == ([1], 1)
    with pytest.raises(Refused, match="scope_forbidden"):
        closed.listen(client, recorder)


def test_a_listener_that_is_gone_leaves_nothing_behind(own_server, scope, recorder):
    with Client(own_server.url, own_server.token) as client:
        channel = Channel(own_server, client, scope)
        with channel.listening(client, recorder, ttl=1):
            channel.wait_until_ready()
            assert [each.ttl for each in client.listeners().listeners] == [1, 1]
        wait_until(lambda: client.listeners().total == 0)


@pytest.mark.parametrize("count", [0, 101])
def test_it_takes_from_one_to_a_hundred_scopes(client, count):
    scopes = [client.scope("shop", resource("store", n)) for n in range(count)]
    with pytest.raises(ValueError, match="1 to 100 scopes"):
        client.listen(scopes, name="test", on_event=print, reconcile=None)
