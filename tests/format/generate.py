"""Writes a small data directory with every record type: `python -m tests.format.generate`.

Run it when what is stored has changed. The directory of a released format is never written again.
"""

import json
import shutil
from pathlib import Path

import trio
import trio.testing

from tests.support.driving import MEMBER, Driver, entry_of, epoch_of, key_of, scope_of
from tests.support.in_process import NEW_YEAR, ThreadlessDisk, trio_clock
from tocsin.actors import membership, ping_keys, progress
from tocsin.actors.access import first_token, revocations
from tocsin.actors.access.audit import Author
from tocsin.actors.access.credentials import Revoke
from tocsin.actors.access.grants import Give, Grant
from tocsin.actors.access.organizations import SetLimits
from tocsin.actors.access.tokens import Issue, Terms, Used, hash_token
from tocsin.actors.alerts import deliveries, handling, silences, targets
from tocsin.actors.assembly import Actors
from tocsin.actors.keys import Beat, Delete, IfWatched, Origin, Ping
from tocsin.actors.limits import Limits
from tocsin.actors.notifications import coverage, messages, windows
from tocsin.actors.notifications.names import StoredScope, channel_id, receipt_digits
from tocsin.actors.pump import checkpoint
from tocsin.actors.runtime.kind import Shift, Sweep, Tick
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.streams.tickets import Ticket
from tocsin.actors.watches.messages import Describe, Patch, Pause, Remove
from tocsin.actors.watches.rules import Rules
from tocsin.maintenance.history import history
from tocsin.persistence.cluster.lineage import Lineage, Position
from tocsin.persistence.directory import prepare_directory
from tocsin.persistence.documents import FORMAT
from tocsin.persistence.store import Store
from tocsin.wire.watches import WatchPatch

_BY = Author("local", "operator")
_START = NEW_YEAR * 1000
_ORIGIN = Origin("192.0.2.7", "DELETE", "curl/8", "https")
_RULES = Rules(86_400_000, 7_200_000, None, "0 3 * * *", "Europe/Oslo", 60_000, tags=("db",))


async def _ask(driver, kind_name, id, *messages):
    [kind] = [kind for kind in driver.actors.kinds if kind.name == kind_name]
    for message in messages:
        await driver.actors.runtime.ask(kind, id, message)


async def _use_keys_and_watches(driver, base):
    await driver.key(base, Beat(1_000_000))
    await driver.beat(base + 1)
    await driver.key(base + 1, Delete())

    await driver.put_watch(f"job {base}", base + 2, Rules(expire_ms=86_400_000))
    await driver.put_watch(f"job {base}", base + 2, _RULES)
    for run in "ab":
        await driver.key(base + 2, Beat(2**50, run=run))
    await driver.key(base + 2, Delete(True, 3, b"no space left", run="a", origin=_ORIGIN))
    await driver.watch(f"job {base}", Shift(0, -1))
    await driver.put_watch(f"paused {base}", base + 3, _RULES)
    for _ in range(2):
        await driver.key(base + 3, IfWatched(Ping("success", _ORIGIN)))
    await driver.watch(f"paused {base}", Pause(_START + 86_400_000, "db"))
    await driver.put_watch("removed", base + 4, _RULES)
    await driver.key(base + 4, Delete(False, 0, b"over the limit " * 70, origin=_ORIGIN))
    await driver.watch("removed", Patch(WatchPatch(), key_of(base + 5)))
    await driver.watch("removed", Remove(_BY))
    set_key = ping_keys.SetPingKey(f"an-example-ping-key-{base}", _BY)
    await _ask(driver, "ping_key", b"acme", set_key, ping_keys.ProvideBadges("1" * 24, b"signs"))


async def _use_events(driver, base):
    """Returns a receipt that is still good."""
    scope = scope_of(base)
    for number in (base, base + 1, base + 2):
        await driver.subscribe(number, scope)
    await driver.subscription(base + 2, messages.Unsubscribe(MEMBER))
    await driver.subscription(base + 1, messages.Lose("backlog"))
    state = await driver.reset(base)
    await driver.subscription(base, messages.Reconcile(MEMBER, state.epoch))
    for revision in range(3):
        await driver.publish(scope, revision)
    await driver.publish(scope_of(base + 1), 0)
    await _ask(driver, "channel", channel_id(scope_of(base + 1)), Sweep(2**50))
    await driver.ack(base, state, [1])
    await trio.sleep(3_700)
    await driver.poll(base, most=1)
    nack = receipt_digits(state.secret, 0), 1_000
    await driver.subscription(base, messages.GiveBack(MEMBER, state.epoch, nack))
    renewal = messages.Subscribe(state.owner, state.key, scope, epoch_of(0), 7 * 86_400_000)
    await driver.subscription(base + 2, renewal)
    await driver.subscription(base, Shift(0, -1))
    await _ask(driver, "channel", channel_id(scope), Shift(0, -1))

    entry = entry_of(scope_of(base + 1), 1, driver.actors.runtime.clock.now())
    await _ask(driver, "idempotency", b"another", entry, Shift(0, -1), Sweep(2**50))
    await _ask(driver, "coverage", coverage.ID, coverage.Restarted())
    position = checkpoint.Checkpoint("a stream", 1, base + 2, b"a digest")
    await _ask(driver, "checkpoint", checkpoint.ID, checkpoint.Moved(position))
    return receipt_digits(state.secret, 0).decode()


async def _use_streams(driver, base):
    scope = StoredScope.of(scope_of(base + 5))
    ticket = Ticket(MEMBER.owner, hash_token(b"an example"), (scope,), 2 * _START)
    await _ask(driver, "ticket", hash_token(b"ticket %d" % base), ticket)
    await _ask(driver, "ticket", hash_token(b"expired"), ticket, Tick())
    await _ask(driver, "channel", channel_id(scope), windows.OpenWindow(scope, "acme", b"a secret"))


async def _use_access(driver, base):
    issue = Issue(_BY, Terms("orders", "acme", ("publish",), ("shop",), 2 * _START), _START)
    await _ask(driver, "token", hash_token(b"an example"), issue, Used(_START + base * 3_600_000))
    await _ask(driver, "token", hash_token(b"revoked %d" % base), issue, Revoke(_BY))
    provide = first_token.Provide(hash_token(b"the first"), True, _START)
    await _ask(driver, "first token", first_token.ID, provide)
    await _ask(
        driver,
        "grant",
        b"grant_1",
        Give(_BY, Grant("acme", "partner", "shop", None, ("subscribe",))),
    )
    await _ask(
        driver,
        "grant",
        b"grant_2",
        Give(_BY, Grant("acme", "other", "shop", None, ())),
        Revoke(_BY),
    )
    await _ask(driver, "revocation", b"grant_2", revocations.Forgotten())
    await _ask(driver, "organization", b"acme", SetLimits(_BY, {"max_watches": 100 + base}))


async def _use_alerts(driver, base):
    def put(digit, name):
        target = targets.Target(digit * 30, "acme", name, "https://a.invalid/", None, 0)
        return targets.Put(_BY, target, True, epoch_of(name, base), "whsec_" + "A" * 32)

    await _ask(driver, "target", b"7" * 30, put("7", "pager"))
    await _ask(driver, "target", b"8" * 30, put("8", "removed"), targets.Remove(_BY))
    reports = (
        deliveries.ServiceChanged(),
        deliveries.Triggering(_START, ["first", "second"]),
        deliveries.Ticketed("second", ["41"]),
        deliveries.Resolved(["first"]),
        deliveries.Reminded(_START + 1),
        deliveries.Reported(_START + 1),
        Shift(0, -1),
    )
    await _ask(driver, "alert target", b"7" * 30, *reports)


async def _use_silences(driver, base):
    nightly = silences.Recurrence("0 2 * * *", "UTC", 60_000)
    terms, id = (
        silences.SilenceTerms("db", None, _START, None, nightly, "vacuum"),
        f"silence_{base}",
    )
    put = silences.Put(silences.Silence(id, "acme", terms, _BY, _START))
    await _ask(driver, "silence", id.encode(), put, silences.Remove("acme", _BY), put)
    watch = await driver.watch(f"job {base}", Describe())
    await _ask(driver, "handling", watch.id.encode(), handling.Acknowledge(_BY, "on it"))


async def _use_a_cluster(driver, base):
    """A member writes these beside its turns."""
    runtime = driver.actors.runtime
    lineage = Lineage(b"cluster!", (Position(0, b"the seed", 1), Position(1, b"its term", 2, True)))
    for event in membership.Joined(lineage, True), membership.Advanced(3 + base):
        runtime.journal.next.records.append((membership.ID, event))
        runtime.replay(driver.actors.memberships, membership.ID, event)
    await runtime.read(lambda: None)


async def _use_everything(driver, base):
    """Of each kind it leaves the actor numbered `base`."""
    await _use_a_cluster(driver, base)
    await _use_access(driver, base)
    await _use_alerts(driver, base)
    await _use_keys_and_watches(driver, base)
    await _use_silences(driver, base)
    receipt = await _use_events(driver, base)
    await _use_streams(driver, base)
    await _ask(driver, "progress", b"a channel %d" % base, progress.Begin(7, True))
    await _ask(driver, "progress", b"an old channel", progress.Begin(7, False), Tick())
    return receipt


async def _write_store(disk):
    actors = Actors(Runtime(Store(disk, 512), trio_clock()), Limits(max_output_bytes=1_000))
    async with actors.running():
        driver = Driver(actors)
        receipts = {0: await _use_everything(driver, 0)}
        await actors.runtime.store.start_segment()
        await actors.runtime.snapshot()
        receipts[10] = await _use_everything(driver, 10)
        await _ask(driver, "checkpoint", checkpoint.ID, checkpoint.Moved(None))
    return receipts


def generate(folder):
    shutil.rmtree(folder, ignore_errors=True)
    disk = ThreadlessDisk(prepare_directory(folder / "data").path)
    receipts = trio.run(_write_store, disk, clock=trio.testing.MockClock(autojump_threshold=0))
    (folder / "receipts.json").write_text(json.dumps(receipts) + "\n")
    lines = (json.dumps(line) + "\n" for line in history(disk, None))
    (folder / "journal.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    generate(Path(__file__).with_name(str(FORMAT)))
