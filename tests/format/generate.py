"""Writes a small data directory with every record type: `python -m tests.format.generate`.

Run it when `FORMAT` has been raised. The directory of a released format is never written again.
"""

import json
import shutil
from pathlib import Path

import trio
import trio.testing

from tests.support.driving import MEMBER, Driver, epoch_of, scope_of
from tests.support.in_process import NEW_YEAR, ThreadlessDisk, trio_clock
from tocsin.actors.alerts import deliveries
from tocsin.actors.assembly import Actors
from tocsin.actors.keys import Beat, Delete
from tocsin.actors.limits import Limits
from tocsin.actors.notifications import messages
from tocsin.actors.notifications.names import channel_id, receipt_digits
from tocsin.actors.pump import checkpoint
from tocsin.actors.runtime.kind import Sweep
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches.messages import Remove
from tocsin.actors.watches.rules import Rules
from tocsin.maintenance.history import history
from tocsin.persistence.directory import prepare_directory
from tocsin.persistence.documents import FORMAT
from tocsin.persistence.store import Store

_START = NEW_YEAR * 1000
_RULES = Rules(86_400_000, 7_200_000, None, "0 3 * * *", "Europe/Oslo", 60_000, tags=("db",))


async def _ask(driver, kind_name, id, *messages):
    [kind] = [kind for kind in driver.actors.kinds if kind.name == kind_name]
    for message in messages:
        await driver.actors.runtime.ask(kind, id, message)


async def _use_everything(driver, base):
    """Of each kind it leaves the actor numbered `base`; returns a receipt that is still good."""
    scope = scope_of(base)
    await driver.key(base, Beat(1_000_000))
    await driver.beat(base + 1)
    await driver.key(base + 1, Delete())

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

    await driver.put_watch(f"job {base}", base + 2, Rules(expire_ms=86_400_000))
    await driver.put_watch(f"job {base}", base + 2, _RULES)
    await driver.key(base + 2, Delete(True, 3, b"no space left"))
    await driver.put_watch("removed", base + 3, _RULES)
    await driver.watch("removed", Remove())

    opening = deliveries.Open("acme", "pager", epoch_of("target", base))
    triggering = deliveries.Triggering(_START, ["first", "second"])
    steps = opening, triggering, deliveries.Resolved(["first"]), deliveries.Reminded(_START + 1)
    await _ask(driver, "alert target", b"7" * 30, *steps)
    await _ask(driver, "alert target", b"8" * 30, opening, deliveries.Close())
    position = checkpoint.Checkpoint("a stream", 1, base + 2, b"a digest")
    await _ask(driver, "checkpoint", checkpoint.ID, checkpoint.Moved(position))
    return receipt_digits(state.secret, 0).decode()


async def _write_store(disk):
    actors = Actors(Runtime(Store(disk, 512), trio_clock()), Limits())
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
    disk.remove("EDIT-LOCK")
    (folder / "receipts.json").write_text(json.dumps(receipts) + "\n")
    lines = (json.dumps(line) + "\n" for line in history(disk, None))
    (folder / "journal.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    generate(Path(__file__).with_name(str(FORMAT)))
