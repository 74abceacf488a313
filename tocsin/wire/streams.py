"""The JSON of tickets and streams."""

from typing import Annotated

from msgspec import Meta, Struct

from tocsin.wire.notifications import Body, Scope
from tocsin.wire.watches import Duration

MOST_SCOPES = 100
KEEP_ALIVE_SECONDS = 15
EVENT_STREAM = "text/event-stream"


class TicketRequest(Body, frozen=True):
    scopes: Annotated[list[Scope], Meta(min_length=1, max_length=MOST_SCOPES)]
    expires: Duration = "5m"


class Ticket(Body, frozen=True):
    ticket: str


class Reset(Struct, frozen=True):
    """Events may have been missed: read the source now."""

    reason: str
