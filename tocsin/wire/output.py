"""A job's output, from the bytes that it wrote to the text that is stored and shown.

    tail = OutputTail()             # or OutputTail(charset, content_encoding), for a request
    tail.feed(chunk)                # any number of times; it holds at most 200 KB
    end_of(mask(tail.text()))       # mask before the cut, which could halve a secret

No input makes any of this raise: a failure must be reported whatever its output is.
"""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator

import webencodings

from tocsin.wire.watches import MOST_OUTPUT_BYTES

MOST_INFLATED_BYTES = 32 * 2**20
MASK = "<secret>"

# Well over what is stored, because colour codes and masks take their share of it.
_WINDOW_BYTES = 48 * 1024
_PENDING_BYTES = 128 * 1024
_SEARCHED_BYTES = 1024 * 1024
_LONGEST_WORD_BYTES = 1024
_MOST_REDRAWN_LINES = 2_000
_LONGEST_SECRET = 4_096
_FRAMES_KEPT = 4  # of a redrawn line: the last few, since the very last may be blank
GZIP_MAGIC = b"\x1f\x8b"
_COULD_NOT_INFLATE = b"\n[the rest of the compressed output is damaged, or over 32 MiB]\n"
# Passes UTF-8 through undecoded: most of it will be dropped, and only the end is worth decoding.
_AS_IS = webencodings.Encoding("utf-8", codecs.lookup("latin-1"))

# After a cut, the text may begin with half a character, or with half a secret that no mask would
# know. Both are dropped. A word too long to be a secret stays.
_HALF_WORD = re.compile(rb"\A[\x80-\xbf]*(?:[!-~]{0,%d}+(?![!-~]))?" % _LONGEST_SECRET)
_TO_LINE_START = re.compile(rb"\x1b\[[01]?G")  # what npm and others write in place of \r
_TERMINAL_CODE = re.compile(
    r"""
      \x1b\[ [0-?]*+ [ -/]*+ [@-~]                   # colours and cursor movement
    | \x1b[]PX^_] [^\x07\x1b\n]*+ (?:\x07|\x1b\\)    # titles and links
    | \x1b [ -/]*+ [0-~]                             # character sets and the like
    | [\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff]
    """,
    re.VERBOSE,
)
# The secret is what follows the first group. Each form comes after a word, in lower case, without
# which it cannot match: looking for that first is many times quicker.
_CREDENTIALS = [
    (word, re.compile(form, re.ASCII))
    for word, form in (
        ("tocsin_", r"()tocsin_[\w-]{43}"),
        ("whsec_", r"()whsec_[\w+/]{24,}=*"),
        ("eyj", r"()eyJ(?<![\w-]...)[\w-]++\.[\w-]++\.[\w-]*"),  # a JWT
        ("://", r"(://)(?:[^\s/]+|[^\s/:@\[]*+:(?![0-9]+/)[^\s@]{1,200}+)(?=@)"),  # a URL's login
        (
            "=",
            r"(?i)([?&;](?:[a-z_-]{0,20}(?:token|secret|password|signature|api[_-]?key)"
            r"|key|pass|pwd|sig)=)[^\s&;\"']+",
        ),
        (
            "authorization",
            r"(?i)(authorization[\"']?[ \t]*[:=][ \t]*[\"']?(?:basic|bearer|token) +)[^\s\"']+",
        ),
        # Not the plain word in prose such as "bearer authentication".
        ("bearer", r"([Bb]earer +)(?![a-z]+\b(?![\w.~+/-]\w))[\w.~+/-]{8,}=*"),
    )
]


class OutputTail:
    """Keeps the end of an output that arrives in pieces, without the progress frames."""

    def __init__(self, charset: str | None = None, content_encoding: str | None = None) -> None:
        """A byte order mark outranks `charset`, and an unknown one is taken for UTF-8.

        With a `content_encoding`, even an empty one, gzip is recognised and inflated.
        """
        declared = webencodings.lookup(charset or "") or webencodings.UTF8
        as_is = declared is webencodings.UTF8
        self._decoder = webencodings.IncrementalDecoder(_AS_IS if as_is else declared)
        self._inflater = None if content_encoding is None else _Inflater(content_encoding)
        self._kept, self._is_cut = bytearray(), False
        self._sought: set[str] = set()
        self._found: set[str] = set()
        self._searched_bytes, self._overlap = 0, b""

    def look_for(self, words: Iterable[str]) -> None:
        """Those in the first MiB stay in the text, at its top if the place they had is dropped."""
        self._sought = set(words)

    def feed(self, chunk: bytes) -> None:
        for _ in self.feed_in_steps(chunk):
            pass

    def feed_in_steps(self, chunk: bytes) -> Iterator[None]:
        """Pauses after every 128 KB or so that a compressed chunk inflates to."""
        for piece in self._inflater.inflate(chunk) if self._inflater else (chunk,):
            self._keep(self._to_utf8(piece))
            if len(self._kept) > _PENDING_BYTES:
                self._shrink()
                yield

    def text(self) -> str:
        """What a terminal would show of it, without colours. Call it once, at the end."""
        self._keep(self._to_utf8(self._inflater.held if self._inflater else b"", final=True))
        if self._inflater and self._inflater.gave_up:
            self._kept += _COULD_NOT_INFLATE
        self._shrink()
        kept = _HALF_WORD.sub(b"", self._kept) if self._is_cut else self._kept
        text = _TERMINAL_CODE.sub("", kept.decode(errors="replace"))
        if "\r" in text:
            text = "\n".join(map(_last_frame, text.split("\n")))
        return "\n".join([*sorted(word for word in self._found if word not in text), text])

    def _keep(self, piece: bytes) -> None:
        self._kept += piece
        if self._sought and self._searched_bytes < _SEARCHED_BYTES:
            searched = self._overlap + piece
            self._found |= {word for word in self._sought if word.encode() in searched}
            self._searched_bytes += len(piece)
            self._overlap = searched[-_LONGEST_WORD_BYTES:]

    def _to_utf8(self, piece: bytes, final: bool = False) -> bytes:
        if self._decoder.encoding is _AS_IS:
            return piece
        text = self._decoder.decode(piece, final)
        return text.encode("latin-1" if self._decoder.encoding is _AS_IS else "utf-8", "replace")

    def _shrink(self) -> None:
        kept = bytes(self._kept)
        if b"\x1b" in kept:
            kept = _TO_LINE_START.sub(b"\r", kept)
        if b"\r" in kept and b"\r" in (kept := kept.replace(b"\r\n", b"\n")):
            lines = kept.rsplit(b"\n", _MOST_REDRAWN_LINES)[-_MOST_REDRAWN_LINES:]
            kept = b"\n".join(
                [b"\r".join(line.rsplit(b"\r", _FRAMES_KEPT)[-_FRAMES_KEPT:]) for line in lines]
            )
        self._is_cut |= len(kept) > _WINDOW_BYTES
        self._kept = bytearray(kept[-_WINDOW_BYTES:])


class _Inflater:
    """Inflates what is compressed, up to a limit, and lets anything else through."""

    def __init__(self, content_encoding: str) -> None:
        self.held, self.gave_up = b"", False
        self._compressed = True if content_encoding.strip().lower() == "deflate" else None
        self._zlib = zlib.decompressobj(zlib.MAX_WBITS | 32)
        self._allowance = MOST_INFLATED_BYTES

    def inflate(self, chunk: bytes) -> Iterator[bytes]:
        if self._compressed is None:
            self.held += chunk
            if len(self.held) < len(GZIP_MAGIC):
                return
            chunk, self.held = self.held, b""
            self._compressed = chunk.startswith(GZIP_MAGIC)
        if not self._compressed:
            yield chunk
            return
        while chunk and not self.gave_up:
            if self._zlib.eof:  # as after `gzip -c more >> log.gz`
                self._zlib = zlib.decompressobj(zlib.MAX_WBITS | 32)
                self._allowance -= 4096  # or empty members could go on without end
            try:
                piece = self._zlib.decompress(chunk, _PENDING_BYTES)
            except zlib.error:
                self.gave_up = True
                return
            chunk = self._zlib.unused_data if self._zlib.eof else self._zlib.unconsumed_tail
            self._allowance -= len(piece)
            self.gave_up = self._allowance < 0
            yield piece


def mask_credentials(text: str) -> str:
    """Without Tocsin's tokens, JWTs, Authorization values, and logins and tokens in URLs."""
    lowered = text.lower()
    for word, form in _CREDENTIALS:
        if word in lowered:
            text = form.sub(rf"\1{MASK}", text)
    return text


def one_line(text: str) -> str:
    """Without colour codes and control characters, and with single spaces between its words."""
    return " ".join(_TERMINAL_CODE.sub("", " ".join(text.split())).split())


def end_of(text: str, most_bytes: int = MOST_OUTPUT_BYTES) -> bytes:
    """The end of the text in UTF-8, from the start of a character."""
    return text.encode(errors="replace")[-most_bytes:].decode(errors="ignore").encode()


def for_sending(text: str) -> bytes:
    """What a client sends. The server masks it further, so it must not begin with half a secret."""
    whole = text.encode(errors="replace")
    most = MOST_OUTPUT_BYTES + _LONGEST_SECRET
    return whole if len(whole) <= most else _HALF_WORD.sub(b"", whole[-most:])


def _last_frame(line: str) -> str:
    return next((frame for frame in reversed(line.split("\r")) if frame.strip()), "")
