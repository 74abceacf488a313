"""A turn: one message and all that it tells other actors, applied whole or not at all.

1. `decide` gives effects and a reply, and changes nothing.
2. The effects are carried out in order. A change is applied at once, so the next message sees it,
   and the old state is noted in the journal, with the change itself if it is an event.
3. If anything raises, the old states are put back, newest first. States are immutable, so that is
   a complete undo, and the same notes undo a whole commit that fails.
4. The reply waits in the journal until everything applied before it is durable. That to a
   kind's `own_query` waits only if its own actor has changes that are not.

Turns never wait and never overlap, so each sees a state that some sequence of whole turns made.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.journal import Journal, storage_fault
from tocsin.actors.runtime.kind import (
    SHARDS,
    AfterCommit,
    Change,
    Kind,
    Overwrite,
    Tell,
    Wake,
    apply,
)
from tocsin.actors.runtime.stash import Home, Stash

log = logging.getLogger(__name__)


class Turns:
    def __init__(self, shards: Sequence[Home], stash: Stash, wake: Callable[[], None]) -> None:
        self.journal = Journal(self.restore, wake)
        self.actor_restarts = 0
        self._shards, self._stash = shards, stash
        self._actions: list[Callable[[], object]] = []  # of the turn that is being taken

    def take(self, kind: Kind[Any], id: bytes, message: Any, now: int) -> Any:
        """The reply, or the Refusal. An actor that fails starts again from its last good state."""
        journal = self.journal
        commit = journal.next
        undo_length, records_length = len(commit.undo), len(commit.records)
        try:
            reply = self._act(kind, id, message, now)
            # Even a write that changes nothing: a crash may yet bring back the batch that failed.
            if journal.writable_since is None and not isinstance(message, kind.queries):
                raise storage_fault()
        except Refusal as refusal:
            reply = refusal.with_traceback(None)
        except Exception:
            # Neither the id nor the message: a key's id is its secret.
            log.exception("a %s actor failed on %s", kind.name, type(message).__name__)
            self.actor_restarts += 1
            reply = Failed()
        else:
            if self._actions:
                commit.actions += self._actions
                self._actions.clear()
            return reply
        journal.rewind(undo_length, records_length)
        self._actions.clear()
        return reply

    def _act(self, kind: Kind[Any], id: bytes, message: Any, now: int) -> Any:
        table = kind.tables[id[-1] % SHARDS]
        effects, reply = kind.decide(id, table.get(id), message, now)
        for effect in effects:
            if type(effect) is Tell:
                self._act(effect.kind, effect.id, effect.message, now)
            elif type(effect) is Wake:
                self._stash.stirred[effect.topic] = None
            elif type(effect) is AfterCommit:
                self._actions.append(effect.action)
            else:
                commit, old = self.journal.next, table.get(id)
                if effect.is_stored:
                    if self.journal.writable_since is None:
                        raise storage_fault()
                    commit.records.append((id, effect))
                new = apply(kind, table, id, effect)
                commit.undo.append((kind, id, old))
                if kind.has_lookups and effect.moves_lookups:
                    self._follow(kind, id, old, new)
        return reply

    def restore(self, kind: Kind[Any], id: bytes, state: Any) -> None:
        """Put a state in place without a change that leads to it."""
        self.change(kind, id, Overwrite(state))

    def change(self, kind: Kind[Any], id: bytes, change: Change) -> None:
        table = kind.tables[id[-1] % SHARDS]
        self._follow(kind, id, table.get(id), apply(kind, table, id, change))

    def replay(self, kind: Kind[Any], id: bytes, change: Change) -> None:
        """Apply what another member has committed."""
        table = kind.tables[id[-1] % SHARDS]
        if not (kind.has_lookups or kind.has_followers):
            apply(kind, table, id, change)
            return
        old, new = table.get(id), apply(kind, table, id, change)
        self._follow(kind, id, old, new)
        kind.replicated(id, old, new)

    def _follow(self, kind: Kind[Any], id: bytes, old: Any, new: Any) -> None:
        kind.index(id, old, new)
        if kind.has_deadline:
            self.set_timer(kind, id, new)

    def set_timer(self, kind: Kind[Any], id: bytes, state: Any, not_before: int = 0) -> None:
        if state is None:
            self._shards[id[-1] % SHARDS].timers.cancel((kind, id))
        elif (deadline := kind.deadline(state)) is not None:
            timers = self._shards[id[-1] % SHARDS].timers
            timers.set((kind, id), deadline if deadline > not_before else not_before)
