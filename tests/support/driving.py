"""Both services, called as messages to the actors."""

import json
import uuid
from dataclasses import dataclass

from tocsin.actors.assembly import Actors
from tocsin.actors.keys import Beat, Check
from tocsin.actors.notifications import messages
from tocsin.actors.notifications.names import Owner, digest, receipt_digits
from tocsin.actors.notifications.publications import new_publication
from tocsin.actors.watches.messages import Identity, Put
from tocsin.actors.watches.state import address
from tocsin.wire.notifications import Publish, Scope


class Member:
    owner = Owner("tocsin", "orders", "acme")

    def check_source(self, source):
        pass

    def check_reading(self, scope, now):
        pass


MEMBER = Member()


def key_of(number):
    """Consecutive numbers give keys of consecutive shards."""
    return uuid.UUID(bytes=digest("key", number)[:15] + bytes([number % 256]), version=4).bytes


def scope_of(number):
    return Scope("shop", "acme", f"store_{number:030}")


def subscription_of(number):
    return b"%030d" % number


def epoch_of(*seed):
    return messages.NewEpoch(digest(*seed, size=32).hex(), digest("secret", *seed), None)


def entry_of(scope, revision, now):
    """Its idempotency key goes with its scope and revision."""
    publish = Publish(scope, "order.paid", "order_" + "4" * 30, str(revision))
    return new_publication(MEMBER.owner, f"{scope.resource}-{revision}", publish, "tocsin", now)


def revisions_of(handout):
    return [int(json.loads(event)["data"]["revision"]) for _, event in handout.events]


@dataclass
class Driver:
    actors: Actors

    async def key(self, number, message):
        return await self.actors.runtime.ask(self.actors.keys, key_of(number), message)

    async def beat(self, *numbers):
        for number in numbers:
            await self.key(number, Beat())

    async def finding(self, number, **timeouts):
        return (await self.key(number, Check(**timeouts)))[0]

    async def subscription(self, number, message):
        actors = self.actors
        return await actors.runtime.ask(actors.subscriptions, subscription_of(number), message)

    async def subscribe(self, number, scope):
        message = messages.Subscribe(MEMBER.owner, digest(number), scope, epoch_of(number))
        return (await self.subscription(number, message))[1]

    async def describe(self, number):
        return await self.subscription(number, messages.Describe(MEMBER))

    async def reset(self, number):
        epoch = (await self.describe(number)).epoch
        return await self.subscription(number, messages.Reset(MEMBER, epoch, epoch_of(epoch)))

    async def poll(self, number, most=1_000, wait=0):
        until = self.actors.runtime.clock.now() + wait
        return await self.subscription(number, messages.Poll(MEMBER, most, 30_000, until))

    async def ack(self, number, state, positions):
        receipts = [receipt_digits(state.secret, position) for position in positions]
        return await self.subscription(number, messages.Acknowledge(MEMBER, state.epoch, receipts))

    async def publish(self, scope, revision):
        runtime = self.actors.runtime
        entry = entry_of(scope, revision, runtime.clock.now())
        return await runtime.ask(self.actors.idempotency, entry.organization, entry)

    async def watch(self, name, message):
        return await self.actors.runtime.ask(self.actors.watches, address("acme", name), message)

    async def put_watch(self, name, key, rules):
        identity = Identity(f"watch_{key:030}", key_of(key), digest("status", key).hex())
        return (await self.watch(name, Put("acme", name, rules, None, identity)))[1]
