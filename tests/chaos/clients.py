"""Clients that work through every member, and judge each answer by what they were told before.

They know nothing of the cluster's insides. What they find wrong goes into `violations`, as
"kind: details". No fault in `faults.py` takes an acknowledged commit from both the brokers and the
members, so no reset ever has a cause.
"""

import http.client
import itertools
import json
import threading
import time
import traceback
import uuid
from collections import Counter, defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from random import Random

from tests.chaos.network import in_background
from tests.support.accounts import any_scope, change
from tests.support.streams import Transcript

_BROKEN = (OSError, http.client.HTTPException)
_PATIENCE_SECONDS = 25  # a request may wait 10 s for a leader, and its commit 9 s for the brokers
_LONG_AGO = 1_600_000_000
_ORG = "default"


@dataclass
class Reply:
    status: int | None
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Register:
    """A key or a token, which one client writes, and never again after a write in doubt.

    A read must give a value no older than any that was acknowledged, or read, before it was sent.
    """

    kind: str
    secret: str
    values: list
    known: int = 0  # an index into `values`
    lock: threading.Lock = field(default_factory=threading.Lock)

    def reach(self, index):
        with self.lock:
            self.known = max(self.known, index)


class _Stopped(Exception):
    pass


class Clients:
    def __init__(self, rig, receiver, seed):
        self.rig, self._receiver, self._seed = rig, receiver, seed
        [token_file] = rig.cluster.folder.glob("*/data/admin.token")
        self._token, self._scope = token_file.read_text().strip(), any_scope(_ORG)
        self._stopping, self._threads, self._numbers = threading.Event(), [], itertools.count(1)
        self._random = Random(seed)
        self.violations, self.counts = [], Counter()
        self.answered_at = dict.fromkeys(rig.members, 0)  # when its last good write was sent
        self.registers, self.secrets = [], [self._token, receiver.address]
        self.published = {}  # event ids by revision, once acknowledged
        self._ids = {}  # by revision, from whoever saw it first
        self.received = {name: set() for name in ("poll", "batch poll", "stream")}
        self.failed_jobs, self._webhooks = set(), defaultdict(set)

    def __enter__(self):
        target = {"organization": _ORG, "name": "hook", "url": self._receiver.url}
        self.secrets.append(self._insist("POST", "/v1/admin/targets", target).json["secret"])
        ticket = self._insist("POST", "/v1/tickets", {"scopes": [self._scope], "expires": "1d"})
        self.secrets.append(ticket.json["ticket"])
        self._start(self._read_the_stream, ticket.json["ticket"], has_begun := threading.Event())
        assert has_begun.wait(30)
        for name in ("poll", "batch poll"):
            made = self._insist("POST", "/v1/subscriptions", {"scope": self._scope}, key=name[:4])
            self._start(self._listen, name, made.json)
        healthy = self._new_key(self._random)
        for member in self.rig.members:
            self._start(self._beat, member, healthy)
            for work in (self._write_keys, self._read, self._publish, self._issue_tokens):
                self._start(work, member)
        self._insist("PUT", "/v1/watches/healthy", {"expire": 2, "key": healthy})
        self._start(self._fail_jobs)
        return self

    def __exit__(self, *_):
        self._stopping.set()

    def _start(self, work, *arguments):
        def run(random):
            try:
                work(random, *arguments)
            except _Stopped:
                pass
            except Exception:
                self._violation("client", traceback.format_exc())

        self._threads.append(in_background(run, Random(f"{self._seed}/{len(self._threads)}")))

    def _violation(self, kind, details):
        if not self._stopping.is_set():
            self.violations.append(f"{kind}: {details} (at {time.strftime('%X')})")

    def _pause(self, random, seconds, *, may_yield=True):
        while not self._stopping.wait(random.uniform(0.5, 1.5) * seconds):
            if not (may_yield and self.rig.is_starved and random.random() < 0.9):
                return
        raise _Stopped

    def _new_key(self, random):
        self.secrets.append(key := str(uuid.UUID(int=random.getrandbits(128), version=4)))
        return key

    def _route(self, member=None):
        in_rotation = [each for each in self.rig.members if each in self.rig.in_rotation]
        return member if member in in_rotation else self._random.choice(in_rotation)

    def _ask(self, member, method, path, body=None, *, key="", token=None, also=()):
        """One try on a new connection, as curl makes it. None unless it is 2xx or in `also`."""
        member, sent = self._route(member), time.monotonic()
        headers = {
            "Authorization": f"Bearer {token or self._token}",
            "X-EventCanon-Organization": _ORG,
            "Content-Type": "application/json",
            "Idempotency-Key": key,
        }
        try:
            with closing(_connection(member, _PATIENCE_SECONDS)) as connection:
                content = None if body is None else json.dumps(body).encode()
                connection.request(method, path, content, headers if "/v1/" in path else {})
                response = connection.getresponse()
                reply = Reply(response.status, response.read())
        except _BROKEN as error:
            reply = Reply(None, repr(error).encode())
        self.counts["requests"] += 1
        if reply.status in (200, 201, 204, *also):
            if method != "GET":
                self.answered_at[member] = max(self.answered_at[member], sent)
            return reply
        self.counts["refused" if reply.status else "unanswered"] += 1
        if not self._is_excused(member, sent, path, reply):
            asked = f"{method} {path} at {member.url}, after {time.monotonic() - sent:.1f} s"
            self._violation("reset" if b"reset_required" in reply.body else "error", (asked, reply))
        return None

    def _is_excused(self, member, sent, path, reply):
        if reply.status in (None, 503) and sent <= self.rig.excused_until[member]:
            return True
        is_not_repeated = path.startswith(("/v1/admin/", "/v1/watches/"))
        is_in_doubt = reply.status == 503 and b"leader_lost" in reply.body
        return is_not_repeated and is_in_doubt and self.rig.may_have_lost_a_leader(sent)

    def _insist(self, *request, member=None, **details):
        while not (reply := self._ask(member, *request, **details)):
            self._pause(self._random, 0.2)
            member = None
        return reply

    def _write_keys(self, random, member):
        while True:
            register = Register("key", self._new_key(random), [None])
            self.registers.append(register)
            for number in range(random.randint(1, 8)):
                self._pause(random, 0.3)
                value = _LONG_AGO + number if random.random() < 0.7 else None
                register.values.append(value)
                method, query = ("POST", f"?reset={value}") if value else ("DELETE", "")
                if not self._ask(member, method, f"/{register.secret}{query}"):
                    break
                register.reach(number + 1)

    def _issue_tokens(self, random, member):
        terms = {"subject": "passing", "organization": _ORG, "permissions": ["access"]}
        while True:
            self._pause(random, 0.8)
            if not (made := self._ask(member, "POST", "/v1/admin/tokens", terms)):
                continue
            self.secrets.append(made.json["token"])
            self.registers.append(register := Register("token", made.json["token"], [200]))
            self._pause(random, 0.8)
            if random.random() < 0.8:
                register.values.append(401)
                if self._ask(member, "DELETE", f"/v1/admin/tokens/{made.json['id']}"):
                    register.reach(1)

    def _read(self, random, member):
        """Each read has a thread, so that one which waits does not keep the next from asking."""
        slots = threading.Semaphore(40)

        def read(register):
            self.check(register, member)
            slots.release()

        while True:
            self._pause(random, 0.2)
            if self.registers and slots.acquire(blocking=False):
                in_background(read, random.choice(self.registers[-6:]))

    def check(self, register, member=None, kind="stale"):
        """Gives whether there was an answer."""
        oldest = register.known
        if register.kind == "token":
            reply = self._ask(member, "GET", "/v1/whoami", token=register.secret, also=[401])
            value = reply and reply.status
        else:
            reply, value = self._ask(member, "GET", f"/{register.secret}", also=[404]), None
            if reply and reply.status == 200:
                value = datetime.fromisoformat(reply.json["reset"]).timestamp()
        if reply and value in register.values[oldest:]:
            register.reach(register.values.index(value, oldest))
        elif reply:
            self._violation(kind, f"{value} from {member and member.url} for {register}")
        return bool(reply)

    def _publish(self, random, member):
        while True:
            self._pause(random, 0.7)
            is_a_repeat = self.published and random.random() < 0.2
            revision = (
                random.choice([*self.published][-20:]) if is_a_repeat else next(self._numbers)
            )
            body = change(self._scope, revision)
            reply = self._insist("POST", "/v1/events", body, member=member, key=str(revision))
            self._note_event(revision, reply.json["id"])
            self.published[revision] = reply.json["id"]

    def _note_event(self, revision, id):
        if self._ids.setdefault(revision, id) != id:
            self._violation("two events", f"publish {revision} is {self._ids[revision]} and {id}")

    def _receive(self, reader, event):
        revision = int(event["data"]["revision"])
        self._note_event(revision, event["id"])
        self.received[reader].add(revision)
        return revision

    def _listen(self, random, name, subscription):
        """A `poll` acknowledges by a request of its own, and a `batch poll` with the next poll."""
        path, epoch = f"/v1/subscriptions/{subscription['id']}", subscription["epoch"]
        handled, acknowledged = {}, set()
        while True:
            self._pause(random, 0.2)
            if name == "poll":
                if handled:
                    acks = {"epoch": epoch, "receipts": [*handled]}
                    results = self._insist("POST", f"{path}/acks/batch", acks).json["results"]
                    assert {each["status"] for each in results} == {204}, results
                results = [self._insist("GET", f"{path}/events?wait=2&lease=1&max=100").json]
            else:
                mine = {"id": subscription["id"], "epoch": epoch, "acks": [*handled]}
                polls = "/v1/batch/polls?wait=2&lease=1&max=100"
                results = self._insist("POST", polls, {"subscriptions": [mine]}).json["results"]
            acknowledged.update(handled.values())
            handled = {}
            for result in results:
                if result.get("epoch", epoch) != epoch or result.get("status", 200) != 200:
                    self._violation("reset", f"the {name} got {result}")
                for each in result.get("deliveries", ()):
                    revision = handled[each["receipt"]] = self._receive(name, each["event"])
                    if revision in acknowledged:
                        self._violation("lost", f"the {name}'s ack of publish {revision}")

    def _read_the_stream(self, random, ticket, has_begun):
        last_id = ""
        while True:
            transcript = Transcript(last_id)
            with suppress(*_BROKEN), closing(_connection(self._route(), 3)) as connection:
                connection.request("GET", f"/v1/stream?ticket={ticket}&last_event_id={last_id}")
                response = connection.getresponse()
                assert response.status == 200, response.read()
                while data := response.read1():
                    transcript.feed(data)
                    for reason in (each for each in transcript.seen if isinstance(each, str)):
                        if has_begun.is_set():
                            self._violation("reset", f"the stream was told {reason!r}")
                        has_begun.set()
                    for event in transcript.events:
                        if int(event["data"]["revision"]) in self.received["stream"]:
                            self._violation("two events", f"the stream repeats {event['data']}")
                        self._receive("stream", event)
                    transcript.seen, transcript.events = [], []
            last_id = transcript.last_id
            self._pause(random, 0.1)

    def _beat(self, random, member, key):
        while True:
            self._ask(member, "POST", f"/{key}")
            self._pause(random, 0.4, may_yield=False)

    def _fail_jobs(self, random):
        """Half of them say so, and half fall silent."""
        for number in itertools.count():
            self._pause(random, 1)
            name, key, is_silent = f"job-{number}", self._new_key(random), number % 2
            rules = {"expire": 0.3 if is_silent else "1d", "key": key}
            self._insist("PUT", f"/v1/watches/{name}", rules)
            if not is_silent:
                self._insist("DELETE", f"/{key}?exit=1")
            self.failed_jobs.add(name)

    def alerts(self):
        """By watch, the ids of its webhooks. One that is sent again has the same id."""
        while self._receiver.requests:
            request = self._receiver.requests.pop()
            with suppress(json.JSONDecodeError):  # its sender was killed halfway
                for alert in request.json["data"]["alerts"]:
                    self._webhooks[alert["name"]].add(request.headers["webhook-id"])
        return self._webhooks


def _connection(member, seconds):
    return http.client.HTTPConnection("127.0.0.1", member.port, timeout=seconds)
