"""The lane's reading of header lines, against that of Hypercorn's parser."""

from itertools import product

import pytest

from tests.fuzz.targets import header_lines
from tocsin.http.front.heads import LANE_HEAD_BYTES, read_fields

LINE = b"POST / HTTP/1.1\r\n"
SOUND = [b"HOST: a", b"Content-Length:\t7 ", b"connection: Close"]
HARMLESS = [b"Origin:", b"origin: \xe9 B\t", b"X-Host: origin: c", b"Hosts: d", b"Expected: e"]
DOUBTFUL = [
    *(b"Content-Length: " + each for each in (b"7x", b"", b"1234567890")),
    *(b"Connection: close, te", b"Transfer-Encoding: chunked", b"EXPECT: 100-continue"),
    *(b" folded", b"Host : a", b"X: \x00", b"X: a\nHost: b", b"X: a\rb"),
]


def read(lines, body=b""):
    return read_fields(LINE + b"\r\n".join([*lines, b"", body]), len(LINE))


def test_it_takes_a_head_with_one_host_and_nothing_doubtful_in_any_order():
    for lines in product(SOUND + HARMLESS + DOUBTFUL, repeat=3):
        for head in ([SOUND[0], *lines], [*lines, SOUND[0]], lines):
            plain = SOUND[0] in head and all(head.count(each) <= 1 for each in SOUND)
            assert bool(read(head)) == (plain and set(head).isdisjoint(DOUBTFUL)), head
            header_lines(b"\r\n".join(head))


def test_a_body_holds_no_headers():
    headers, *_ = read(SOUND, b"\r\nauthorization: Bearer x\r\n\r\n")
    assert headers.get(b"authorization", b"none") == b"none"
    with pytest.raises(KeyError):
        headers[b"authorization"]


def test_a_long_head_is_left_to_hypercorn():
    assert read([*SOUND, b"X: " + b"x" * LANE_HEAD_BYTES]) is None
