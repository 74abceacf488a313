"""Keys, publishing and inspection."""

import json
import subprocess
import sys
import uuid
from datetime import UTC, datetime, timedelta
from threading import current_thread

import pytest

from tocsin.client import BatchRefused, Client, Refused, Unreachable, change, new_key, resource

ORDER = resource("order", 1)


def pending(client, scope):
    [channel] = [each for each in client.inspect().channels if each.scope == scope]
    return sum(int(listener.pending) for listener in channel.listeners)


def test_a_key_goes_through_all_four_states(any_client):
    key = uuid.uuid4()
    began = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    assert any_client.check(key).state == "missing"
    any_client.start(key, began)
    any_client.beat(f" {key}\n".upper())
    status = any_client.check(key, expire=600, retire=7_200)
    assert (status.state, status.reset) == ("normal", began)
    assert any_client.check(key, expire=600, retire=3_600).state == "retirable"
    assert any_client.check(key, expire=0, retire=0).state == "expired"
    any_client.finish(key)
    assert any_client.check(key).state == "missing"


def test_a_refusal_is_not_retried_and_says_why(proxied, proxy):
    with pytest.raises(Refused, match="version 4") as caught:
        proxied.beat(uuid.uuid5(uuid.NAMESPACE_DNS, "example.org"))
    assert (caught.value.status, len(proxy.exchanges)) == (403, 1)


def test_many_beats_are_split_into_batches(proxied, proxy):
    keys = [new_key() for _ in range(2_001)]
    proxied.beat_many(keys)
    assert [len(json.loads(each.body)["keys"]) for each in proxy.exchanges] == [1_000, 1_000, 1]
    assert {proxied.check(key).state for key in keys[::500]} == {"normal"}


def test_a_publish_whose_reply_is_lost_makes_one_event(any_client, client, proxy, scope):
    client.subscribe(scope, "counter")
    proxy.lose_reply("POST /v1/events")
    event_id = any_client.publish(scope, "order.paid", ORDER, 1)
    assert [json.loads(each.reply)["id"] for each in proxy.exchanges] == [event_id, event_id]
    assert pending(client, scope) == 1


def test_a_publish_that_gave_up_can_be_settled_with_its_key(server, client, proxy, scope):
    client.subscribe(scope, "counter")
    proxy.lose_reply("POST /v1/events")
    with (
        Client(proxy.url, server.token, retry_for=0) as hasty,
        pytest.raises(Unreachable) as caught,
    ):
        hasty.publish(scope, "order.paid", ORDER, 1)
    client.publish(scope, "order.paid", ORDER, 1, caught.value.idempotency_key)
    assert pending(client, scope) == 1


def test_only_the_items_of_a_batch_that_may_yet_succeed_are_sent_again(proxied, proxy, scope):
    def fail_the_second(forward):
        status, headers, body = forward()
        reply = json.loads(body)
        reply["results"][1] = {"status": 503, "error": "unavailable: retry"}
        return status, headers, json.dumps(reply).encode()

    proxied.subscribe(scope, "counter")
    proxy.spoil("/batch/events", fail_the_second)
    ids = proxied.publish_many(change(scope, "order.paid", ORDER, n) for n in range(3))
    first, second = proxy.seen("/batch/events")
    assert ids == [result["id"] for result in json.loads(first.reply)["results"]]
    assert json.loads(second.body)["events"] == json.loads(first.body)["events"][1:2]
    assert pending(proxied, scope) == 3


def test_a_refused_item_is_raised_with_every_result(client, scope):
    foreign = client.scope("shop", scope.resource, owner="someone else")
    with pytest.raises(BatchRefused, match="1 of 2 items were refused, first item 1") as caught:
        client.publish_many(change(each, "order.paid", ORDER, 1) for each in (scope, foreign))
    assert [result.status for result in caught.value.results] == [201, 403]


def test_large_items_are_split_by_size(client, proxied, proxy):
    foreign = client.scope("shop", ORDER, owner="🔔" * 200)
    with pytest.raises(BatchRefused) as caught:
        proxied.publish_many(change(foreign, "t" * 128, ORDER, 1) for _ in range(1_000))
    assert [result.status for result in caught.value.results] == [403] * 1_000
    assert [each.status for each in proxy.exchanges] == [200, 200]


def test_a_name_is_one_subscription_for_each_scope(client, scope):
    first = client.subscribe(scope, "any text at all 🔔")
    assert client.subscribe(scope, "any text at all 🔔") == first
    assert (
        client.subscribe(client.scope("other", scope.resource), "any text at all 🔔").id != first.id
    )
    client.unsubscribe(first.id)
    client.unsubscribe(first.id)
    assert client.subscribe(scope, "any text at all 🔔").id != first.id


def test_any_number_of_keys_are_checked_a_thousand_to_a_request(any_client, proxy):
    keys = [new_key() for _ in range(1_002)]
    any_client.beat_many(keys[1:])
    found = any_client.check_many(keys, retire=0)
    assert [each.state for each in found.results] == ["missing", *["retirable"] * 1_001]
    assert found.results[-1] == any_client.check(keys[-1], retire=0)
    assert found.listening_since.tzinfo is not None
    assert len(proxy.seen("/v1/batch/checks")) == 2


FORKING = """
import os
from tocsin.client import Client, new_key

client = Client()
client.beat(new_key())
if os.fork():
    os.wait()
client.beat(new_key())
"""


def test_a_forked_process_does_not_share_its_parents_connection(server, proxy):
    connections = []  # the proxy has a thread for each
    proxy.spoil("POST", lambda forward: connections.append(current_thread()) or forward(), times=3)
    subprocess.run([sys.executable, "-c", FORKING], env=server.environment(proxy.url), check=True)
    parents, childs, parents_again = connections
    assert childs is not parents is parents_again
