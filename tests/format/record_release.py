"""Has release 0.1.0 write data directories, and notes what it answers from them after a restart.

    python -m tests.format.record_release FOLDER_WITH_THE_RELEASE

One server is stopped and one killed. Each has half of its state in snapshots and half in the log.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
import uuid
from pathlib import Path

from tests.support.processes import TOCSIN, Server, environment, wait_until


class Release(Server):
    def __init__(self, tree, folder):
        super().__init__(folder, "--max-backlog", 60, "--snapshot-after", 1024, fresh=True)
        self._details = {"cwd": tree, "env": environment(PYTHONPATH=str(tree))}
        self.questions = []

    def start(self):
        where = ["--data", self.data, "--bind", f"127.0.0.1:{self.port}"]
        self._spawn([*TOCSIN, "serve", *where, *self.options], **self._details)
        self._wait_for(lambda: self.status("/health/ready") == 204)

    def command(self, line):
        words = [*TOCSIN, *line.split(), "--data", str(self.data)]
        return subprocess.check_output(words, text=True, **self._details).strip()

    def token(self, org, options):
        token = self.command(f"token create --subject {org}-bot --org {org} {options}")
        return {"Authorization": f"Bearer {token}", "X-EventCanon-Organization": org}

    def call(self, method, url, headers=None, json=None, **details):
        reply = self.http.request(method, url, headers=headers, json=json, **details)
        assert reply.is_success, reply.text
        return reply.json() if reply.text.startswith("{") else None

    def ask_later(self, method, url, headers=None, json=None):
        self.questions.append({"method": method, "url": url, "headers": headers, "json": json})


def _use_keys(server):
    keys = [str(uuid.uuid4()) for _ in range(12)]
    for key in keys:
        server.call("POST", f"/{key}")
        server.ask_later("GET", f"/{key}?expire=3600&retire=86400")
    server.call("POST", f"/{keys[0]}?reset=2020-02-02T02:02:02Z")
    server.call("POST", f"/{keys[1]}")
    server.call("DELETE", f"/{keys[2]}")


def _use_events(server, acme, partner, half):
    def scope(number):
        resource = f"store_{half}{number:029}"
        return {"source": "shop", "owner_organization": "acme", "resource": resource}

    def subscribe(name, number, who=acme):
        request = "POST", "/v1/subscriptions", who | {"Idempotency-Key": f"{name}-{half}"}
        made = server.call(*request, {"scope": scope(number)})
        path = f"/v1/subscriptions/{made['id']}"
        server.ask_later("GET", path, who)
        if name != "deleted":
            server.ask_later(*request, {"scope": scope(number)})
        return path, {"epoch": made["epoch"]}

    def publish(number, revision):
        headers = acme | {"Idempotency-Key": f"{half}-{number}-{revision}"}
        change = {"event_type": "store.renamed", "affected_resource": scope(number)["resource"]}
        body = {"scope": scope(number), **change, "revision": str(revision)}
        server.call("POST", "/v1/events", headers, body)
        if revision < 5:
            server.ask_later("POST", "/v1/events", headers, body)
            server.ask_later("POST", "/v1/events", headers, body | {"revision": "99"})

    (busy, epoch), (granted, _) = subscribe("busy", 0), subscribe("granted", 0, partner)
    (reset, old_epoch), (deleted, _) = subscribe("reset", 0), subscribe("deleted", 0)
    flooded, _ = subscribe("flooded", 1)
    server.call("POST", f"{busy}/reconciled", acme, epoch)
    server.call("DELETE", deleted, acme)
    for number, revisions in enumerate((4, 61, 1)):
        for revision in range(revisions):
            publish(number, revision)
    server.call("POST", f"{reset}/reset", acme, old_epoch)
    publish(0, 4)
    receipts = [
        each["receipt"] for each in server.call("GET", f"{busy}/events", acme)["deliveries"]
    ]
    for receipt in receipts[0], receipts[2]:
        server.call("POST", f"{busy}/acks", acme, epoch | {"receipt": receipt})
    server.ask_later("POST", f"{busy}/acks", acme, epoch | {"receipt": receipts[3]})
    for path, who in (busy, acme), (granted, partner), (reset, acme), (flooded, acme):
        server.ask_later("GET", f"{path}/events?wait=0", who)


def _use_watches(server, acme, half):
    def watch(name, *signals, **rules):
        path = f"/v1/watches/{name}-{half}"
        made = server.call("PUT", path, acme, rules)
        for signal in signals:
            server.call("POST", f"/ping/{made['key']}{signal}", content="ei tilaa: 💾\nlast line")
        for question in path, f"{path}/history", made["status_url"], f"/{made['key']}":
            server.ask_later("GET", question, acme)
        return path

    watch("new", every="7d", tags=["db", "eu"], alerts=[])
    watch("idle", "/start", "", "/start", "", cron="0 3 29 2 *", timezone="Europe/Oslo")
    watch("running", "/start", expire="2h", retire="3h", on_demand=True)
    watch("failed", "/start", "/3", every="1d", grace="1h", remind="6h", alerts=["pager"])
    watch("recovered", "/fail", "", every="1d")
    server.call("PUT", watch("changed", "", every="1d"), acme, {"every": "2d"})
    server.call("POST", watch("paused", every="1d") + "/pause", acme)
    server.call("POST", watch("resting", "/fail", every="1d") + "/pause", acme, {"duration": "9h"})
    server.call("DELETE", watch("removed", every="1d"), acme)
    expired = watch("expired", expire=0.2)
    wait_until(lambda: server.call("GET", expired, acme)["state"] == "expired")


def _fill(server, receiver):
    acme = server.token("acme", "--allow publish,subscribe,inspect,watch")
    partner = server.token("partner", "--allow subscribe --source shop --expires 30d")
    revoked = server.token("gone", "--allow inspect")
    server.command(f"token revoke {json.loads(server.command('token list --json'))[-1]['id']}")
    grant = "grant add --owner acme --source shop"
    server.command(f"{grant} --to partner --allow subscribe")
    server.command(f"{grant} --to other --allow publish,subscribe --resource store_{1:030}")
    secret = server.command(f"alert add pager http://{receiver}/hook --org acme")
    server.command(f"alert add chat json://{receiver}/chat --org acme")
    for half in (1, 2):
        server.start()
        if half == 1:
            server.options = server.options[:2]  # no snapshot after the next start
        _use_keys(server)
        _use_events(server, acme, partner, half)
        _use_watches(server, acme, half)
        if half == 1:
            server.stop()
    admin = {"Authorization": f"Bearer {(server.data / 'admin.token').read_text().strip()}"}
    for who in acme, partner, revoked, admin | {"X-EventCanon-Organization": "default"}:
        server.ask_later("GET", "/v1/inspection", who)
    server.ask_later("GET", "/v1/watches", acme)
    return re.search(r"whsec_\S+", secret)[0]


def record(tree, end, port, archive):
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", port))  # it never listens, so the alerts stay owed
        folder = Path(scratch)
        server = Release(tree, folder)
        try:
            secret = _fill(server, f"127.0.0.1:{port}")
            end(server)
            shutil.copytree(server.data, folder / "kept")
            notes = {
                name: json.loads(server.command(f"{name} list --json"))
                for name in ("token", "grant", "alert")
            }
            server.start()
            notes |= {"port": port, "secret": secret, "time": time.time(), "answers": []}
            for question in server.questions:
                reply = server.http.request(**question)
                notes["answers"].append([question, reply.status_code, reply.text])
        finally:
            server.kill()
        (folder / "notes.json").write_text(json.dumps(notes))
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(folder / "kept", "data")
            tar.add(folder / "notes.json", "notes.json")


if __name__ == "__main__":
    # Below the ports that the system hands out, so that a test finds them free.
    for name, end, port in ("stopped", Release.stop, 28471), ("killed", Release.kill, 28472):
        record(Path(sys.argv[1]), end, port, Path(__file__).parent / "1" / f"{name}.tar.xz")
