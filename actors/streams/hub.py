"""Sends the channels' events to the streams that are open.

A commit only notes which channels have news. The hub's task then reads their durable states, and
takes each of their readers as far as its connection allows. So a stream has no queue of its own:
one that is behind is a cursor into its channels' windows. Readers at the same place share the
bytes that they are sent.
"""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Protocol

import trio

from tocsin.actors.notifications.channels import Channels
from tocsin.actors.notifications.names import AnyScope, StoredScope, channel_id
from tocsin.actors.notifications.windows import Attend, OpenWindow
from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.runtime.kind import Addressed, Caller
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.streams.cursor import CHUNK_BYTES, NEW, Cursor, Lost, States, have_windows
from tocsin.wire.streams import KEEP_ALIVE_SECONDS

STALL_SECONDS = 10
_ATTENDANCE_SECONDS = 4
_CHUNKS_PER_ROUND = 16  # for one stream, so that catching up holds no other back
_SENDS_PER_SLICE = 256  # then other tasks run
_MOST_SHARED_CHUNKS = 256

# No blank line follows these: by the standard, one that comes before any id erases the last id.
GREETING = b"retry: 1000\n"
_KEEP_ALIVE = b": keep-alive\n"


def farewell(why: str) -> bytes:
    return b": ended: %b\n" % why.encode()


class Outlet(Protocol):
    """A stream's connection. It tells the hub when it has drained, and when its client has left."""

    def send(self, data: bytes) -> bool:
        """Take all of it. False if it must drain before it is given more."""

    def finish(self, data: bytes) -> None:
        """End in good order, with these last bytes."""

    def close(self) -> None:
        """End at once."""


class Permit(Protocol):
    def check(self) -> None:
        """Raise a Refusal unless the stream may go on."""


class Stream:
    __slots__ = (
        "blocked_at",
        "channels",
        "cursor",
        "hub",
        "last_id",
        "outlet",
        "permit",
        "sent_at",
    )

    def __init__(
        self, hub: "Hub", scopes: Iterable[AnyScope], permit: Permit, last_id: bytes
    ) -> None:
        self.hub, self.permit, self.last_id = hub, permit, last_id
        self.channels = tuple(sorted({channel_id(scope) for scope in scopes}))
        self.cursor: Cursor | None = None
        # In the hub's seconds.
        self.sent_at = hub.seconds
        self.blocked_at: int | None = None

    def start(self, outlet: Outlet) -> None:
        self.outlet = outlet
        self.hub.add(self)

    def drained(self) -> None:
        self.blocked_at = None
        self.hub.look_at(self)

    def stop(self) -> None:
        self.hub.remove(self)


class Hub:
    def __init__(self, runtime: Runtime, channels: Channels) -> None:
        self.streams: set[Stream] = set()
        self.seconds = 0  # counted only while there are streams
        self.resets: Counter[str] = Counter()  # by reason
        self.cut_off = 0
        self._runtime, self._channels = runtime, channels
        self._readers: dict[bytes, set[Stream]] = {}
        self._stirred: set[bytes] = set()
        self._due: set[Stream] = set()  # to be served from all their channels, news or not
        self._shared: dict[bytes, tuple[bytes, Cursor]] = {}  # this round's chunks, by cursor id
        self._bell, self._stream_added = Doorbell(), Doorbell()
        self._closed = self._resting = False
        channels.on_news = self._stir

    def prepare(self, scopes: Sequence[AnyScope], organization: str, caller: Caller) -> None:
        """Open the scopes' windows. If no reply is a Refusal, a Stream on them can start."""
        if self._runtime.may_lose_last_commit:
            raise storage_fault()
        messages: list[Addressed] = [
            (
                self._channels,
                channel_id(scope),
                OpenWindow(StoredScope.of(scope), organization, os.urandom(16)),
            )
            for scope in scopes
        ]
        self._runtime.send_all(messages, caller, sender=organization)

    def add(self, stream: Stream) -> None:
        self.streams.add(stream)
        self._stream_added.ring()
        for id in stream.channels:
            self._readers.setdefault(id, set()).add(stream)
        self.look_at(stream)
        if self._closed or self._resting:
            self._finish(stream, "stopping")

    def remove(self, stream: Stream) -> None:
        if stream in self.streams:
            self.streams.remove(stream)
            self._due.discard(stream)
            for id in stream.channels:
                self._readers[id].remove(stream)
                if not self._readers[id]:
                    del self._readers[id]

    def look_at(self, stream: Stream) -> None:
        self._due.add(stream)
        self._bell.ring()

    def close(self) -> None:
        """End every stream, and any that starts from now on."""
        self._closed = True
        for stream in list(self.streams):
            self._finish(stream, "stopping")

    def _stir(self, channel: bytes) -> None:
        if channel in self._readers:
            self._stirred.add(channel)
            self._bell.ring()

    async def run(self) -> None:
        """In a cluster, once for each term as the leader."""
        self._resting = False
        self._shared.clear()
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._keep_time)
                nursery.start_soon(self._keep_attendance)
                while True:
                    await self._bell.wait()
                    await self._round()
        finally:  # a round may be half done, but every reader can come back with its id
            self._resting = True
            for stream in list(self.streams):
                self._finish(stream, "stopping")

    async def _round(self) -> None:
        stirred, due, self._stirred, self._due = self._stirred, self._due, set(), set()
        ids = stirred.union(*[stream.channels for stream in due])
        try:
            states = await self._runtime.read(lambda: {id: self._channels.get(id) for id in ids})
        except Refusal:
            self._stirred |= stirred
            self._due |= due
            await trio.sleep(0.1)
            self._bell.ring()
            return
        sends = 0
        for stream in due.union(*[self._readers.get(id, ()) for id in stirred]):
            if stream in self.streams:
                sends += self._serve(stream, states, stream in due)
            if sends >= _SENDS_PER_SLICE:
                sends = 0
                await trio.lowlevel.checkpoint()
        self._shared.clear()

    def _serve(self, stream: Stream, states: States, whole: bool) -> int:
        """`whole` if `states` has all its channels. Returns the work done, in small sends."""
        cursor = stream.cursor
        if cursor is None and not whole:  # it began during this round, and is due in the next
            return 0
        if stream.blocked_at is not None:
            if cursor and cursor.is_lost(states):
                self._cut_off(stream)
            return 1
        if not self._may_go_on(stream):
            return 1
        if whole and not have_windows(stream.channels, states):
            self._finish(stream, "try again")
            return 1
        try:
            return self._send_news(stream, cursor or _resumed(stream, states), states)
        except Lost as lost:
            if whole:
                self._reset(stream, states, lost.reason)
            else:
                self.look_at(stream)
            return 1

    def _send_news(self, stream: Stream, cursor: Cursor, states: States) -> int:
        shared = self._shared
        for full_chunks in range(_CHUNKS_PER_ROUND):
            if (found := shared.get(cursor.id)) is None:
                if len(shared) >= _MOST_SHARED_CHUNKS:
                    shared.clear()
                found = shared[cursor.id] = cursor.advance(states)
            chunk, cursor = found
            stream.cursor = cursor
            if not (chunk and self._send(stream, chunk)) or len(chunk) < CHUNK_BYTES:
                return 1 + full_chunks * 32 + len(chunk) // 1024
        self.look_at(stream)
        return _SENDS_PER_SLICE

    def _reset(self, stream: Stream, states: States, reason: str) -> None:
        self.resets[reason] += 1
        stream.cursor = cursor = Cursor.at_end(stream.channels, states)
        self._send(stream, cursor.reset_message(reason))

    def _send(self, stream: Stream, data: bytes) -> bool:
        stream.sent_at = self.seconds
        if stream.outlet.send(data):
            return True
        stream.blocked_at = self.seconds
        return False

    def _may_go_on(self, stream: Stream) -> bool:
        try:
            stream.permit.check()
        except Refusal as refusal:
            self._finish(stream, refusal.code)
            return False
        return True

    def _finish(self, stream: Stream, why: str) -> None:
        self.remove(stream)
        if stream.blocked_at is None:
            stream.outlet.finish(farewell(why))
        else:
            stream.outlet.close()

    def _cut_off(self, stream: Stream) -> None:
        self.cut_off += 1
        self.remove(stream)
        stream.outlet.close()

    async def _keep_time(self) -> None:
        while True:
            while not self.streams:
                await self._stream_added.wait()
            await trio.sleep(1)
            self.seconds = now = self.seconds + 1
            for count, stream in enumerate(list(self.streams), 1):
                if count % _SENDS_PER_SLICE == 0:
                    await trio.lowlevel.checkpoint()
                if stream not in self.streams or not self._may_go_on(stream):
                    continue
                if stream.blocked_at is not None:
                    if now - stream.blocked_at >= STALL_SECONDS:
                        self._cut_off(stream)
                elif now - stream.sent_at >= KEEP_ALIVE_SECONDS:
                    self._send(stream, _KEEP_ALIVE)

    async def _keep_attendance(self) -> None:
        """Keep each channel's record of whether it has readers true, also after a restart."""
        channels = self._channels
        while True:
            await trio.sleep(_ATTENDANCE_SECONDS)
            wrong = channels.attended ^ self._readers.keys()
            with suppress(Refusal):
                await self._runtime.tell_many(
                    [(channels, id, Attend(id in self._readers)) for id in wrong]
                )


def _resumed(stream: Stream, states: States) -> Cursor:
    last_id, stream.last_id = stream.last_id, b""
    if not last_id:
        raise Lost(NEW)
    return Cursor.at_end(stream.channels, states).back_to(last_id, states)
