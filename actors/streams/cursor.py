"""A reader's place in its channels, and the Server-Sent Events that take it further.

A message's id holds a position for each channel, sealed with the secrets of their windows. So it
is worth nothing on other scopes, or once any of those windows has been closed or interrupted.
"""

import binascii
import heapq
import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2s
from operator import attrgetter

import msgspec

from tocsin.actors.notifications.channel_state import Channel, Window
from tocsin.actors.runtime.kind import Value

NEW, OTHER_SCOPES, UNKNOWN_ID = "new", "other scopes", "unknown id"
CHUNK_BYTES = 32 * 1024  # a chunk ends with the message that takes it past this

# An id's bytes: a mark of the channels, a mark of the key, the seal, and then the positions.
# The marks serve only to say why an id is no good.
_MARK, _SEAL = 3, 12
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[int]).decode

States = Mapping[bytes, Channel | None]


class Lost(Exception):
    """The reader has missed events that cannot be sent."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Cursor(Value, frozen=True):
    channels: Sequence[bytes]
    secrets: Sequence[bytes]
    key: bytes
    marks: bytes
    positions: Sequence[int]
    id: bytes  # equal for equal cursors

    @staticmethod
    def at_end(channels: Sequence[bytes], states: States) -> "Cursor":
        """A cursor after the newest event of each channel. All must have a window."""
        secrets = [window.secret for window in _windows(channels, states)]
        key = blake2s(b"".join(secrets)).digest()
        marks = blake2s(b"".join(channels)).digest()[:_MARK] + blake2s(key).digest()[:_MARK]
        ends = [state.queue.end for id in channels if (state := states[id])]
        return Cursor(channels, secrets, key, marks, (), b"")._at(ends)

    def back_to(self, id: bytes, states: States) -> "Cursor":
        """From the end, to where the message with this id left its reader. May raise Lost."""
        try:
            raw = urlsafe_b64decode(id + b"==")
            earlier = self._at(_decode(raw[2 * _MARK + _SEAL :]))
        except (binascii.Error, msgspec.DecodeError, OverflowError):
            raise Lost(UNKNOWN_ID) from None
        if raw[:_MARK] != self.marks[:_MARK]:
            raise Lost(OTHER_SCOPES)
        if not raw.startswith(self.marks):
            raise Lost(_newest_cause(self.channels, states))
        if not hmac.compare_digest(earlier.id, id):
            raise Lost(UNKNOWN_ID)
        return earlier

    def reset_message(self, reason: str) -> bytes:
        """The `reset` event. It needs data, or an EventSource would drop it."""
        return b'event: reset\nid: %b\ndata: {"reason":"%b"}\n\n' % (self.id, reason.encode())

    def advance(self, states: States) -> tuple[bytes, "Cursor"]:
        """The next chunk, maybe empty, from the channels in `states`; and the place after it."""
        news = self._news(states)
        if not news:
            return b"", self
        positions, messages, size = list(self.positions), [], 0
        for _, index, event in news[0] if len(news) == 1 else heapq.merge(*news):
            positions[index] += 1
            cursor = self._at(positions)
            messages.append(b"id: %b\ndata: %b\n\n" % (cursor.id, event))
            if (size := size + len(messages[-1])) >= CHUNK_BYTES:
                break
        return b"".join(messages), cursor

    def is_lost(self, states: States) -> bool:
        try:
            self._news(states)
        except Lost:
            return True
        return False

    def _news(self, states: States) -> list[Iterator[tuple[int, int, bytes]]]:
        news = []
        for index, id in enumerate(self.channels):
            if id not in states:
                continue
            state, position = states[id], self.positions[index]
            if state is None or (window := state.window) is None:
                raise Lost(UNKNOWN_ID)
            if window.secret != self.secrets[index]:
                raise Lost(window.begun_by)
            if position < window.first:
                raise Lost(window.moved_by)
            if position > state.queue.end:  # the data was rolled back, and nobody said so
                raise Lost("restored")
            if position < state.queue.end:
                news.append(_events(state, position, index))
        return news

    def _at(self, positions: Sequence[int]) -> "Cursor":
        packed = _encode(positions)
        seal = blake2s(packed, key=self.key, digest_size=_SEAL).digest()
        id = urlsafe_b64encode(self.marks + seal + packed).rstrip(b"=")
        return Cursor(self.channels, self.secrets, self.key, self.marks, positions, id)


def _events(state: Channel, position: int, index: int) -> Iterator[tuple[int, int, bytes]]:
    queue = state.queue
    for offset in range(position - queue.base, queue.end - queue.base):
        at, event = queue.items[offset]
        yield at, index, event


def _windows(channels: Sequence[bytes], states: States) -> list[Window]:
    return [state.window for id in channels if (state := states[id]) and state.window]


def have_windows(channels: Sequence[bytes], states: States) -> bool:
    return len(_windows(channels, states)) == len(channels)


def _newest_cause(channels: Sequence[bytes], states: States) -> str:
    return max(_windows(channels, states), key=attrgetter("since")).begun_by
