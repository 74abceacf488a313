from hypothesis import given
from hypothesis import strategies as st

from tocsin.persistence.frames import encode_frame, frame_at, intact_frames

MARKER = b"\x01marker\x02"


@given(st.integers(0, 2**64 - 1), st.binary(), st.binary(max_size=40))
def test_a_frame_is_read_back_wherever_it_lies(number, payload, before):
    data = before + encode_frame(MARKER, number, payload)
    frame = frame_at(data, MARKER, len(before))
    assert (frame.number, frame.payload, frame.end) == (number, payload, len(data))


def test_every_flipped_bit_and_every_cut_is_noticed():
    data = encode_frame(MARKER, 7, b"payload")
    for bit in range(len(data) * 8):
        assert frame_at((int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)), MARKER, 0) is None
    assert not any(frame_at(data[:length], MARKER, 0) for length in range(len(data)))


def test_a_frame_of_another_file_inside_a_payload_is_not_taken_for_one():
    torn = encode_frame(MARKER, 1, encode_frame(b"stranger", 2, b"forged") + b"rest")[:-2]
    found = intact_frames(torn + encode_frame(MARKER, 3, b"real"), MARKER)
    assert [frame.payload for frame in found] == [b"real"]
