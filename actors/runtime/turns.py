"""A turn: one message and all that it tells other actors, applied whole or not at all."""

import logging
from collections.abc import Sequence
from typing import Any

from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.journal import Journal, storage_fault
from tocsin.actors.runtime.kind import SHARDS, Event, Kind, Tell, Wake
from tocsin.actors.runtime.stash import Home, Stash
from tocsin.persistence.store import Store

log = logging.getLogger(__name__)


class Turns:
    def __init__(self, store: Store, clock: Clock, shards: Sequence[Home]) -> None:
        self.journal = Journal(store, clock, self.restore)
        self.stash = Stash(shards)
        self.paused = False
        self.actor_restarts = 0
        self._shards = shards

    def take(self, kind: Kind[Any], id: bytes, message: Any, now: int) -> Any:
        """The reply, or the Refusal. An actor that fails starts again from its last good state."""
        journal = self.journal
        undo_length, records_length = len(journal.undo), len(journal.records)
        try:
            reply = self._act(kind, id, message, now)
            # Even a write that changes nothing: a crash may yet bring back the batch that failed.
            if journal.writable_since is None and not isinstance(message, kind.queries):
                raise storage_fault()
            return reply
        except Refusal as refusal:
            journal.rewind(undo_length, records_length)
            return refusal.with_traceback(None)
        except Exception:
            # Neither the id nor the message: a key's id is its secret.
            log.exception("a %s actor failed on %s", kind.name, type(message).__name__)
            self.actor_restarts += 1
            journal.rewind(undo_length, records_length)
            return Failed()

    def _act(self, kind: Kind[Any], id: bytes, message: Any, now: int) -> Any:
        table = kind.tables[id[-1] % SHARDS]
        effects, reply = kind.decide(id, table.get(id), message, now)
        for effect in effects:
            if type(effect) is Tell:
                self._act(effect.kind, effect.id, effect.message, now)
            elif type(effect) is Wake:
                self.stash.stirred[effect.topic] = None
            else:
                journal = self.journal
                if isinstance(effect, Event):
                    if journal.writable_since is None:
                        raise storage_fault()
                    journal.records.append((id, effect))
                old = table.get(id)
                new = kind.evolve(old, effect)
                journal.undo.append((kind, id, old))
                if new is None:
                    table.pop(id, None)
                else:
                    table[id] = new
                if kind.has_index:
                    kind.index(id, old, new)
                if kind.has_deadline:
                    self.set_timer(kind, id, new)
        return reply

    def restore(self, kind: Kind[Any], id: bytes, state: Any) -> None:
        """Put a state in place without a change that leads to it."""
        table = kind.tables[id[-1] % SHARDS]
        old = table.get(id)
        if state is None:
            table.pop(id, None)
        else:
            table[id] = state
        kind.index(id, old, state)
        self.set_timer(kind, id, state)

    def set_timer(self, kind: Kind[Any], id: bytes, state: Any, not_before: int = 0) -> None:
        timers = self._shards[id[-1] % SHARDS].timers
        if state is None:
            timers.cancel((kind, id))
        elif (deadline := kind.deadline(state)) is not None:
            timers.set((kind, id), deadline if deadline > not_before else not_before)
