"""The express lane changes no answer, whatever is sent and however it arrives."""

import json
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.http.front.both_ways import (
    EPOCH,
    FRESH,
    RECEIPT,
    SCOPE,
    SUBSCRIPTION,
    TOKEN,
    both_ways,
)
from tests.http.front.wire import BEAT, CHECK, KEY, LIVE, call, request
from tests.support.accounts import change

ACME = SimpleNamespace(token=TOKEN, org="acme")
STRANGER = SimpleNamespace(token="tocsin_unknown", org="acme")
MINE = f"/v1/subscriptions/{SUBSCRIPTION}"
EVENT = {**change(SCOPE), "idempotency_key": f"{FRESH}-batch"}
POLLED = {"id": SUBSCRIPTION, "epoch": EPOCH, "acks": [RECEIPT]}
PUBLISH = call(ACME, "POST", "/v1/events", change(SCOPE), key=FRESH)

# Each with its status when it is sent alone.
PLAIN = {
    BEAT: 200,
    CHECK: 404,
    request("POST", f"/{KEY}?reset=2020-01-01T00:00:00%2B01:00", b"any\r\n\r\nbytes"): 200,
    request("POST", f"/{KEY}", b"x" * 20_000): 200,
    request("POST", f"/{KEY}"): 411,
    request("POST", f"/{KEY.replace('-469f', '-169f')}", b""): 403,
    request("GET", f"/{KEY}?retire=0&missing-status=204"): 204,
    request("GET", f"/{KEY}?expires=1"): 400,
    request("GET", f"/{'z' * 36}"): 400,
    request("DELETE", f"/{KEY}"): 200,
    request("POST", f"/{KEY}", b"", ["Via: 1.1 a", "Via: 1.1 b"]): 200,
    PUBLISH: 201,
    call(ACME, "POST", "/v1/events", change(SCOPE, 2), key=FRESH): 201,
    call(ACME, "POST", "/v1/events", b"{"): 400,
    call(ACME, "POST", "/v1/events", {}): 422,
    call(STRANGER, "POST", "/v1/events", change(SCOPE)): 401,
    call(STRANGER, "POST", "/v1/batch/beats", {"keys": [KEY]}): 401,
    call(ACME, "POST", "/v1/batch/beats", {"keys": [KEY, "no key"]}): 200,
    call(ACME, "POST", "/v1/batch/beats", json.dumps({"keys": [KEY]}).encode().ljust(70_000)): 200,
    call(ACME, "POST", "/v1/batch/events", {"events": [EVENT, EVENT]}): 200,
    call(ACME, "GET", f"{MINE}/events"): 200,
    call(ACME, "GET", f"{MINE}/events?max=0"): 400,
    call(ACME, "GET", f"/v1/subscriptions/esub_{'9' * 30}/events"): 404,
    call(ACME, "POST", f"{MINE}/acks", {"epoch": EPOCH, "receipt": RECEIPT}): 204,
    call(ACME, "POST", f"{MINE}/acks", {"epoch": "0" * 64, "receipt": RECEIPT}): 409,
    call(ACME, "POST", f"{MINE}/acks/batch", {"epoch": EPOCH, "receipts": [RECEIPT, ""]}): 200,
    call(ACME, "POST", f"{MINE}/nacks", {"epoch": EPOCH, "receipt": RECEIPT, "delay": 0}): 200,
    call(ACME, "POST", "/v1/batch/polls?wait=0", {"subscriptions": [POLLED]}): 200,
    call(ACME, "POST", "/v1/batch/polls", {"subscriptions": [POLLED, POLLED]}): 400,
    call(ACME, "POST", "/v1/batch/checks", {"keys": [KEY], "expires": 1}): 422,
}
CHUNKED = json.dumps(change(SCOPE)).encode()
UNUSUAL = {
    call(ACME, "GET", f"{MINE}/events", fields=["X-EventCanon-Organization: acme"]): 400,
    LIVE: 204,
    request("HEAD", f"/{KEY}"): 404,
    request("PUT", f"/{KEY}", b"x"): 405,
    request("POST", f"/{KEY}/", b""): 200,
    request("POST", f"/%30{KEY[1:]}", b""): 200,
    request("POST", f"http://tocsin/{KEY}", b""): 200,
    request("POST", f"/{KEY}", b"x" * 70_000): 200,
    request("POST", f"/{KEY}", b"", [f"Cookie: {'c' * 9_000}"]): 200,
    request("GET", "/no/such/route"): 404,
    BEAT.replace(b"\r\n", b"\n"): 200,
    call(ACME, "GET", MINE): 200,
    call(ACME, "POST", "/v1/events", fields=["Transfer-Encoding: chunked"])
    + b"%x\r\n%b\r\n0\r\n\r\n" % (len(CHUNKED), CHUNKED): 415,
}
FIELDS = [
    *(b"Connection: " + each for each in (b"close", b"Keep-Alive", b"close, TE", b"", b"upgrade")),
    *(b"Content-Length:" + each for each in (b"0", b" 3", b" 00", b" +0", b" 0, 0", b"", b"\t0 ")),
    *(b"Host:" + each for each in (b"", b" a b", b" [", b" \xff", b" a..b", b" a:b", b" [::1]:1")),
    *(b"X-Note:" + each for each in (b"", b" \x00", b" \x7f", b" \x0b", b" \xe9", b" a\rb")),
    b"Content-Type: APPLICATION/JSON ; charset=utf-8",
    b"Idempotency-Key:\t" + FRESH.encode() + b"-padded \t",
    b"X-EventCanon-Organization:  acme ",
    b"authorization: bearer  " + TOKEN.encode(),
    b"Transfer-Encoding: gzip",
    b"Upgrade: websocket",
    b"Proxy-Connection: close",
    b"Range: bytes=0-1",
    b"If-None-Match: *",
    b'Cookie: "=;\\',
    b"X-Note : spaced",
    b" folded",
    b"no colon",
    b": no name",
]


@st.composite
def altered(draw):
    """A request that is wrong, or odd, in one place."""
    data = draw(st.sampled_from([*PLAIN]))
    head, _, body = data.partition(b"\r\n\r\n")
    lines = head.split(b"\r\n")
    match draw(st.sampled_from(["add", "replace", "drop", "version", "bytes"])):
        case "add":
            lines.insert(draw(st.integers(1, len(lines))), draw(st.sampled_from(FIELDS)))
        case "replace":
            line = draw(st.sampled_from(FIELDS))
            name = line.partition(b":")[0].lower()
            lines = [*(each for each in lines if not each.lower().startswith(name + b":")), line]
        case "drop":
            del lines[draw(st.integers(0, len(lines) - 1))]
        case "version":
            lines[0] = lines[0][:-3] + draw(st.sampled_from([b"1.0", b"1.2", b"2.0", b"0.9", b"1"]))
        case "bytes":
            at = draw(st.integers(0, len(head) + 4))
            noise = st.binary(max_size=2) | st.sampled_from([b"\r", b"\n", b" ", b"\t", b"#", b"?"])
            return data[:at] + draw(noise) + data[at + draw(st.integers(0, 2)) :]
    return b"\r\n".join(lines) + b"\r\n\r\n" + body


@st.composite
def in_pieces(draw, requests):
    sent = draw(st.lists(requests, min_size=1, max_size=4))
    data = b"".join(sent)
    cuts = draw(st.sets(st.integers(1, len(data) - 1), max_size=3))
    return [data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])]


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    with both_ways(tmp_path_factory.mktemp("both")) as compare:
        yield compare


def test_the_lane_takes_plain_requests_and_leaves_the_others(compare):
    for data, status in (PLAIN | UNUSUAL).items():
        [reply] = compare([data])
        assert (reply.status, reply.by_lane) == (status, data in PLAIN), data[:200]


def test_the_lane_takes_a_whole_pipeline_around_requests_that_it_leaves(compare):
    pipeline = [each for pair in zip(PLAIN, [*UNUSUAL] * 3, strict=False) for each in pair]
    pipeline = [each for each in pipeline if len(each) < 1_000]  # so that it is read at once
    replies = compare([b"".join(pipeline)])
    assert [reply.by_lane for reply in replies] == [each in PLAIN for each in pipeline]


def test_a_request_may_be_split_at_every_byte(compare):
    data = PUBLISH + BEAT
    replies = compare([data[at : at + 1] for at in range(len(data))])
    assert [reply.status for reply in replies] == [201, 200]


def test_the_lane_waits_for_a_body_that_follows_its_head(compare):
    head = PUBLISH.index(b"\r\n\r\n") + 4
    replies = compare([PUBLISH[:head], PUBLISH[head:-1], PUBLISH[-1:] + BEAT])
    assert [(reply.status, reply.by_lane) for reply in replies] == [(201, True), (200, True)]


ANY_REQUEST = st.sampled_from([*PLAIN]) | st.sampled_from([*UNUSUAL]) | altered()


@settings(max_examples=100)
@given(in_pieces(ANY_REQUEST))
def test_both_ways_give_the_same_answers(compare, pieces):
    compare(pieces)


@pytest.mark.soak
@settings(max_examples=2_000, derandomize=False)
@given(in_pieces(ANY_REQUEST | altered()))
def test_both_ways_give_the_same_answers_at_length(compare, pieces):
    compare(pieces)


def test_an_odd_header_means_the_same_both_ways(compare):
    for line in FIELDS:
        name = line.partition(b":")[0].lower() + b":"
        head, _, body = PUBLISH.partition(b"\r\n\r\n")
        lines = [each for each in head.split(b"\r\n") if not each.lower().startswith(name)]
        compare([b"\r\n".join([*lines, line, b"", body]) + BEAT])
