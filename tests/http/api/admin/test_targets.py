import time

import pytest
import standardwebhooks
import trio

from tests.support.receivers import HttpReceiver

HOOK = {"organization": "acme", "name": "hook", "url": "http://127.0.0.1:1/hunter2"}


async def test_a_target_is_created_replaced_and_removed_and_no_reply_shows_its_url(admin, caplog):
    caplog.set_level("INFO", "tocsin")
    created = await admin("POST", "/targets", HOOK)
    id, secret = created.json()["id"], created.json()["secret"]
    replies = [
        created,
        await admin("POST", "/targets", HOOK),
        await admin("POST", "/targets", HOOK | {"url": "json://127.0.0.1:1/hunter2"}),
        await admin("PUT", f"/targets/{id}", {"url": "http://127.0.0.1:2/hunter2"}),
        await admin("GET", "/targets"),
        await admin("GET", "/targets?organization=globex"),
        await admin("DELETE", f"/targets/{id}"),
        await admin("DELETE", f"/targets/{id}"),
        await admin("GET", "/audit"),
    ]
    assert [each.status_code for each in replies] == [201, 200, 409, 200, 200, 200, 204, 404, 200]
    _, again, _, replaced, listed, others, _, _, audit = replies
    assert (again.json()["id"], replaced.json()["secret"]) == (id, secret)
    assert [(it["id"], it["kind"]) for it in listed.json()["targets"]] == [(id, "webhook")]
    assert others.json() == {"targets": []}
    for action in ("target.created", "target.changed", "target.deleted"):
        assert audit.text.count(action) == 1
    # pytest also listens to Apprise's logger, which the server keeps out of its log.
    logged = "".join(each.getMessage() for each in caplog.records if each.name != "apprise")
    assert "hunter2" not in logged + "".join(each.text for each in replies)
    assert secret not in caplog.text + listed.text + audit.text


@pytest.mark.parametrize(
    "mistake",
    [
        {"url": "hunter2"},
        {"url": "nosuch://hunter2"},
        {"url": "http://127.0.0.1/hunter2" + "x" * 5_000},
        {"url": "mailto://127.0.0.1?user=me&pass=hunter2&kite"},
        {"name": "http://127.0.0.1/hunter2"},
        {"organization": " acme"},
        {"secret": "hunter2"},
        {"secret": ""},
    ],
)
async def test_a_mistake_is_refused_without_being_quoted(admin, mistake):
    reply = await admin("POST", "/targets", HOOK | mistake)
    assert (reply.status_code, "hunter2" in reply.text) == (400, False)
    assert (await admin("GET", "/targets")).json() == {"targets": []}


async def test_only_an_operator_manages_targets(server):
    headers = {"authorization": f"Bearer {server.account().token}"}
    reply = await server.http.post("/v1/admin/targets", json=HOOK, headers=headers)
    assert reply.status_code == 403


async def test_simultaneous_requests_make_one_target_and_the_limit_holds(admin, monkeypatch):
    monkeypatch.setattr("tocsin.actors.alerts.targets.MOST_TARGETS", 2)
    async with trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(admin, "POST", "/targets", HOOK)
    more = [await admin("POST", "/targets", HOOK | {"name": name}) for name in ("b", "c")]
    assert [each.status_code for each in more] == [201, 429]


async def test_a_test_message_is_signed_by_the_system_clock_and_a_failure_is_named(admin, server):
    with HttpReceiver() as receiver:
        target = (await admin("POST", "/targets", HOOK | {"url": receiver.url})).json()
        path = f"/targets/{target['id']}/test"
        server.lane.api.actors.runtime.clock.wall = lambda: int(time.time() * 1000)
        assert (await admin("POST", path)).json() == {"delivered": True, "error": None}
        [request] = receiver.requests
        standardwebhooks.Webhook(target["secret"]).verify(request.body, request.headers)
        receiver.status = 500
        assert (await admin("POST", path)).json() == {
            "delivered": False,
            "error": "it answered 500",
        }
    assert (await admin("POST", "/targets/0/test")).status_code == 404
