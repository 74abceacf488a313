"""The ticket actor: leave to stream some scopes, in a token's name. Only its hash is stored."""

import secrets
from collections import Counter
from typing import assert_never, final

from tocsin.actors.limits import Limits
from tocsin.actors.notifications.names import Owner, StoredScope
from tocsin.actors.refusals import TooMany
from tocsin.actors.runtime.clock import MINUTE, Clock
from tocsin.actors.runtime.kind import NOTHING, Decision, Event, Kind, Tick

_SCOPES_PER_TICKET = 10  # on average, at an organization's limit of tickets
_KEPT_AFTER_EXPIRY = MINUTE  # so that its holder is told why it has stopped working


def new_ticket() -> str:
    """As long as a token, so that whatever masks those in logs and output masks it too."""
    return f"tocsin_ticket_{secrets.token_urlsafe(27)}"


@final
class Ticket(Event, frozen=True, tag="ticket.issued"):
    """The message, the event and the state."""

    owner: Owner
    credential: bytes  # by which the gate finds the token again
    scopes: tuple[StoredScope, ...]
    expires_at: int  # by the system clock, as a token's


class Expired(Event, frozen=True, tag="ticket.expired"):
    pass


class Tickets(Kind[Ticket, Ticket | Tick]):
    """The id is the ticket's hash."""

    name = "ticket"
    events = (Ticket, Expired)
    state_type = Ticket

    def __init__(self, limits: Limits, clock: Clock) -> None:
        super().__init__()
        self._limits, self._clock = limits, clock
        # Both are by organization.
        self._tickets: Counter[str] = Counter()
        self._scopes: Counter[str] = Counter()

    def decide(self, id: bytes, state: Ticket | None, message: Ticket | Tick, now: int) -> Decision:
        match message:
            case Ticket():
                self._check_room(message.owner.organization, len(message.scopes))
                return (message,), None
            case Tick():
                return ((Expired(),), None) if state else NOTHING
            case _:
                assert_never(message)

    def _check_room(self, organization: str, scopes: int) -> None:
        most = self._limits.of(organization).max_subscriptions
        most_scopes = most * _SCOPES_PER_TICKET
        if self._tickets[organization] >= most or self._scopes[organization] + scopes > most_scopes:
            raise TooMany(
                "ticket_limit",
                f"the organization may have {most} tickets, with {most_scopes} scopes in all;"
                " let them expire sooner",
            )

    def evolve(self, state: Ticket | None, change: Ticket | Expired) -> Ticket | None:
        return change if isinstance(change, Ticket) else None

    def deadline(self, state: Ticket) -> int:
        return self._clock.from_wall(state.expires_at) + _KEPT_AFTER_EXPIRY

    def index(self, id: bytes, old: Ticket | None, new: Ticket | None) -> None:
        for ticket, sign in (old, -1), (new, +1):
            if ticket is not None:
                organization = ticket.owner.organization
                self._tickets[organization] += sign
                self._scopes[organization] += sign * len(ticket.scopes)
                if not self._tickets[organization]:
                    del self._tickets[organization], self._scopes[organization]
