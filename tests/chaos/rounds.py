"""A round is a fault, the cluster's recovery, and an audit of all that the clients were told."""

import time
import traceback
import uuid
from contextlib import suppress
from random import Random

from tests.chaos.clients import Clients
from tests.chaos.rig import SNAPSHOT_AFTER_BYTES, running_rig
from tests.support.cluster import SECRET
from tests.support.processes import wait_until
from tests.support.receivers import HttpReceiver

_STATE_BYTES_PER_WRITE = 200


class Violated(AssertionError):
    pass


def run_rounds(folder, seed, faults, **details):
    """The seed makes every choice of the faults and the clients, but not the processes' timing."""
    random = Random(seed)
    with (
        HttpReceiver() as receiver,
        running_rig(folder, **details) as rig,
        Clients(rig, receiver, seed) as clients,
    ):
        audit = _Audit(rig, clients)
        for number, fault in enumerate(faults, 1):
            title, began = f"seed {seed}, round {number}, {fault.__name__}", time.monotonic()
            time.sleep(random.uniform(0.1, 0.4))
            try:
                fault(rig, random)
                audit.run(everything=number == len(faults))
            except AssertionError as error:
                clients.violations.append(f"stuck: {''.join(traceback.format_exception(error))}")
            if clients.violations:
                report = "\n".join([f"{title}; logs in {folder}", *clients.violations[:20]])
                print(report)  # at once, since the other parts of a soak run on
                raise Violated(report)
            seconds = time.monotonic() - began
            print(f"{time.strftime('%X')} {title}: {seconds:.1f} s", dict(clients.counts))


class _Audit:
    def __init__(self, rig, clients):
        self._rig, self._clients = rig, clients
        self._registers_read = self._secrets_sought = 0

    def run(self, everything):
        """The clients work on meanwhile."""
        self._await_recovery()
        self._read_back(0 if everything else self._registers_read)
        self._await_events_and_alerts()
        self._inspect_the_brokers()
        for member in self._rig.members:
            if "Traceback" in member.log():
                self._clients.violations.append(f"crash: see {member.log_path}")

    def _expect(self, kind, missing, seconds=30):
        """Wait until nothing is missing, unless something is already known to be wrong."""
        violations = self._clients.violations
        try:
            wait_until(lambda: violations or not missing(), seconds)
        except AssertionError:
            violations.append(f"{kind}: {missing()}")

    def _await_recovery(self):
        rig, answered_at = self._rig, self._clients.answered_at
        rig.stream_info()
        mended = time.monotonic()
        self._expect("no recovery", lambda: [m.url for m in rig.members if answered_at[m] < mended])
        rig.end_the_excuses()

    def _read_back(self, first):
        clients = self._clients
        self._registers_read = max(len(clients.registers) - 6, 0)  # the last may yet be written
        for register in clients.registers[first:]:
            clients.check(register, kind="lost")

    def _await_events_and_alerts(self):
        clients = self._clients
        published, failed = set(clients.published), set(clients.failed_jobs)
        for reader, received in clients.received.items():
            self._expect(f"lost: events for the {reader}", lambda r=received: published - r)
        self._expect("dropped alert", lambda: failed - set(clients.alerts()))
        for name, ids in clients.alerts().items():
            if name == "healthy" or len(ids) > 1:
                clients.violations.append(f"false alarm: {len(ids)} for {name}")
        clients.counts["events"], clients.counts["alerts"] = len(published), len(failed)

    def _inspect_the_brokers(self):
        rig, clients = self._rig, self._clients

        def excess():
            writes = len(clients.secrets) + len(clients.published)
            most = 5 * max(SNAPSHOT_AFTER_BYTES, _STATE_BYTES_PER_WRITE * writes)
            state = rig.stream_info()["state"]
            clients.counts["stream bytes"] = state["bytes"]
            is_trimmed = state["first_seq"] > 2
            return None if is_trimmed and state["bytes"] <= most else state

        self._expect("unbounded stream", excess)
        stored = b"".join(_contents(broker.store) for broker in rig.brokers)
        assert rig.cluster.name.encode() in stored, "the brokers' files were not found"
        secrets = [SECRET, *(each.advertise for each in rig.members), *clients.secrets[:5]]
        secrets += clients.secrets[self._secrets_sought :]
        self._secrets_sought = len(clients.secrets)
        for secret in secrets:
            if any(form in stored for form in _forms(secret)):
                clients.violations.append(f"in clear: {secret}")


def _contents(folder):
    parts = []
    for path in folder.rglob("*"):
        with suppress(OSError):  # a folder, or just purged
            parts.append(path.read_bytes())
    return b"".join(parts)


def _forms(secret):
    yield secret.encode()
    with suppress(ValueError):
        yield uuid.UUID(secret).bytes
