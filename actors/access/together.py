"""Several messages as one turn, so that all take effect or none; or as a rehearsal, undone."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from tocsin.actors.access.audit import Audit, Note
from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.kind import NOTHING, Addressed, Decision, Kind, Tell
from tocsin.actors.runtime.system import Runtime


class _Together(Kind[None, Callable[[], Decision]]):
    """It has no state. Its message is a function, to be called at that point of the turn."""

    name = "together"

    def decide(self, id: bytes, state: None, message: Callable[[], Decision], now: int) -> Decision:
        return message()


class _Rehearsed(Refusal):
    """Undoes the turn."""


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
    together, id = _Together(), b"together"
    # The turn fills these in as it goes, because one that is undone leaves nothing else.
    reached, notes = "", list[Note]()

    def begin() -> Decision:
        told = []
        for place, addressed in steps:
            told += [Tell(together, id, partial(reach, place)), Tell(*addressed)]
        return [*told, Tell(together, id, partial(end, audit.last_number()))], None

    def reach(place: str) -> Decision:
        nonlocal reached
        reached = place
        return NOTHING

    def end(last_before: int) -> Decision:
        new = takewhile(lambda entry: entry.number > last_before, audit.newest_first())
        notes[:] = [entry.note for entry in new][::-1]
        if rehearse:
            raise _Rehearsed("rehearsed", "nothing was changed")
        return reach("")  # a failed write is no step's fault

    try:
        await runtime.ask(together, id, begin)
    except _Rehearsed:
        pass
    except Refusal as refusal:
        raise placed(refusal, reached) from None
    return notes
