"""Messages for every kind of actor, chosen by chance among few ids so that they meet."""

from msgspec.structs import replace

from tests.actors.notifications.tenant import Tenant
from tests.support.driving import epoch_of, key_of, scope_of, subscription_of
from tocsin.actors import ping_keys, progress
from tocsin.actors.access import first_token, revocations
from tocsin.actors.access.audit import Author
from tocsin.actors.access.credentials import Revoke
from tocsin.actors.access.grants import Give, Grant
from tocsin.actors.access.organizations import SetLimits
from tocsin.actors.access.tokens import Issue, Terms, Used
from tocsin.actors.alerts import deliveries, handling, silences, targets
from tocsin.actors.keys import Beat, Delete, IfWatched, Origin, Ping
from tocsin.actors.notifications import coverage, messages, windows
from tocsin.actors.notifications.idempotency import Streamed
from tocsin.actors.notifications.names import StoredScope, channel_id, digest, receipt_digits
from tocsin.actors.notifications.publications import new_publication
from tocsin.actors.pump import checkpoint
from tocsin.actors.runtime.clock import HOUR, MINUTE, SECOND
from tocsin.actors.runtime.kind import Sweep
from tocsin.actors.streams.tickets import Ticket
from tocsin.actors.watches import messages as watch_messages
from tocsin.actors.watches.announcer import all_watches
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import address
from tocsin.wire.notifications import Publish
from tocsin.wire.watches import WatchPatch

# Small, so that a short history meets them.
LIMITS = {
    "max_backlog": 12,
    "max_held": 20,
    "max_idempotency_keys": 4,
    "max_idle_channels": 1,
    "max_output_bytes": 500,
    "event_retention": HOUR,
}
OPERATOR = Author("tocsin", "operator")
ORGANIZATIONS = "acme", "partner"
RULES = (
    Rules(expire_ms=5 * SECOND),
    Rules(every_ms=MINUTE, grace_ms=SECOND, tags=("a", "b")),
    Rules(cron="*/2 * * * *", retire_ms=MINUTE, tags=("a",)),
    Rules(on_demand=True, expire_ms=MINUTE),
)


class Moves:
    """Each public method gives a list of addressed messages. Many of them will be refused."""

    def __init__(self, actors, chance):
        self._actors, self._chance, self._pick = actors, chance, chance.choice
        self._now = actors.runtime.clock.now()

    def _number(self):
        return self._chance.randrange(4)

    def _subscriber(self, number):
        return Tenant(self._actors, ORGANIZATIONS[number % 2])

    def signal(self):
        run, output = self._pick(["", "a", "b"]), self._pick([None, b"no space left " * 3])
        kind = self._pick(["start", "success", "failure", "log"])
        named = {"run": run} if run else {}
        message = self._pick(
            [
                Beat(**named),
                Beat(self._now, **named),
                Delete(**named),
                Delete(True, 3, output, **named),
                Delete(True, 3, output, **named),
                IfWatched(Ping(kind, Origin("::1", "POST", run, "http"), run, None, output)),
                IfWatched(Ping("success", Origin("::1", "GET", run, "http"))),
            ]
        )
        return [(self._actors.keys, key_of(self._number()), message)]

    def put_watch(self):
        number, unique = self._number(), self._chance.randrange(10**9)
        identity = watch_messages.Identity(f"watch_{unique:030}", key_of(number), str(unique))
        put = watch_messages.Put("acme", str(number), self._pick(RULES), None, identity, OPERATOR)
        return [(self._actors.watches, address("acme", str(number)), put)]

    def ping_a_healthy_job(self):
        identity = watch_messages.Identity(f"watch_{0:030}", key_of(99), "healthy")
        put = watch_messages.Put("acme", "healthy", Rules(every_ms=HOUR), None, identity, OPERATOR)
        ping = self._actors.keys, key_of(99), IfWatched(Ping("success", Origin("", "GET", "", "")))
        return [(self._actors.watches, address("acme", "healthy"), put), ping, ping]

    def change_watch(self):
        other = str(self._number())
        until, tag = self._pick([None, self._now + 2 * SECOND]), self._pick([None, "a"])
        message = self._pick(
            [
                watch_messages.Pause(until, tag, OPERATOR),
                watch_messages.Resume(tag, OPERATOR),
                watch_messages.Remove(OPERATOR),
                watch_messages.Patch(WatchPatch(name=other), None, OPERATOR),
                watch_messages.Patch(WatchPatch(depends_on=(other,), slug="job", tolerate=1)),
                watch_messages.Patch(WatchPatch(), key_of(self._chance.randrange(8)), OPERATOR),
            ]
        )
        names = self._chance.sample("0123", 2)
        return [(self._actors.watches, address("acme", name), message) for name in names]

    def subscribe(self):
        number = self._number()
        scope = self._pick([scope_of(0), scope_of(0), scope_of(1), all_watches("acme")])
        id, owner = subscription_of(number), self._subscriber(number).owner
        start, ttl = epoch_of(self._chance.random()), self._pick([None, None, 0, HOUR, MINUTE])
        message = messages.Subscribe(owner, digest(id), scope, start, ttl)
        return [(self._actors.subscriptions, id, message)]

    def publish(self):
        owner, scope = self._subscriber(self._number()).owner, scope_of(self._pick([0, 0, 1, 2, 3]))
        keys, sent = self._actors.idempotency, []
        for _ in range(self._pick([1, 3, 6])):
            body = Publish(scope, "changed", scope.resource, str(self._number()))
            new = new_publication(owner, str(self._chance.randrange(40)), body, "tocsin", self._now)
            streamed = Streamed(replace(new, checked=self._number()), 1 + self._number())
            sent.append((keys, new.organization, self._pick([new, streamed])))
        return sent

    def poll(self):
        number = self._number()
        poll = messages.Poll(self._subscriber(number), self._pick([2, 16]), SECOND, 0)
        return [(self._actors.subscriptions, subscription_of(number), poll)]

    def acknowledge(self):
        sent = []
        for number in range(4):
            if state := self._actors.subscriptions.get(id := subscription_of(number)):
                some = [each for each in state.leases if self._chance.random() < 0.6]
                receipts = [receipt_digits(state.secret, position) for position in some]
                ack = messages.Acknowledge(self._subscriber(number), state.epoch, receipts)
                sent.append((self._actors.subscriptions, id, ack))
        return sent

    def poll_many(self):
        first, parts = self._pick([0, 1]), []
        for id in map(subscription_of, (first, first + 2)):
            if state := self._actors.subscriptions.get(id):
                receipts = [receipt_digits(state.secret, position) for position in state.leases]
                acks = [each for each in receipts if self._chance.random() < 0.4]
                nacks = [(each, self._pick([0, MINUTE])) for each in receipts[::2]]
                parts.append(messages.Polling(id, state.epoch, acks, nacks))
        poll = messages.PollMany(self._subscriber(first), parts, self._pick([0, 3]), SECOND, 0)
        return [(self._actors.subscriptions, parts[0].id, poll)] * 2 if parts else []

    def change_subscription(self):
        number = self._number()
        state, by = (
            self._actors.subscriptions.get(subscription_of(number)),
            self._subscriber(number),
        )
        if state is None:
            return []
        message = self._pick(
            [
                messages.Reconcile(by, state.epoch),
                messages.Reset(by, state.epoch, epoch_of(state.epoch)),
                messages.Reset(by, state.epoch, epoch_of(state.epoch)),
                messages.Unsubscribe(by),
                messages.ForceReset(),
            ]
        )
        return [(self._actors.subscriptions, subscription_of(number), message)]

    def change_window(self):
        scope, secret = StoredScope.of(scope_of(self._number())), self._chance.randbytes(16)
        id, channels = channel_id(scope), self._actors.channels
        opening = windows.OpenWindow(scope, self._pick(ORGANIZATIONS), secret)
        others = windows.Interrupt("log gap", secret), windows.Shed(channels.end(id) - 1)
        return [(channels, id, self._pick([opening, opening, *others]))]

    def issue_ticket(self):
        owner, scopes = self._subscriber(self._number()).owner, (StoredScope.of(scope_of(0)),)
        ticket = Ticket(owner, b"token", scopes, self._now + MINUTE)
        return [(self._actors.tickets, self._chance.randbytes(32), ticket)]

    def follow_the_stream(self):
        actors = self._actors
        [checkpoints] = [each for each in actors.kinds if isinstance(each, checkpoint.Checkpoints)]
        moved = checkpoint.Moved(checkpoint.Checkpoint("stream", 0, self._number()))
        covered = self._pick([coverage.Restarted(), coverage.Missed(self._number())])
        return [
            (checkpoints, checkpoint.ID, moved),
            (actors.idempotency.coverage, coverage.ID, covered),
        ]

    def sweep(self):
        actors, sweep = self._actors, Sweep(self._now - MINUTE)
        kind = self._pick([actors.keys, actors.channels, actors.idempotency])
        return [(kind, id, sweep) for table in kind.tables for id in table]

    def set_limits(self):
        limits = self._pick([{}, {"max_backlog": 3}, {"max_held_per_org": 4}])
        name = self._pick(ORGANIZATIONS).encode()
        return [(self._actors.organizations, name, SetLimits(OPERATOR, limits))]

    def change_token(self):
        terms = Terms("orders", self._pick(ORGANIZATIONS), ("publish",))
        issue, hash = Issue(OPERATOR, terms, self._now), digest(self._number(), size=32)
        provide = first_token.Provide(hash, self._pick([False, True]), self._now)
        return [
            self._pick(
                [
                    (self._actors.tokens, hash, issue),
                    (self._actors.tokens, hash, Used(self._now // HOUR * HOUR)),
                    (self._actors.tokens, hash, Revoke(OPERATOR)),
                    (self._actors.first_token, first_token.ID, provide),
                    (self._actors.revocations, hash, revocations.Forgotten()),
                ]
            )
            for _ in range(4)
        ]

    def change_ping_key(self):
        unique = str(self._chance.random())
        set_key = ping_keys.SetPingKey(f"key {self._number()}", OPERATOR)
        message = self._pick([set_key, set_key, ping_keys.ProvideBadges(unique, b"signs")])
        return [(self._actors.ping_keys, self._pick(ORGANIZATIONS).encode(), message)]

    def change_grant(self):
        grant = Grant("acme", "partner", self._pick(["shop", "mail"]), None, ("subscribe",))
        grants, id = self._actors.grants, b"grant_%d" % self._number()
        return [(grants, id, Revoke(OPERATOR) if grants.get(id) else Give(OPERATOR, grant))]

    def change_target(self):
        """No dispatcher runs, so nothing is sent to these addresses."""
        number, url = self._number(), self._pick(["http://127.0.0.1:9/", "json://127.0.0.1:9"])
        id, start = subscription_of(10 + number), epoch_of(self._chance.random())
        target = targets.Target(id.decode(), "acme", str(number), url, None, 0)
        put = targets.Put(OPERATOR, target, True, start, "whsec_c2VjcmV0")
        return [(self._actors.targets, id, self._pick([put, put, targets.Remove(OPERATOR)]))]

    def change_silence(self):
        id, wall = b"silence_%d" % self._number(), self._actors.runtime.clock.wall()
        subject = self._pick([("a", None), (None, str(self._number()))])
        terms = silences.SilenceTerms(*subject, None, wall + self._pick([SECOND, HOUR]), None, "")
        put = silences.Put(silences.Silence(id.decode(), "acme", terms, OPERATOR, wall), True)
        message = self._pick([put, put, silences.Remove("acme", OPERATOR)])
        return [(self._actors.silences, id, message)]

    def handle_trouble(self):
        note = self._pick([None, "mine"])
        message = self._pick([handling.Review(), handling.Acknowledge(OPERATOR, note)])
        watches = (each for table in self._actors.watches.tables for each in table.values())
        return [(self._actors.handlings, each.id.encode(), message) for each in watches]

    def report_delivery(self):
        reports = [
            deliveries.Reminded(self._now),
            deliveries.Reported(self._now),
            deliveries.Triggering(self._now, ["a", "b"]),
            deliveries.Ticketed("a", ["17"]),
            deliveries.Resolved(["a"]),
        ]
        kind, some = self._actors.deliveries, self._chance.sample(reports, 3)
        return [(kind, id, each) for table in kind.tables for id in table for each in some]

    def take_forwarded_call(self):
        begin = progress.Begin(self._number(), self._pick([False, True]))
        return [(self._actors.progress, b"connection %d" % self._number(), begin)]


NAMES = [name for name in vars(Moves) if not name.startswith("_")]
