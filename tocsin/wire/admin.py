"""The JSON bodies of the admin API."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta

from tocsin.wire.notifications import Body, Resource, Scope, Source, SubscriptionId, Time

PERMISSIONS = ("publish", "subscribe", "inspect", "watch", "metrics", "admin")
GRANTABLE = ("publish", "subscribe")
MOST_PAGE_ITEMS = 1_000

# A header cannot carry control characters, and loses the spaces at its ends.
NAME_FORM = "1 to 200 characters, with no control characters and no space at either end"
_NAME = r"^[^\x00-\x20\x7f]([^\x00-\x1f\x7f]{0,198}[^\x00-\x20\x7f])?\Z"
Name = Annotated[str, Meta(pattern=_NAME, description=NAME_FORM)]

# `access` is implied. The notification API's own spellings are taken too.
Grantable = Literal[
    "access",
    "publish",
    "subscribe",
    "eventcanon.access",
    "eventcanon.publish",
    "eventcanon.subscribe",
]
Permission = Literal[Grantable, "inspect", "eventcanon.inspect", "watch", "metrics", "admin"]
_Sources = Annotated[list[Source], Meta(max_length=100)]
_Limit = Annotated[int, Meta(ge=0, le=2**31 - 1)]
_PositiveLimit = Annotated[int, Meta(ge=1, le=2**31 - 1)]


def in_order(permissions: Iterable[str]) -> tuple[str, ...]:
    """The permissions among these words, each once and by its short name."""
    names = {word.removeprefix("eventcanon.") for word in permissions}
    return tuple(name for name in PERMISSIONS if name in names)


class TokenTerms(Body, frozen=True):
    """With no `sources` it may use any. `expires` is a duration, such as 90d, or a time."""

    subject: Name
    organization: Name
    permissions: Annotated[list[Permission], Meta(min_length=1)]
    sources: _Sources | None = None
    expires: str | float | None = None


class NewToken(Body, frozen=True):
    id: str
    token: str


class Token(Body, frozen=True):
    """`last_used_at` is the start of the hour in which it was last used."""

    id: str
    subject: str
    organization: str
    permissions: tuple[str, ...]
    sources: tuple[str, ...]
    created_at: Time
    expires_at: Time | None
    last_used_at: Time | None


class Tokens(Body, frozen=True):
    tokens: list[Token]


class GrantTerms(Body, frozen=True):
    """Opens one of the owner's sources, or one resource of it, to another organization."""

    owner: Name
    to: Name
    source: Source
    permissions: Annotated[list[Grantable], Meta(min_length=1)]
    resource: Resource | None = None


class Grant(Body, frozen=True):
    id: str
    owner: str
    to: str
    source: str
    resource: str | None
    permissions: tuple[str, ...]


class Grants(Body, frozen=True):
    grants: list[Grant]


class OrganizationLimits(Body, frozen=True, omit_defaults=True):
    """Each is like the option of `tocsin serve` of that name, for one organization."""

    max_watches: _Limit | None = None
    max_output_bytes: _Limit | None = None
    max_subscriptions: _Limit | None = None
    max_backlog: _PositiveLimit | None = None
    max_held_per_org: _PositiveLimit | None = None
    publish_rate: _Limit | None = None


class Usage(Body, frozen=True):
    watches: int
    subscriptions: int
    tokens: int
    targets: int


class Organization(Body, frozen=True):
    """`limits` are its own; `limits_in_force` has the server's where it has none."""

    name: str
    usage: Usage
    limits: OrganizationLimits
    limits_in_force: OrganizationLimits


class Organizations(Body, frozen=True):
    organizations: list[Organization]
    next: str | None


class OwnedSubscription(Body, frozen=True):
    """`backlog` is the number of events that it has yet to acknowledge."""

    id: SubscriptionId
    issuer: str
    subject: str
    organization: str
    scope: Scope
    reset_required: bool
    backlog: int
    last_activity: Time


class OwnedSubscriptions(Body, frozen=True):
    subscriptions: list[OwnedSubscription]
    next: str | None


class Prune(Body, frozen=True):
    """Keys with no beat for `idle`, and whose reset is no older than `newer`. One is needed."""

    idle: str | float | None = None
    newer: str | float | None = None
    dry_run: bool = False


class Pruned(Body, frozen=True):
    dropped: int
    left: int


class Author(Body, frozen=True):
    """`token` is the id of the token that was used, if it is one of this server's."""

    issuer: str
    subject: str
    token: str | None


class Difference(Body, frozen=True):
    action: str
    organization: str
    name: str
    detail: str


class AuditEntry(Difference, frozen=True):
    number: int
    time: Time
    by: Author


class AuditPage(Body, frozen=True):
    entries: list[AuditEntry]
    next: str | None
