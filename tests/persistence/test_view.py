import io
from contextlib import ExitStack

from tocsin.persistence.frames import encode_frame, intact_frames, marker_of
from tocsin.persistence.manifest import Manifest
from tocsin.persistence.view import View

NAME = "log-0123456789abcdef"
FRAMES = [encode_frame(marker_of(NAME), number, b"payload") for number in range(4)]


class BeingWritten(io.BytesIO):
    """Each read passes a frame that is not there yet, and meets the next."""

    def __init__(self):
        blank = bytes(len(FRAMES[0]))
        self._reads = [blank + FRAMES[1] + blank * 2, FRAMES[0] + FRAMES[1] + blank + FRAMES[3]]

    def read(self):
        return self._reads.pop(0)


def test_a_read_that_races_with_the_writer_has_no_hole(tmp_path):
    view = View(tmp_path, Manifest(), ExitStack(), ())
    view.files[NAME], view.live_segment = BeingWritten(), NAME
    assert [frame.number for frame in intact_frames(view.read(NAME), marker_of(NAME))] == [0, 1]
