"""The organization actor: the limits that stand in for the server's, for one tenant."""

import dataclasses

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import TooMany
from tocsin.actors.runtime.kind import NOTHING, Decision, Event, Kind, Value

MOST_ORGANIZATIONS = 100_000  # with limits of their own


class SetLimits(Value, frozen=True):
    """By the names of their fields in `Limits`. Any that is left out is the server's again."""

    by: Author
    limits: dict[str, int]


class Limited(Event, frozen=True, tag="organization.limited"):
    limits: dict[str, int]


class Organizations(Kind[dict[str, int], SetLimits]):
    """The id is the name, in UTF-8. `self.limits.of` gives the limits in force."""

    name = "organization"
    events = (Limited,)
    state_type = dict[str, int]

    def __init__(self, limits: Limits, audit: Audit) -> None:
        super().__init__()
        self.limits = dataclasses.replace(limits, by_organization={})
        self._audit = audit

    def decide(
        self, id: bytes, state: dict[str, int] | None, message: SetLimits, now: int
    ) -> Decision:
        old, new = state or {}, message.limits
        if new == old:
            return NOTHING
        if state is None and self.count() >= MOST_ORGANIZATIONS:
            raise TooMany(
                "organization_limit",
                f"{MOST_ORGANIZATIONS} organizations have limits of their own; remove some",
            )
        detail = ", ".join(
            f"{name} {old.get(name, 'default')} -> {new.get(name, 'default')}"
            for name in sorted(old | new)
            if old.get(name) != new.get(name)
        )
        name = id.decode()
        noted = self._audit.note(message.by, "limits.changed", name, name, detail)
        return (Limited(new), *noted), None

    def evolve(self, state: dict[str, int] | None, change: Limited) -> dict[str, int] | None:
        return change.limits or None

    def index(self, id: bytes, old: dict[str, int] | None, new: dict[str, int] | None) -> None:
        if new is None:
            self.limits.by_organization.pop(id.decode(), None)
        else:
            self.limits.by_organization[id.decode()] = self.limits.overridden(new)
