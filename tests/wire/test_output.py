import codecs
import gzip
import tracemalloc
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.wire.output import OutputTail, end_of, for_sending, mask_credentials

TEXT = "pg_dump: ошибка: нет места\n"


def read(body, charset=None, content_encoding="", piece=65_536):
    tail = OutputTail(charset, content_encoding)
    for start in range(0, len(body), piece):
        tail.feed(body[start : start + piece])
    return tail.text()


@pytest.mark.parametrize("piece", [1, 7, 65_536])
@pytest.mark.parametrize(
    ("body", "charset", "content_encoding"),
    [
        (TEXT.encode(), None, ""),
        (TEXT.encode(), "no-such-charset", "gzip"),
        (TEXT.encode("utf-8-sig"), "latin1", ""),
        (TEXT.replace("\n", "\r\n").encode("utf-16"), "utf-8", ""),
        (codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"), None, None),
        (TEXT.encode("utf-16-be"), "UTF-16BE", ""),
        (TEXT.encode("cp1251"), "windows-1251", ""),
        (gzip.compress(TEXT.encode()), None, ""),
        (gzip.compress(TEXT.encode("utf-16")), None, "gzip"),
        (gzip.compress(TEXT[:9].encode()) + gzip.compress(TEXT[9:].encode()), None, "gzip"),
        (zlib.compress(TEXT.encode("koi8-r")), "koi8-r", "deflate"),
    ],
    ids=range(11),
)
def test_every_encoding_gives_the_text(body, charset, content_encoding, piece):
    assert read(body, charset, content_encoding, piece) == TEXT


@pytest.mark.parametrize("pack", [str.encode, lambda it: gzip.compress(it.encode("utf-16"), 1)])
def test_a_long_output_keeps_its_end(pack):
    text = "".join(f"строка {number}\n" for number in range(60_000))
    assert end_of(read(pack(text), piece=4_099)) == end_of(text)


@pytest.mark.parametrize("count", [900, 50_000])
@pytest.mark.parametrize(
    "frame", ["{}% done\r", "\r\x1b[32m{}% done\x1b[0m\x1b[K", "\x1b[2K\x1b[1G{}% done"]
)
@pytest.mark.parametrize("ending", ["", "\r    \r"])
def test_progress_frames_do_not_push_out_the_error_before_them(frame, count, ending):
    frames = "".join(frame.format(number) for number in range(count + 1))
    body = f"\x1b[1;31mERROR\x1b[0m: disk full\r\n{frames}{ending}".encode()
    assert read(body) == f"ERROR: disk full\n{count}% done"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\x1b]0;title\x07\x1b(Ba\x1b[?25l\x1b[38:5:1mb\x1b7", "ab"),
        ("\x1b]8;;http://host/\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("a\x00\x07\x1b\n\tb\r\r\n", "a\n\tb\n"),
        ("\x1b]never ended\nnext", "never ended\nnext"),
        ("x", "x"),
    ],
)
def test_terminal_codes_are_removed(written, shown):
    assert read(written.encode()) == shown


def test_a_command_that_writes_gzip_keeps_its_error_and_its_data_is_not_unpacked():
    text = read(gzip.compress(b"customer " * 99) + b"\ndisk full", content_encoding=None)
    assert text.endswith("disk full") and "customer" not in text


def test_inflating_stops_at_its_limit_and_holds_little():
    bomb = gzip.compress(b"line\n" * 2**18) * 400
    tracemalloc.start()
    try:
        text, (_, peak) = read(bomb), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert text.endswith("over 32 MiB]\n") and peak < 2**21


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from([b"", b"\x1f\x8b\x08", b"\xff\xfe", gzip.compress(b"ok")]),
    st.binary(),
    st.sampled_from([None, "shift_jis", "utf-16", "iso-2022-jp", "iso-2022-kr", "x-user-defined"]),
    st.integers(1, 9),
)
def test_any_bytes_give_some_text(start, rest, charset, piece):
    assert "\x1b" not in end_of(read(start + rest, charset, piece=piece)).decode()


def test_a_cut_leaves_no_half_character():
    assert end_of("\N{BELL}" * 9, 11) == "\N{BELL}".encode() * 2


def test_no_cut_before_the_last_leaves_half_a_secret():
    line = "tocsin_" + "S" * 43 + " "
    for shift in range(0, len(line), 5):
        text = line * 5_000 + "." * shift
        assert "S" not in mask_credentials(read(text.encode()))
        assert "S" not in mask_credentials(for_sending(text).decode())


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("TOKEN={}.", "tocsin_" + "a-_B" * 10 + "abc"),
        ("id_token: {}", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln"),
        ("postgres://{}@db/app", "app:p@ss:w0rd"),
        ("postgres://{}@db/app", "app:with/slash"),
        ("https://{}@host/repo.git", "ghp_abc"),
        ("GET https://host/a?b=1&access_token={}&c=2", "abc%2Fdef"),
        ("jdbc:sqlserver://db;password={};x=1", "hunter2"),
        ("> authorization: bearer {}\n", "opaque"),
        ('{{"Authorization": "Basic {}"}}', "dXNlcjpwdw=="),
        ("sent Bearer {} twice", "sk-live-0123"),
    ],
)
def test_credentials_are_masked(form, secret):
    assert mask_credentials(form.format(secret)) == form.format("<secret>")


def test_what_only_resembles_a_credential_stays():
    text = (
        "Bearer authentication failed for a@b.example at https://host:8080/@scope/pkg?page=2"
        " and http://[::1]:80/@me"
    )
    assert mask_credentials(text) == text
