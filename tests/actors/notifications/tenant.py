"""One organization's user of the notification actors, with no HTTP in between."""

import json
import secrets

from tocsin.actors.notifications import messages
from tocsin.actors.notifications.names import (
    Owner,
    digest,
    random_digits,
    receipt_digits,
)
from tocsin.actors.notifications.publications import new_publication
from tocsin.wire.notifications import Publish, Scope


class Tenant:
    """A channel is a small number here, and an event is known by its revision."""

    def __init__(self, actors, organization="acme"):
        self.actors, self.owner = actors, Owner("local", "tests", organization)

    def check_source(self, source):
        """It may use any."""

    def check_reading(self, scope, now):
        """It may read anything."""

    def scope(self, channel):
        return Scope("shop", self.owner.organization, f"store_{channel:030}")

    async def ask(self, id, message):
        return await self.actors.runtime.ask(self.actors.subscriptions, id, message)

    async def publish(self, *revisions, channel=0, key=None):
        """Each one's event id, or its Refusal."""
        runtime, scope, sent = self.actors.runtime, self.scope(channel), []
        for revision in revisions:
            body = Publish(scope, "changed", scope.resource, str(revision))
            now = runtime.clock.now()
            entry = new_publication(self.owner, key or secrets.token_hex(8), body, "tocsin", now)
            sent.append((self.actors.idempotency, entry.organization, entry))
        return await runtime.ask_all(sent)

    async def subscribe(self, channel=0, id=None):
        id = id or random_digits()
        key, start = digest(secrets.token_hex(8)), messages.NewEpoch.random()
        await self.ask(id, messages.Subscribe(self.owner, key, self.scope(channel), start))
        return id

    async def state(self, id):
        return await self.ask(id, messages.Describe(self))

    async def poll(self, id, most=16, lease=30_000, wait=0):
        """The receipts, by revision, in the order of delivery."""
        until = self.actors.runtime.clock.now() + wait
        handout = await self.ask(id, messages.Poll(self, most, lease, until))
        revisions = [int(json.loads(event)["data"]["revision"]) for _, event in handout.events]
        receipts = [receipt_digits(handout.state.secret, each) for each in handout.positions]
        assert len(set(revisions)) == len(revisions)
        return dict(zip(revisions, receipts, strict=True))

    async def ack(self, id, *receipts):
        epoch = (await self.state(id)).epoch
        return await self.ask(id, messages.Acknowledge(self, epoch, list(receipts)))

    async def reset(self, id):
        epoch = (await self.state(id)).epoch
        await self.ask(id, messages.Reset(self, epoch, messages.NewEpoch.random()))

    async def reconcile(self, id):
        await self.ask(id, messages.Reconcile(self, (await self.state(id)).epoch))

    async def unsubscribe(self, id):
        await self.ask(id, messages.Unsubscribe(self))
