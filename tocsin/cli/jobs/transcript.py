"""The end of what a command wrote to its streams, as one text."""

import codecs

from tocsin.wire.output import OutputTail

# More than an `OutputTail` keeps, so that it is the one to make the cut.
_LONGEST_LINE_BYTES = 64 * 1024
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Transcript:
    """Streams are merged by whole lines, since a secret that is cut in two would not be masked."""

    def __init__(self) -> None:
        self._merged = OutputTail()
        self._unfinished_lines: dict[int, bytes] = {}
        self._begun: set[int] = set()  # streams that began with no byte order mark
        self._in_utf_16: dict[int, OutputTail] = {}  # these cannot be mixed with other bytes

    def add(self, stream: int, chunk: bytes) -> None:
        if stream in self._in_utf_16:
            self._in_utf_16[stream].feed(chunk)
            return
        pending = self._unfinished_lines.pop(stream, b"") + chunk
        if stream not in self._begun and pending.startswith(_UTF_16_MARKS):
            self._in_utf_16[stream] = OutputTail()
            self._in_utf_16[stream].feed(pending)
            return
        if len(pending) > 1:
            self._begun.add(stream)
        end = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
        self._merged.feed(pending[:end])
        self._unfinished_lines[stream] = pending[end:][-_LONGEST_LINE_BYTES:]

    def text(self) -> str:
        self._merged.feed(b"\n".join(filter(None, self._unfinished_lines.values())))
        tails = (self._merged, *self._in_utf_16.values())
        return "".join(tail.text() for tail in tails)
