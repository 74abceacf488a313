"""Appends messages to the stream. All the broker's acknowledgements come to one inbox."""

import itertools
from collections.abc import Callable

import trio
from nats.aio.msg import Msg

from tocsin.persistence.jetstream.connection import ANSWER_SECONDS, Connection, read_answer
from tocsin.persistence.jetstream.errors import LinkError, Refused

# Gets the message's sequence, or why it was not stored.
OnStored = Callable[[int | Refused], None]


class Writer:
    def __init__(self, connection: Connection, subject: str) -> None:
        self._connection, self._subject, self._inbox = connection, subject, ""
        self._numbers = itertools.count()
        self._unanswered: dict[str, tuple[float, OnStored]] = {}

    async def open(self) -> None:
        self._inbox = await self._connection.listen(self._on_answer, ".*")

    def send(self, payload: bytes, on_stored: OnStored) -> None:
        reply = f"{self._inbox}.{next(self._numbers)}"
        self._unanswered[reply] = trio.current_time(), on_stored
        self._connection.publish(self._subject, payload, reply)

    async def append(self, payload: bytes) -> int | Refused:
        sender, receiver = trio.open_memory_channel[int | Refused](1)
        self.send(payload, sender.send_nowait)
        return await receiver.receive()

    async def watch(self) -> None:
        """Raise once a message has gone unanswered for too long."""
        while True:
            now = trio.current_time()
            oldest, _ = next(iter(self._unanswered.values()), (now, None))
            if now >= oldest + ANSWER_SECONDS:
                raise LinkError(f"the broker stored nothing for {ANSWER_SECONDS} s")
            await trio.sleep_until(oldest + ANSWER_SECONDS)

    async def _on_answer(self, message: Msg) -> None:
        if not message.data:  # the broker's "no responders"
            self._connection.fail("the stream is gone, or has no leader")
        elif waiting := self._unanswered.pop(message.subject, None):
            try:
                outcome: int | Refused = read_answer(message.data)["seq"]
            except Refused as refusal:
                outcome = refusal
            waiting[1](outcome)
