"""The target actor: where an organization's alerts go, and the rules for changing that."""

import time
from collections.abc import Callable, Mapping
from typing import assert_never, final

import trio
from msgspec.structs import replace

from tocsin import senders
from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.access.revocations import Revocation, Revocations
from tocsin.actors.alerts.deliveries import Close, Deliveries, Open, Reported, ServiceChanged
from tocsin.actors.alerts.reports import WEEKLY, next_report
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
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import Watch
from tocsin.senders.notices import ALERTMANAGER, WEBHOOK, kind_of
from tocsin.senders.paging import pages
from tocsin.senders.signatures import new_secret, signing_key
from tocsin.wire.alerts import TargetUrl

MOST_TARGETS = 1_000


class Target(Value, frozen=True):
    id: str  # thirty digits, which are also those of its delivery and its subscription
    organization: str
    name: str
    url: str
    secret: str | None  # signs its webhooks
    created_at: int  # by the system clock
    tags: tuple[str, ...] = ()
    report: str | None = None  # its schedule

    @property
    def kind(self) -> str:
        return kind_of(self.url)

    def __repr__(self) -> str:
        """For logs, and so without the URL."""
        return f"alert target {self.name!r} of {self.organization!r}"


class Routing(Value, frozen=True):
    """Which of an organization's targets each watch uses."""

    tags: Mapping[str, tuple[str, ...]]  # each target's, by its name

    def routes(self, rules: Rules, target: str) -> bool:
        """A watch that names only targets that don't exist is like one that leaves `alerts` out."""
        names = rules.alerts
        if names is not None and not (names and self.tags.keys().isdisjoint(names)):
            return target in names
        wanted = self.tags.get(target)
        return not wanted or any(tag in wanted for tag in rules.tags)

    def unknown_names(self, rules: Rules) -> tuple[str, ...]:
        return tuple(name for name in rules.alerts or () if name not in self.tags)


NO_TARGETS = Routing({})


@final
class Put(Value, frozen=True):
    """Made by `put_target`. The reply is whether the target is new, and the target."""

    by: Author | None
    wanted: Target  # a secret of None keeps the present one
    replacing: bool
    start: NewEpoch | None  # None if the target existed when this was sent
    spare_secret: str
    keeping: tuple[str, ...] = ()  # the fields that the request left out, which stay as they are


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
        self._by_name: dict[str, dict[str, Target]] = {}  # in each organization
        self.routings: dict[str, Routing] = {}

    def all(self) -> list[Target]:
        return [each for organization in sorted(self._by_name) for each in self.of(organization)]

    def of(self, organization: str) -> list[Target]:
        return [target for _, target in sorted(self._by_name.get(organization, {}).items())]

    def named(self, organization: str, name: str) -> Target | None:
        return self._by_name.get(organization, {}).get(name)

    def told_of(self, watch: Watch) -> list[Target]:
        routing = self.routings.get(watch.organization, NO_TARGETS)
        names = (name for name in routing.tags if routing.routes(watch.rules, name))
        return [self._by_name[watch.organization][name] for name in names]

    def existing(self, id: bytes) -> Target:
        if (target := self.get(id)) is None:
            raise NotFound("target_not_found", "there is no such target; list them")
        return target

    def decide(self, id: bytes, state: Target | None, message: Put | Remove, now: int) -> Decision:
        match message:
            case Put(start=NewEpoch() as start) if state is None:
                return self._create(id, message, start)
            case Put():
                return self._change(id, self.existing(id), message, now)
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
        target = _checked(replace(wanted, secret=_secret_of(put, None), created_at=self._wall()))
        opening = Tell(self._deliveries, id, Open(target.organization, target.name, start))
        return [Saved(target), opening, *self._noted(put.by, "created", target)], (True, target)

    def _change(self, id: bytes, old: Target, put: Put, now: int) -> Decision:
        """The id stays, and with it the alerts that wait for the target."""
        if old.url != put.wanted.url and not put.replacing:
            raise _name_taken(old)
        kept = {field: getattr(old, field) for field in ("created_at", *put.keeping)}
        target = _checked(replace(put.wanted, secret=_secret_of(put, old.secret), **kept))
        if target == old:
            return (), (False, old)
        effects = [Saved(target), *self._noted(put.by, "changed", target)]
        if target.kind != old.kind:
            effects.append(Tell(self._deliveries, id, ServiceChanged()))
        if target.report != old.report:
            effects.append(Tell(self._deliveries, id, Reported(now)))
        return effects, (False, target)

    def _noted(self, by: Author | None, verb: str, target: Target) -> list[Effect]:
        detail = target.kind + (f"; tags {' '.join(target.tags)}" if target.tags else "")
        detail += f"; report at {target.report}" if target.report else ""
        note = self._audit.note(by, f"target.{verb}", target.organization, target.name, detail)
        return [*note, AfterCommit(self.on_commit)]

    def evolve(self, state: Target | None, change: Saved | Removed) -> Target | None:
        return change.target if isinstance(change, Saved) else None

    def index(self, id: bytes, old: Target | None, new: Target | None) -> None:
        if (either := new or old) is None:
            return
        organization = either.organization
        named = self._by_name.setdefault(organization, {})
        if old is not None and named.get(old.name) == old:
            del named[old.name]
        if new is not None:
            named[new.name] = new
        self.routings[organization] = Routing({name: named[name].tags for name in sorted(named)})
        if not named:
            del self._by_name[organization], self.routings[organization]


async def put_target(
    targets: Targets,
    organization: str,
    name: str,
    to: TargetUrl,
    by: Author | None,
    *,
    replace: bool = True,
) -> Addressed:
    """The message that creates a target or changes it. No refusal quotes the URL or the secret."""
    url, secret = to.url.strip(), to.secret and to.secret.strip()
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
    id, tags = old.id if old else random_digits().decode(), tuple(sorted({*(to.tags or ())}))
    wanted = Target(id, organization, name, url, secret, 0, tags, _schedule_of(to.report))
    keeping = tuple(field for field in ("tags", "report") if getattr(to, field) is None)
    start = None if old else NewEpoch.random()
    return targets, id.encode(), Put(by, wanted, replace, start, new_secret(), keeping)


def _schedule_of(report: bool | str | None) -> str | None:
    if not isinstance(report, str):
        return WEEKLY if report else None
    try:
        next_report(report, int(time.time() * 1000))
    except ValueError as error:
        raise Invalid("report_invalid", str(error)) from None
    return " ".join(report.split())


def _checked(target: Target) -> Target:
    if target.report and (pages(target.url) or target.kind in ALERTMANAGER):
        raise Invalid("report_invalid", "a report would page somebody; send it to another target")
    return target


def _secret_of(put: Put, present: str | None) -> str | None:
    signed = put.wanted.kind == WEBHOOK
    return (put.wanted.secret or present or put.spare_secret) if signed else None


def _name_taken(target: Target) -> Conflict:
    return Conflict(
        "target_exists",
        f"{target.organization!r} has a target {target.name!r}; to change it, use --replace",
    )
