"""Several messages as one turn, so that all take effect or none; or as a rehearsal, undone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import assert_never, final

from tocsin.actors.access.audit import Audit, Note
from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.kind import NOTHING, Addressed, Decision, Kind, Tell, Value
from tocsin.actors.runtime.system import Runtime


@dataclass
class _Report:
    """Filled in as the turn goes on, because a turn that is undone leaves nothing else."""

    place: str = ""
    notes: list[Note] = field(default_factory=list)


@final
class _Begin(Value, frozen=True):
    steps: Sequence[tuple[str, Addressed]]
    rehearse: bool


@final
class _Reach(Value, frozen=True):
    place: str


@final
class _End(Value, frozen=True):
    after: int  # the number of the last audit entry before this turn
    rehearse: bool


class _Rehearsed(Refusal):
    """Undoes the turn."""


class _Together(Kind[None, _Begin | _Reach | _End]):
    """It has no state, and lives for one turn."""

    name = "together"

    def __init__(self, audit: Audit) -> None:
        super().__init__()
        self.report, self._audit = _Report(), audit

    def decide(self, id: bytes, state: None, message: _Begin | _Reach | _End, now: int) -> Decision:
        match message:
            case _Begin(steps, rehearse):
                told = []
                for place, addressed in steps:
                    told += [Tell(self, id, _Reach(place)), Tell(*addressed)]
                return [*told, Tell(self, id, _End(self._audit.last_number(), rehearse))], None
            case _Reach(place):
                self.report.place = place
                return NOTHING
            case _End(after, rehearse):
                new = takewhile(lambda entry: entry.number > after, self._audit.newest_first())
                self.report = _Report(notes=[entry.note for entry in new][::-1])
                if rehearse:
                    raise _Rehearsed("rehearsed", "nothing was changed")
                return NOTHING
            case _:
                assert_never(message)


def placed(refusal: Refusal, place: str) -> Refusal:
    if not place or isinstance(refusal, Failed):
        return refusal
    return type(refusal)(refusal.code, f"{refusal.advice} - at `{place}`")


async def tell_together(
    runtime: Runtime,
    audit: Audit,
    steps: Sequence[tuple[str, Addressed]],
    *,
    rehearse: bool = False,
) -> list[Note]:
    """What changed, or would, as the audit trail has it. A Refusal names its step's place."""
    together = _Together(audit)
    try:
        await runtime.ask(together, b"together", _Begin(steps, rehearse))
    except _Rehearsed:
        pass
    except Refusal as refusal:
        raise placed(refusal, together.report.place) from None
    return together.report.notes
