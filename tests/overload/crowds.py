"""Many subscriptions, events or keys, put straight into the actors."""

import os
import time

import trio

from tocsin.actors.notifications import messages
from tocsin.actors.notifications.names import Owner, random_digits
from tocsin.actors.notifications.publications import new_publication
from tocsin.wire.notifications import Publish, Scope


def scope_of(organization, channel=0):
    return Scope("shop", organization, f"store_{channel:030}")


def subscribing(actors, organization, scope, subject="orders"):
    owner, start = Owner("local", subject, organization), messages.NewEpoch.random()
    message = messages.Subscribe(owner, os.urandom(16), scope, start)
    return actors.subscriptions, random_digits(), message


def publishing(actors, scope):
    owner = Owner("local", "orders", scope.owner_organization)
    body, now = Publish(scope, "changed", scope.resource, "1"), actors.runtime.clock.now()
    entry = new_publication(owner, os.urandom(8).hex(), body, "tocsin", now)
    return actors.idempotency, entry.organization, entry


async def subscribe(actors, organization, scope, count=1, subject="orders"):
    sent = [subscribing(actors, organization, scope, subject) for _ in range(count)]
    await actors.runtime.tell_many(sent)
    return [id for _, id, _ in sent]


async def publish(actors, scope, count):
    await actors.runtime.tell_many([publishing(actors, scope) for _ in range(count)])


def lost(actors, ids):
    return [bool(actors.subscriptions.get(id).lost) for id in ids]


class LongestStep(trio.abc.Instrument):
    """Prints the most processor time that any task took at once. It judges nothing."""

    longest = began = 0

    def __enter__(self):
        self.began = time.thread_time()
        trio.lowlevel.add_instrument(self)

    def before_task_step(self, task):
        self.began = time.thread_time()

    def after_task_step(self, task):
        self.longest = max(self.longest, time.thread_time() - self.began)

    def __exit__(self, *_):
        trio.lowlevel.remove_instrument(self)
        print(f"longest step: {self.longest * 1000:.1f} ms")
