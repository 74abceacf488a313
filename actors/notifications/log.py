"""The event log: what puts published events in order before the idempotency actors take them in."""

from collections.abc import Sequence
from typing import Protocol

from tocsin.actors.notifications.idempotency import IdempotencyKeys
from tocsin.actors.notifications.publications import Publication
from tocsin.actors.runtime.batch_queue import Slices
from tocsin.actors.runtime.kind import Addressed, Caller
from tocsin.actors.runtime.system import Runtime


class EventLog(Protocol):
    """While it cannot be reached, a log also sets `Subscriptions.outage`."""

    def publish(self, publication: Publication, caller: Caller) -> None:
        """Answer with the idempotency actor's reply, once that is on this process's disk."""

    def publish_all(self, publications: Slices, caller: Caller, sender: str) -> None:
        """The same for several, in order, with one list of replies."""

    async def catch_up(self) -> None:
        """Take in every event whose publish has been answered anywhere, or raise Unavailable."""


class EmbeddedLog:
    """With one process, the commit log's own order is all the order that is needed."""

    def __init__(self, runtime: Runtime, idempotency: IdempotencyKeys) -> None:
        self._runtime, self._idempotency = runtime, idempotency

    def publish(self, publication: Publication, caller: Caller) -> None:
        self._runtime.send(self._idempotency, publication.organization, publication, caller)

    def publish_all(self, publications: Slices, caller: Caller, sender: str) -> None:
        self._runtime.send_slices(publications.then(self._addressed), caller, sender)

    def _addressed(self, publications: Sequence[Publication]) -> list[Addressed]:
        return [(self._idempotency, each.organization, each) for each in publications]

    async def catch_up(self) -> None:
        """A publish is answered after it has been taken in, so there is nothing to wait for."""
