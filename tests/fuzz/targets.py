"""What must hold for any bytes given to the parsers written here. Each comes with seed inputs."""

import re
import tempfile
import uuid
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, parse_qsl

import h11

from tests.http.front.both_ways import both_ways
from tests.http.front.test_both_ways import PLAIN, UNUSUAL
from tests.http.front.wire import KEY
from tocsin.actors.keys import YEAR_ONE
from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.clock import Clock
from tocsin.http.api.keys.inputs import any_key, beat_query, key_query, unguessable
from tocsin.http.decoding import parameters
from tocsin.http.front.heads import LANE_HEAD_BYTES, PICKED, HeaderLines, fields_matcher
from tocsin.persistence.errors import Damage
from tocsin.persistence.frames import encode_frame, marker_of
from tocsin.persistence.manifest import Manifest, Segment
from tocsin.persistence.reader import read_log

_NAME = "log-0123456789abcdef"
_PAYLOADS = [b"first", b"", bytes(40), b"last"]
_FRAMES = [encode_frame(marker_of(_NAME), n, payload) for n, payload in enumerate(_PAYLOADS)]


def log_reader(data):
    """A segment gives the start of what was written, and stops short only at a torn tail."""
    disk = SimpleNamespace(read=lambda _name: data)
    intact = [number for number, frame in enumerate(_FRAMES) if frame in data]
    for seal in (None, len(_FRAMES)):
        manifest = Manifest((Segment(_NAME, 0, 0),), sealed_before=seal)
        try:
            read = [frame.payload for frame in read_log(disk, manifest)]
        except Damage as damage:
            assert 0 <= damage.offset <= len(data) and data != b"".join(_FRAMES)
        else:
            assert read == _PAYLOADS[: seal or len(read)]
            assert intact == list(range(len(read)))


def key_request(data):
    """A key or a query is refused with a short reason, or means what Python takes it to."""
    key, _, query = data.partition(b"?")
    with suppress(Refusal):
        assert str(uuid.UUID(bytes=any_key(key))).encode() == key
        assert uuid.UUID(bytes=unguessable(any_key(key))).version == 4
    try:
        read, beat = key_query(query), beat_query(query, Clock())
    except Refusal as refusal:
        assert len(refusal.advice.encode()) < 600 and "\n" not in refusal.advice
        return
    assert parameters(query) == parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    given = parse_qs(query.decode("latin-1"), keep_blank_values=True)
    for name in ("expire", "retire"):
        milliseconds = getattr(read.check, name)
        if name in given:
            [text] = given[name]
            assert re.fullmatch(f"0*{milliseconds // 1000}", text)
            assert 0 <= milliseconds < 2**31 * 1000
        else:
            assert milliseconds is None
    assert set(read.statuses) <= {200, 204, 404, 409}
    assert (beat.reset is not None) == ("reset" in given)
    assert beat.reset is None or YEAR_ONE <= beat.reset < 2**63


def header_lines(data):
    """Whatever the lane accepts, Hypercorn's parser reads in the same way. Needs no server."""
    sent = b"POST / HTTP/1.1\r\n" + data + b"\r\n\r\n"
    return max(_read_both_ways(sent, fields_matcher(picked)) for picked in ((), PICKED))


def _read_both_ways(sent, match_fields):
    if head := match_fields(sent, sent.index(b"\n") + 1, LANE_HEAD_BYTES):
        _, declared, close, *_ = head.groups()
        headers, end, closing = HeaderLines(), head.end(), close is not None
        headers.head, headers.groups = sent[:end], head.groups()
        length, parser = int(declared or 0), h11.Connection(h11.SERVER)
        parser.receive_data(sent[:end] + bytes(min(length, 99)))
        theirs = parser.next_event().headers
        joined = {name: b"\n".join(v for n, v in theirs if n == name) for name, _ in theirs}
        assert joined == headers.copy() == {name: headers.get(name) for name in joined}
        assert declared == joined.get(b"content-length")
        assert all((name in headers) == (name in joined) for name in (b"origin", *PICKED))
        while length <= 99 and parser.their_state is h11.SEND_BODY:
            assert parser.next_event() is not h11.NEED_DATA
        if length <= 99:
            assert parser.trailing_data[0] == b""
            assert (parser.their_state is h11.MUST_CLOSE) == closing
    return head is not None


@contextmanager
def express_lane():
    """Both ways in agree. The first byte says where the rest is split."""

    def target(data):
        cut = 1 + 2 * int.from_bytes(data[:1])
        compare([data[1:cut], data[cut:]])

    with tempfile.TemporaryDirectory() as folder, both_ways(Path(folder)) as compare:
        yield target


_QUERIES = [
    "expire=60&retire=0&missing-status=204",
    "reset=2030-01-31T23:59:60.5%2B01:00",
    "reset=-62135596800&Expires=1",
    "reset=now&normal-status=409",
]
# By name: a context that gives the target, and its seeds.
TARGETS = {
    "log": (lambda: nullcontext(log_reader), [b"".join(_FRAMES), b"".join(_FRAMES) + bytes(64)]),
    "key": (lambda: nullcontext(key_request), [f"{KEY}?{each}".encode() for each in _QUERIES]),
    "head": (lambda: nullcontext(header_lines), [each.partition(b"\n")[2][:400] for each in PLAIN]),
    "lane": (express_lane, [b"\xff" + each for each in PLAIN | UNUSUAL if len(each) < 1_000]),
}
