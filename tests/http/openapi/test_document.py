"""The document against the route table and against real replies."""

import json
import re

from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from jsonschema import Draft202012Validator

from tests.support.calls import User, body
from tests.support.in_process import running_server
from tocsin.http.api.routes import GROUPS, ROUTES
from tocsin.http.openapi.document import document

DOCUMENT = document(GROUPS)


def validator(name):
    root = {"$ref": f"#/components/schemas/{name}", "components": DOCUMENT["components"]}
    return Draft202012Validator(root)


def test_each_route_has_an_id_of_its_own_a_summary_and_its_paths_parameters():
    assert len({it.description.id for it in ROUTES}) == len(ROUTES)
    assert sum(map(len, DOCUMENT["paths"].values())) == len(ROUTES)
    for it in ROUTES:
        in_path = [each.name for each in it.description.parameters if each.place == "path"]
        assert in_path == re.findall(r"<(\w+)>", it.path), it.path
        assert it.description.summary and "\n" not in it.description.summary, it.path


def test_its_schemas_are_json_schema():
    text, schemas = json.dumps(DOCUMENT), DOCUMENT["components"]["schemas"]
    assert r"\\Z" not in text
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', text)) == set(schemas)
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    assert validator("Epoch").is_valid({"epoch": "0" * 64})
    assert not validator("Epoch").is_valid({"epoch": "0" * 65})


async def test_it_is_right_about_who_may_call(tmp_path):
    async with running_server(tmp_path) as server:
        assert body(await server.http.get("/openapi.json")) == json.loads(json.dumps(DOCUMENT))
        holders = {
            name: server.account(allow=[name])
            for name in ("publish", "subscribe", "inspect", "watch", "metrics")
        }
        for it in ROUTES:
            path, access = re.sub(r"<\w+>", "x", it.path), it.access
            stranger = await server.http.request(it.method, path)
            guarded = access.needs_token or 401 in it.description.replies
            assert (stranger.status_code == 401) == guarded, it.path
            for name, holder in holders.items() if access.needs_token else ():
                headers = {} if access.in_organization else {"X-EventCanon-Organization": None}
                reply = await holder.request(it.method, path, headers=headers)
                allowed = name in access.permissions or not access.permissions
                assert (reply.status_code != 403) == allowed, (it.path, name)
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
