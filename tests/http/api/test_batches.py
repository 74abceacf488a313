"""The batch routes: each item fares as it would alone."""

import json
import uuid

from tests.support.accounts import any_scope, change
from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import running_server
from tocsin.actors.limits import Limits


def outcomes(reply):
    results = body(reply)["results"]
    return [(each["status"], each.get("error", "").partition(":")[0]) for each in results]


def keyed(key, scope, revision=1):
    return {"idempotency_key": key, **change(scope, revision)}


async def test_beats_need_any_valid_token_and_no_organization(tmp_path):
    first, second = str(uuid.uuid4()), str(uuid.uuid4())
    keys = {"keys": [first.upper(), first, str(uuid.UUID(int=0)), second, first]}
    async with running_server(tmp_path, limits=Limits(max_keys=1)) as server:
        assert refusal(await server.http.post("/v1/batch/beats", json=keys))[0] == 401
        account, bare = server.account(allow=()), {"X-EventCanon-Organization": None}
        assert outcomes(await account.request("POST", "/v1/batch/beats", keys, headers=bare)) == [
            (400, "key_invalid"),
            (200, ""),
            (403, "key_not_random"),
            (503, "key_limit"),
            (200, ""),
        ]
        assert (await server.http.get(f"/{first}")).status_code == 200
        assert (await server.http.get(f"/{second}")).status_code == 404
        none_good = await account.request("POST", "/v1/batch/beats", {"keys": ["x"]})
        assert outcomes(none_good) == [(400, "key_invalid")]


async def test_each_event_has_its_own_result_and_shares_keys_with_the_single_route(acme):
    subscription = await acme.subscription()
    scope = subscription["scope"]
    alone = body(await acme.publish(scope, 0, key="alone"), 201)
    items = [
        (keyed("alone", scope, 0), 201, ""),
        (keyed("a", scope, 1), 201, ""),
        (keyed("a", scope, 1), 201, ""),
        (keyed("a", scope, 7), 409, "idempotency_conflict"),
        (keyed("b", any_scope("other")), 403, "scope_forbidden"),
        (keyed("c", scope, 2**64), 400, "value_invalid"),
        (keyed("d", scope, "one"), 400, "value_invalid"),
        (keyed("e f", scope), 400, "value_invalid"),
        (change(scope), 422, "field_invalid"),
        (None, 422, "field_invalid"),
        (keyed("g", scope, 2), 201, ""),
    ]
    reply = await acme.request("POST", "/v1/batch/events", {"events": [each[0] for each in items]})
    assert outcomes(reply) == [each[1:] for each in items]
    ids = [each["id"] for each in body(reply)["results"] if each["status"] == 201]
    delivered = [each["event"]["id"] for each in await acme.deliveries(subscription)]
    assert delivered == [alone["id"], ids[1], ids[3]] == [ids[0], ids[2], ids[3]]


async def test_a_thousand_events_go_through_in_three_requests(acme, mock_clock):
    subscription = await acme.subscription()
    events = [keyed(str(number), subscription["scope"], number) for number in range(1_000)]
    published = await acme.request("POST", "/v1/batch/events", {"events": events})
    assert outcomes(published) == [(201, "")] * 1_000
    receipts = [each["receipt"] for each in await acme.deliveries(subscription, max=1_000)]
    receipts[3], receipts[500] = "edlv_" + "0" * 30, "x"
    expected = [(204, "")] * 1_000
    expected[3], expected[500] = (404, "receipt_not_found"), (400, "value_invalid")
    assert (
        outcomes(await acme.send_epoch(subscription, "/acks/batch", receipts=receipts)) == expected
    )
    await skip(mock_clock, 30)
    assert await acme.revisions(subscription) == [3, 500]


async def test_a_stale_epoch_refuses_all_the_acknowledgements(acme):
    subscription = await acme.subscription()
    await acme.send_epoch(subscription, "/reset")
    reply = await acme.send_epoch(subscription, "/acks/batch", receipts=["x"])
    assert refusal(reply) == (409, "stale_epoch")


async def test_a_batch_is_1_to_1000_items_in_a_mebibyte(server):
    acme = User(server.account())
    subscription = await acme.subscription()
    acks = f"/v1/subscriptions/{subscription['id']}/acks/batch"
    for path, name, item, more in [
        ("/v1/batch/beats", "keys", str(uuid.uuid4()), {}),
        ("/v1/batch/events", "events", keyed("k", subscription["scope"]), {}),
        (acks, "receipts", "edlv_" + "0" * 30, {"epoch": subscription["epoch"]}),
    ]:
        for items, expected in [
            ([], (400, "value_invalid")),
            ([item] * 1_001, (413, "batch_too_large")),
            (["x" * 2**20], (413, "body_too_large")),
            (item, (422, "field_invalid")),
        ]:
            assert refusal(await acme.request("POST", path, {name: items, **more})) == expected
    assert await acme.deliveries(subscription) == []


async def test_a_malformed_item_fails_alone_in_every_batch(acme):
    subscription = await acme.subscription(events=1)
    [delivery] = await acme.deliveries(subscription)
    event = json.dumps(keyed("a", any_scope()))
    epoch = f'"epoch":"{subscription["epoch"]}",'
    acks = f"/v1/subscriptions/{subscription['id']}/acks/batch"
    watch = '{"name":"job","every":60}'
    batches = [
        ("/v1/batch/beats", '"keys"', f'"{uuid.uuid4()}"', 200, []),
        (acks, f'{epoch}"receipts"', f'"{delivery["receipt"]}"', 204, []),
        ("/v1/batch/events", '"events"', event, 201, [event.replace('"shop"', '"a","source":"b"')]),
        ("/v1/batch/watches", '"watches"', watch, 201, ['{"name":"a","name":"b","every":60}']),
    ]

    def send(path, text):
        return acme.request(
            "POST", path, content=text, headers={"Content-Type": "application/json"}
        )

    for path, field, good, status, more in batches:
        bad = ["null", "1e999", "[]", '{"a":1,"a":2}', *more]
        results = outcomes(await send(path, f"{{{field}:[{','.join([*bad, good])}]}}"))
        assert results == [(422, "field_invalid")] * len(bad) + [(status, "")], path
        # A mistake outside the items is the whole request's.
        for outside in (f"{field}:[null],", '"other":1,'):
            assert refusal(await send(path, f"{{{outside}{field}:[null]}}"))[0] == 422
        assert refusal(await send(path, f"{{{field}:[]}}"))[0] == 400
        assert refusal(await send(path, f"{{{field}:[{'null,' * 1000}{good}]}}"))[0] == 413
