"""What an open stream may read, and until when."""

import math
from collections.abc import Sequence

from tocsin.actors.access.tokens import hash_token
from tocsin.actors.notifications.names import AnyScope
from tocsin.actors.refusals import Unauthenticated
from tocsin.actors.streams.tickets import Tickets
from tocsin.http.access.gate import Gate, Member


class Permit:
    """It is checked before each send. To be quick, it reads the grants only after a removal."""

    __slots__ = ("_expires_at", "_grants_removed", "member", "scopes")

    def __init__(
        self, member: Member, scopes: Sequence[AnyScope], expires_at: float = math.inf
    ) -> None:
        """Raises a Refusal unless the member may read them now."""
        self.member, self.scopes, self._expires_at = member, scopes, expires_at
        self._grants_removed = -1
        self.check()

    @staticmethod
    def of_ticket(gate: Gate, tickets: Tickets, text: str) -> "Permit":
        """The permit that a ticket stands for.

        This needs no `runtime.read`: a ticket is handed out once durable, and never changes.
        """
        ticket = tickets.get(hash_token(text.encode()))
        if ticket is None:
            raise Unauthenticated("ticket_invalid", "the ticket is unknown or over; get a new one")
        member = gate.admit_again(ticket.owner, ticket.credential, "subscribe")
        return Permit(member, ticket.scopes, ticket.expires_at)

    def check(self) -> None:
        member = self.member
        gate = member.gate
        if gate.clock.wall() >= self._expires_at:
            raise Unauthenticated("ticket_expired", "the ticket has expired; get a new one")
        member.principal.check_valid(gate.clock)
        if self._grants_removed != gate.grants_removed:
            for scope in self.scopes:
                member.check_scope(scope, "subscribe")
            self._grants_removed = gate.grants_removed
