"""Answers that do not come straight from the pump: to a retry, and to a batch as a whole."""

from typing import Any

from tocsin.actors.notifications.idempotency import IdempotencyKeys
from tocsin.actors.notifications.publications import Publication
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.kind import Caller, Decision, Kind


class Retries(Kind[None, Publication]):
    """Answers a retry from the idempotency records, and never accepts a new event.

    The idempotency actor can't be asked: had it just forgotten the key, it would accept the event
    without the stream, and no other process would get it.
    """

    name = "retry"

    def __init__(self, idempotency: IdempotencyKeys) -> None:
        super().__init__()
        self._idempotency = idempotency

    def decide(self, id: bytes, state: None, message: Publication, now: int) -> Decision:
        return (), self._idempotency.earlier_id(message)


class Gathered:
    """Makes one list of many replies, or one refusal if nothing could be done."""

    def __init__(self, count: int, caller: Caller) -> None:
        self._replies: list[Any] = [None] * count
        self._missing, self._caller = count, caller

    def parts(self) -> "list[Part]":
        return [Part(self, index) for index in range(len(self._replies))]

    def put(self, index: int, reply: Any) -> None:
        replies = self._replies
        replies[index] = reply
        self._missing -= 1
        if not self._missing:
            hopeless = all(isinstance(each, Unavailable) for each in replies)
            self._caller.answer(replies[0] if hopeless else replies)


class Part:
    __slots__ = ("_index", "_whole", "gone")

    def __init__(self, whole: Gathered, index: int) -> None:
        self._whole, self._index, self.gone = whole, index, False

    def answer(self, reply: Any) -> None:
        self._whole.put(self._index, reply)
