"""Which status each sort of mistake in a request gets."""

import codecs
import json
from typing import Annotated

import pytest
from msgspec import Meta, defstruct

from tests.support.accounts import any_scope, change
from tests.support.calls import body, refusal
from tocsin.actors.refusals import Refusal
from tocsin.http.decoding import JsonBody
from tocsin.http.replies import STATUS_OF
from tocsin.wire.admin import OrganizationLimits
from tocsin.wire.configuration import Configuration
from tocsin.wire.notifications import AckBatch, EventBatch, Publish, matching
from tocsin.wire.watches import WatchBatch, WatchPatch, WatchRules

SCOPE = any_scope()
GOOD = change(SCOPE)
TEXT = json.dumps(GOOD)


def edited(**fields):
    return json.dumps({**GOOD, **fields})


def in_scope(**fields):
    return edited(scope={**SCOPE, **fields})


MISTAKES = {
    "empty": ("", 400, "JSON"),
    "cut short": (TEXT[:-1], 400, "JSON"),
    "two objects": (TEXT + TEXT, 400, "JSON"),
    "unknown field, then bad syntax": ('{"x": 1, ]', 400, "JSON"),
    "UTF-16": (TEXT.encode("utf-16"), 400, "UTF-8"),
    "Latin-1": (TEXT.replace("acme", "é").encode("latin-1"), 400, "UTF-8"),
    "half a surrogate": (in_scope(owner_organization="\ud83d"), 400, "JSON"),
    "deep": ("[" * 50_000, 400, "JSON"),
    "pattern": (edited(event_type="order paid"), 400, "event_type"),
    "final newline": (edited(revision="1\n"), 400, "revision"),
    "other digits": (edited(revision="\N{ARABIC-INDIC DIGIT SEVEN}"), 400, "revision"),
    "capitals": (in_scope(source="Shop"), 400, "scope.source"),
    "too short": (in_scope(owner_organization=""), 400, "owner_organization"),
    "too long": (in_scope(owner_organization="x" * 201), 400, "owner_organization"),
    "missing": (json.dumps({"scope": SCOPE}), 422, "event_type"),
    "unknown": (in_scope(tenant="x"), 422, "tenant"),
    "long unknown": (edited(**{"x" * 9_000: 1}), 422, "unknown field"),
    "number": (edited(revision=1), 422, "revision"),
    "null": (edited(revision=None), 422, "revision"),
    "array": (f"[{TEXT}]", 422, "array"),
    "repeated": (TEXT[:-1] + ', "revision": "2"}', 422, "'revision' is repeated"),
    "repeated, escaped": (TEXT[:-1] + ', "re\\u0076ision": "2"}', 422, "repeated"),
    "repeated inside": (TEXT.replace('"source"', '"source": "a", "source"'), 422, "'source'"),
}


def refused(type, text):
    with pytest.raises(Refusal) as raised:
        JsonBody(type).parse(text.encode() if isinstance(text, str) else text)
    return STATUS_OF[raised.type], raised.value.advice


@pytest.mark.parametrize(("text", "status", "named"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_in_a_body_is_named_briefly(text, status, named):
    found, advice = refused(Publish, text)
    assert found == status and named in advice and len(advice) < 300


def test_a_repeat_is_found_in_a_batch_too():
    item = edited(idempotency_key="k")
    twice = item[:-1] + ', "idempotency_key": "l"}'
    assert "repeated" in refused(EventBatch, f'{{"events": [{item}, {twice}]}}')[1]
    lists = '"receipts": ["a"], "receipts": ["b", "c"]'
    assert "repeated" in refused(AckBatch, f'{{"epoch": "{"0" * 64}", {lists}}}')[1]


def test_a_pattern_that_has_a_description_is_explained_by_that():
    word = Annotated[str, matching(r"[^\s']+"), Meta(description="one word")]
    body = defstruct("Words", [("words", list[word] | None)])
    assert refused(body, '{"words": ["a b"]}') == (400, "Expected one word - at `$.words[0]`")


@pytest.mark.parametrize("number", ["38.0", "38.000", "3.8e1", "380E-1"])
def test_a_whole_number_may_be_written_with_a_fraction_or_an_exponent(number):
    for type, text in [
        (WatchPatch, '{"tolerate": N, "grace": N, "description": "38.0"}'),
        (WatchBatch, '{"watches": [{"name": "a", "tolerate": N, "initial": {"pings": N}}]}'),
        (OrganizationLimits, '{"max_watches": N, "publish_rate": N}'),
        (Configuration, '{"limits": [{"organization": "a", "max_backlog": N}]}'),
    ]:
        read, clean = (JsonBody(type).parse(text.replace("N", n).encode()) for n in (number, "38"))
        assert repr(read) == repr(clean)


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ('"tolerate": 38.5', 422, "tolerate"),
        ('"tolerate": "38"', 422, "tolerate"),
        ('"tolerate": true', 422, "tolerate"),
        ('"tolerate": 101.0', 400, "<= 100"),
        ('"tolerate": 1e300', 400, "<= 100"),
        ('"tolerate": 3.0, "on_demand": 1.0', 422, "on_demand"),
        ('"tolerate": 3.0, "initial": {"pings": "3"}', 422, "pings"),
        ('"tolerate": 3.0, "tolerate": 4', 422, "repeated"),
        ('"tolerate": 3.0, "grace": 1e999', 422, "out of range"),
        ('"tolerate": 3.0, ', 400, "JSON"),
    ],
)
def test_nothing_else_passes_for_a_whole_number(fields, status, named):
    found, advice = refused(WatchRules, f"{{{fields}}}")
    assert found == status and named in advice


def test_quotes_within_a_value_are_no_repeat():
    name = '"revision": "2"'
    parsed = JsonBody(Publish).parse(in_scope(owner_organization=name).encode())
    assert parsed.scope.owner_organization == name


async def test_a_body_is_json_in_any_spelling_and_64_kib_at_most(acme):
    def send(content, media_type="application/json"):
        headers = {"Content-Type": media_type}
        return acme.request("POST", "/v1/events", key="k", content=content, headers=headers)

    first = body(await send(TEXT), 201)
    assert body(await send(TEXT, "Application/JSON ; charset=UTF-8"), 201) == first
    assert body(await send(codecs.BOM_UTF8 + TEXT.encode()), 201) == first
    assert body(await send(TEXT.ljust(65_536)), 201) == first
    for media_type in [None, "text/plain", "application/jsonl", "application/cloudevents+json"]:
        assert refusal(await send("{", media_type)) == (415, "not_json")
    assert refusal(await send("{")) == (400, "json_invalid")
    assert refusal(await send("{}")) == (422, "field_invalid")
    assert refusal(await send(TEXT.ljust(65_537), "text/plain")) == (413, "body_too_large")


async def test_an_idempotency_key_is_1_to_200_visible_ascii_characters(acme):
    for send in (acme.publish, acme.subscribe):
        body(await send(SCOPE, key="!~" * 100), 201)
        for key in [None, "", "a b", "x" * 201, "é".encode()]:
            reply = await send(SCOPE, headers={"Idempotency-Key": key})
            assert refusal(reply) == (400, "idempotency_key_invalid")


async def test_ids_poll_options_routes_and_methods(acme):
    subscription = await acme.subscription()
    for id in ["x", "esub_" + "1" * 29, subscription["id"] + "%0A", subscription["id"].upper()]:
        assert refusal(await acme.poll({"id": id})) == (400, "id_invalid")
    for query in [
        "wait=61",
        "wait=-1",
        "wait=",
        "wait=0&wait=0",
        "lease=0",
        "lease=3601",
        "max=0",
        "max=1001",
    ]:
        reply = await acme.call("GET", subscription, f"/events?{query}")
        assert refusal(reply) == (400, "parameter_invalid")
    assert await acme.deliveries(subscription, lease=3600, max=1000, other="ignored") == []
    assert refusal(await acme.request("GET", "/v1/nothing")) == (404, "no_such_route")
    wrong = await acme.request("GET", "/v1/events")
    assert (refusal(wrong), wrong.headers["allow"]) == ((405, "method_not_allowed"), "POST")
