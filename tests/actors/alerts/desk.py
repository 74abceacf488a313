"""Watches and alert targets on a mock clock, with senders that only take notes."""

from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import trio
from msgspec.structs import asdict

from tests.support.in_process import running_actors
from tocsin.actors.access.audit import Author
from tocsin.actors.alerts import handling, silences
from tocsin.actors.alerts.targets import Put as PutTarget
from tocsin.actors.alerts.targets import Remove, Target
from tocsin.actors.keys import Beat, Delete
from tocsin.actors.notifications.messages import NewEpoch
from tocsin.actors.notifications.names import digest, random_digits
from tocsin.actors.watches.state import address
from tocsin.http.api.watches.inputs import patch_message, put_message
from tocsin.senders.notices import NotDelivered
from tocsin.wire.watches import WatchPatch, WatchRules


def target(name, url, org="acme"):
    return Target(f"{int.from_bytes(digest(org, name, size=8)):030}", org, name, url, None, 0)


HOOK = target("hook", "http://127.0.0.1/")
MAIL = target("mail", "mailto://127.0.0.1")
PAGER = target("pager", "pagerduty://key@key")
ALERTMANAGER = target("manager", "alertmanager://127.0.0.1:9")
ADA = Author("tocsin", "ada")


@dataclass
class Receiver:
    """It outlasts restarts."""

    notices: list = field(default_factory=list)
    attempts: list = field(default_factory=list)  # (seconds, notice)
    down: bool = False
    hung: bool = False
    retry_after: int = 0
    forbidden: str | None = None
    wall: int = 0  # at the last attempt
    seconds: float = 0  # that it takes to answer

    async def send(self, notice, wall):
        self.wall = wall()
        self.attempts.append((trio.current_time(), notice))
        await (trio.sleep_forever() if self.hung else trio.sleep(self.seconds))
        if self.down or (self.forbidden and self.forbidden in repr(notice)):
            raise NotDelivered("it answered 503", self.retry_after)
        self.notices.append(notice)
        return [str(len(self.notices))]

    def heard(self):
        """What has come since the last call."""
        notices, self.notices = self.notices, []
        return [(each.occasion, *(f"{a.name} {a.state}" for a in each.alerts)) for each in notices]


class Desk:
    def __init__(self, folder):
        self.folder, self.receivers = folder, defaultdict(Receiver)

    def __getitem__(self, target):
        return self.receivers[target.organization, target.name, target.url]

    @asynccontextmanager
    async def open(self, *targets, **options):
        """Enter it again for a restart."""
        async with running_actors(self.folder, **options) as self.actors:
            self.actors.alerts.sender_for = self.__getitem__
            await self.keep_only(*targets)
            async with self.actors.alerts.running():
                await trio.sleep(0.1)
                yield
                assert not self.actors.runtime.supervisor.restarts
                assert not self.actors.runtime.statistics().actor_restarts

    async def keep_only(self, *targets):
        kind, kept = self.actors.targets, {each.id for each in targets}
        messages = [(each, Remove(None)) for each in kind.all() if each.id not in kept]
        messages += [(each, PutTarget(None, each, True, NewEpoch.random(), "")) for each in targets]
        await self.actors.runtime.tell_many([(kind, it.id.encode(), m) for it, m in messages])

    async def adopt(self, *targets):
        await self.keep_only(*targets)
        await trio.sleep(0.1)

    async def tell(self, names, message, org="acme"):
        """To one watch or many; `message` may be a function of the name."""
        make = message if callable(message) else lambda _: message
        names = [names] if isinstance(names, str) else names
        watches = self.actors.watches
        await self.actors.runtime.tell_many([(watches, address(org, n), make(n)) for n in names])

    async def put(self, names, org="acme", **rules):
        rules = WatchRules(**{"retire": "300d", **rules})
        await self.tell(names, lambda name: put_message(org, name, rules, 0), org)

    async def fail(self, names, output=b"", org="acme"):
        await self.tell(names, Delete(True, 3, output), org)

    async def succeed(self, names):
        await self.tell(names, Delete(False, 0, b""))

    async def beat(self, *names):
        await self.tell(names, Beat(None))

    async def patch(self, watch, **fields):
        await self.tell(watch, patch_message(WatchPatch(**fields)))

    def watch(self, name):
        return self.actors.watches.get(address("acme", name))

    async def silence(self, seconds, tag=None, watch=None, recurrence=None):
        now, id = self.actors.runtime.clock.wall(), random_digits()
        terms = silences.SilenceTerms(
            tag, watch, None, seconds and now + int(seconds * 1000), recurrence, ""
        )
        put = silences.Put(silences.Silence(id.decode(), "acme", terms, ADA, now))
        await self.actors.runtime.ask(self.actors.silences, id, put)
        return id

    async def unsilence(self, id):
        await self.actors.runtime.ask(self.actors.silences, id, silences.Remove("acme", ADA))

    async def acknowledge(self, name, note=""):
        id, message = self.watch(name).id.encode(), handling.Acknowledge(ADA, note)
        await self.actors.runtime.ask(self.actors.handlings, id, message)

    async def heard_in(self, seconds, target=HOOK):
        await trio.sleep(seconds)
        return self[target].heard()

    def status(self, target):
        [found] = [
            each
            for each in self.actors.alerts.statistics(target.organization).targets
            if each.status.name == target.name
        ]
        return SimpleNamespace(**vars(found), **asdict(found.status))


def jobs(count, prefix="job"):
    return [f"{prefix}{number}" for number in range(count)]
