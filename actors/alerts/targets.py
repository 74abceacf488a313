"""The target actor: where an organization's alerts go, and the rules for changing that."""

from collections.abc import Callable
from typing import assert_never, final

import trio
from msgspec.structs import replace

from tocsin import senders
from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.access.revocations import Revocation, Revocations
from tocsin.actors.alerts.deliveries import Close, Deliveries, Open, ServiceChanged
from tocsin.actors.notifications.messages import NewEpoch
from tocsin.actors.notifications.names import random_digits
from tocsin.actors.refusals import Conflict, Invalid, NotFound, TooMany
from tocsin.actors.runtime.kind import (
    Addressed,
    AfterCommit,
    Decision,
    Effect,
    Event,
    Kind,
    Tell,
    Value,
)
from tocsin.senders.notices import WEBHOOK, kind_of
from tocsin.senders.signatures import new_secret, signing_key

MOST_TARGETS = 1_000


class Target(Value, frozen=True):
    id: str  # thirty digits, which are also those of its delivery and its subscription
    organization: str
    name: str
    url: str
    secret: str | None  # signs its webhooks
    created_at: int  # by the system clock

    @property
    def kind(self) -> str:
        return kind_of(self.url)

    def __repr__(self) -> str:
        """For logs, and so without the URL."""
        return f"alert target {self.name!r} of {self.organization!r}"


@final
class Put(Value, frozen=True):
    """Made by `put_target`. The reply is whether the target is new, and the target."""

    by: Author | None
    wanted: Target  # a secret of None keeps the present one
    replacing: bool
    start: NewEpoch | None  # None if the target existed when this was sent
    spare_secret: str


@final
class Remove(Value, frozen=True):
    by: Author | None


class Saved(Event, frozen=True, tag="target.saved"):
    target: Target


class Removed(Event, frozen=True, tag="target.removed"):
    pass


class Targets(Kind[Target, Put | Remove]):
    """The id is the target's."""

    name = "target"
    events = (Saved, Removed)
    state_type = Target

    def __init__(
        self,
        deliveries: Deliveries,
        audit: Audit,
        revocations: Revocations,
        wall: Callable[[], int],
    ) -> None:
        super().__init__()
        self.on_commit: Callable[[], None] = lambda: None
        self._deliveries, self._audit, self._wall = deliveries, audit, wall
        self._revocations = revocations
        self._by_name: dict[tuple[str, str], Target] = {}

    def all(self) -> list[Target]:
        return [self._by_name[each] for each in sorted(self._by_name)]

    def named(self, organization: str, name: str) -> Target | None:
        return self._by_name.get((organization, name))

    def existing(self, id: bytes) -> Target:
        if (target := self.get(id)) is None:
            raise NotFound("target_not_found", "there is no such target; list them")
        return target

    def decide(self, id: bytes, state: Target | None, message: Put | Remove, now: int) -> Decision:
        match message:
            case Put(start=NewEpoch() as start) if state is None:
                return self._create(id, message, start)
            case Put():
                return self._change(id, self.existing(id), message)
            case Remove(by):
                target = self.existing(id)
                closing = Tell(self._deliveries, id, Close())
                revoking = Tell(self._revocations, id, Revocation(target.id, self._wall()))
                return [Removed(), closing, revoking, *self._noted(by, "deleted", target)], None
            case _:
                assert_never(message)

    def _create(self, id: bytes, put: Put, start: NewEpoch) -> Decision:
        wanted = put.wanted
        if self.named(wanted.organization, wanted.name):
            raise _name_taken(wanted)
        if self.count() >= MOST_TARGETS:
            raise TooMany("target_limit", f"the limit is {MOST_TARGETS:,} targets; remove some")
        target = replace(wanted, secret=_secret_of(put, None), created_at=self._wall())
        opening = Tell(self._deliveries, id, Open(target.organization, target.name, start))
        return [Saved(target), opening, *self._noted(put.by, "created", target)], (True, target)

    def _change(self, id: bytes, old: Target, put: Put) -> Decision:
        """The id stays, and with it the alerts that wait for the target."""
        if old.url != put.wanted.url and not put.replacing:
            raise _name_taken(old)
        target = replace(old, url=put.wanted.url, secret=_secret_of(put, old.secret))
        if target == old:
            return (), (False, old)
        effects = [Saved(target), *self._noted(put.by, "changed", target)]
        if target.kind != old.kind:
            effects.append(Tell(self._deliveries, id, ServiceChanged()))
        return effects, (False, target)

    def _noted(self, by: Author | None, verb: str, target: Target) -> list[Effect]:
        note = self._audit.note(by, f"target.{verb}", target.organization, target.name, target.kind)
        return [*note, AfterCommit(self.on_commit)]

    def evolve(self, state: Target | None, change: Saved | Removed) -> Target | None:
        return change.target if isinstance(change, Saved) else None

    def index(self, id: bytes, old: Target | None, new: Target | None) -> None:
        if old is not None and self.named(old.organization, old.name) == old:
            del self._by_name[old.organization, old.name]
        if new is not None:
            self._by_name[new.organization, new.name] = new


async def put_target(
    targets: Targets,
    organization: str,
    name: str,
    url: str,
    by: Author | None,
    *,
    secret: str | None = None,
    replace: bool = True,
) -> Addressed:
    """The message that creates a target or changes it. No refusal quotes the URL or the secret."""
    url, secret = url.strip(), secret and secret.strip()
    if "://" in name:
        raise Invalid("name_invalid", "the name is a URL, and tenants would see it")
    try:
        await trio.to_thread.run_sync(senders.check_url, url)  # may have to load Apprise
    except ValueError as error:
        raise Invalid("url_invalid", str(error)) from None
    if secret is not None:
        if kind_of(url) != WEBHOOK:
            raise Invalid("secret_invalid", "a secret is only for http(s) URLs")
        try:
            signing_key(secret)
        except ValueError as error:
            raise Invalid("secret_invalid", str(error)) from None
    old = targets.named(organization, name)
    wanted = Target(old.id if old else random_digits().decode(), organization, name, url, secret, 0)
    start = None if old else NewEpoch.random()
    return targets, wanted.id.encode(), Put(by, wanted, replace, start, new_secret())


def _secret_of(put: Put, present: str | None) -> str | None:
    signed = put.wanted.kind == WEBHOOK
    return (put.wanted.secret or present or put.spare_secret) if signed else None


def _name_taken(target: Target) -> Conflict:
    return Conflict(
        "target_exists",
        f"{target.organization!r} has a target {target.name!r}; to change it, use --replace",
    )
