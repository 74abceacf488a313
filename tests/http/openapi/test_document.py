"""The document against the route table and against real replies."""

import json
import re
from collections import Counter

from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from jsonschema import Draft202012Validator

from tests.support.calls import User, body
from tests.support.in_process import running_server
from tocsin.http.api.routes import ROUTES
from tocsin.http.openapi.document import GROUPS, document
from tocsin.http.replies import as_text

OPERATIONS = [operation for _, group in GROUPS.values() for operation in group]


def validator(name):
    root = {"$ref": f"#/components/schemas/{name}", "components": document()["components"]}
    return Draft202012Validator(root)


def test_it_has_each_route_once_with_its_form_of_errors():
    served = [(f"{route.method} {route.path}", route.explain is as_text) for route in ROUTES]
    assert Counter((it.route, it.refuses_in_text) for it in OPERATIONS) == Counter(served)
    assert len({it.id for it in OPERATIONS}) == len(OPERATIONS)
    for it in OPERATIONS:
        in_path = [each.name for each in it.parameters if each.place == "path"]
        assert in_path == re.findall(r"<(\w+)>", it.route), it.id


def test_its_schemas_are_json_schema():
    text, schemas = json.dumps(document()), document()["components"]["schemas"]
    assert r"\\Z" not in text
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', text)) == set(schemas)
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    assert validator("Epoch").is_valid({"epoch": "0" * 64})
    assert not validator("Epoch").is_valid({"epoch": "0" * 65})


async def test_it_is_right_about_who_may_call(tmp_path):
    async with running_server(tmp_path) as server:
        assert body(await server.http.get("/openapi.json")) == json.loads(json.dumps(document()))
        holders = {
            name: server.account(allow=[name])
            for name in ("publish", "subscribe", "inspect", "watch", "metrics")
        }
        for it in OPERATIONS:
            method, path = re.sub(r"<\w+>", "x", it.route).split()
            stranger = await server.http.request(method, path)
            assert (stranger.status_code == 401) == (it.permissions is not None), it.id
            for name, holder in holders.items() if it.permissions is not None else ():
                headers = {} if it.in_organization else {"X-EventCanon-Organization": None}
                reply = await holder.request(method, path, headers=headers)
                allowed = name in it.permissions or not it.permissions
                assert (reply.status_code != 403) == allowed, (it.id, name)
                assert "organization_invalid" not in reply.text


async def test_deliveries_fit_the_schema_and_parse_as_cloudevents(tmp_path):
    async with running_server(tmp_path) as server:
        user = User(server.account(org="Äcme 🚨"))
        watch = body(await user.request("PUT", "/v1/watches/backup", {"expire": 60}), 201)
        published, watched = (
            await user.subscription(events=1),
            await user.subscription(watch["scope"]),
        )
        await server.http.get(f"/ping/{watch['key']}/fail")
        batches = [body(await user.poll(each)) for each in (published, watched)]
        validator("Watch").validate(body(await user.request("GET", "/v1/watches/backup")))
        validator("History").validate(body(await user.request("GET", "/v1/watches/backup/history")))

    for batch, type in zip(batches, ("order.paid", "tocsin.watch.failed"), strict=True):
        validator("Batch").validate(batch)
        [sent] = [delivery["event"] for delivery in batch["deliveries"]]
        event = JSONFormat().read(CloudEvent, json.dumps(sent))
        assert (event.get_id(), event.get_type(), event.get_data()) == (
            sent["id"],
            type,
            sent["data"],
        )
        assert event.get_extension("ownerorg") == "Äcme 🚨"
        assert event.get_time().isoformat(timespec="milliseconds") == sent["time"][:-1] + "+00:00"
