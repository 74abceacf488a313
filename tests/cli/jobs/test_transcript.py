import pytest

from tocsin.cli.jobs.transcript import Transcript


def text_of(*chunks):
    transcript = Transcript()
    for stream, chunk in chunks:
        transcript.add(stream, chunk)
    return transcript.text()


def test_streams_are_merged_by_whole_lines_in_order():
    chunks = [(1, b"one\nthr"), (2, b"two\n"), (1, b"ee\nfour"), (2, b"five")]
    assert text_of(*chunks) == "one\ntwo\nthree\nfour\nfive"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("size", [1, 4_097])
def test_one_stream_may_be_in_utf_16(encoding, size):
    data = f"\ufeff{'.' * 5_000}\r\n磁盘已满 上\r\n".encode(encoding)
    chunks = [(1, data[at : at + size]) for at in range(0, len(data), size)]
    text = text_of((2, "été\n".encode()), *chunks, (2, b"exit\n"))
    assert text == f"été\nexit\n{'.' * 5_000}\n磁盘已满 上\n"


def test_an_error_outlasts_the_other_streams_progress_frames():
    frames = [(1, b"\x1b[32m%d of 20000 %s\x1b[0m\r" % (n, b"#" * 40)) for n in range(20_001)]
    text = text_of((2, b"\x1b[31merror:\x1b[0m no room\n"), *frames)
    assert text == f"error: no room\n20000 of 20000 {'#' * 40}"
