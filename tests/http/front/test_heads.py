"""The lane's reading of header lines, against that of Hypercorn's parser."""

from itertools import product

from tests.fuzz.targets import header_lines
from tocsin.http.front.heads import LANE_HEAD_BYTES

SOUND = [b"HOST: a", b"Content-Length:\t7 ", b"connection: Close"]
HARMLESS = [b"Origin:", b"origin: \xe9 B\t", b"X-Host: origin: c", b"Hosts: d", b"Expected: e"]
DOUBTFUL = [
    *(b"Content-Length: " + each for each in (b"7x", b"", b"1234567890")),
    *(b"Connection: close, te", b"Transfer-Encoding: chunked", b"EXPECT: 100-continue"),
    *(b" folded", b"Host : a", b"X: \x00", b"X: a\nHost: b", b"X: a\rb"),
]


def test_it_takes_a_head_with_one_host_and_nothing_doubtful_in_any_order():
    for lines in product(SOUND + HARMLESS + DOUBTFUL, repeat=3):
        for head in ([SOUND[0], *lines], [*lines, SOUND[0]], lines):
            plain = SOUND[0] in head and all(head.count(each) <= 1 for each in SOUND)
            is_taken = header_lines(b"\r\n".join(head))
            assert is_taken == (plain and set(head).isdisjoint(DOUBTFUL)), head


def test_the_headers_of_a_request_with_a_token_are_read_alike_however_they_are_written():
    lines = b"authorization:", b"AUTHORIZATION: \t a  b\t ", b"Content-type:\xe9", b"Idempotency: c"
    for some in product(lines, repeat=2):
        assert header_lines(b"\r\n".join([*some, *SOUND]))


def test_a_body_holds_no_headers():
    assert header_lines(b"\r\n".join([*SOUND, b"", b"", b"Origin: x", b"Host: y"]))


def test_a_long_head_is_left_to_hypercorn():
    assert not header_lines(b"Host: " + b"x" * LANE_HEAD_BYTES)
