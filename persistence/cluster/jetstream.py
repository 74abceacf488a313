"""The cluster's stream on JetStream.

There is no consumer, which would have to be made anew whenever a broker fails. The stream
republishes each message that it stores, and whatever a member misses it fetches by sequence.
"""

import itertools
import logging
import math
import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import trio
from nats.aio.msg import Msg

from tocsin.persistence.cluster.ports import Bounds, Fenced
from tocsin.persistence.cluster.settings import ClusterSettings
from tocsin.persistence.errors import StorageError
from tocsin.persistence.jetstream.connection import Connection, connected, read_answer
from tocsin.persistence.jetstream.creation import create_stream, halvings
from tocsin.persistence.jetstream.errors import Code, LinkError, Refused, first_cause
from tocsin.persistence.jetstream.stream import check_leader

log = logging.getLogger(__name__)

_OURS = "Tocsin cluster log "
_REPLICAS = 3
_ANSWER_SECONDS, _LOOK_SECONDS, _CHANGE_SECONDS = 1, 0.5, 5
_RECONNECT_SECONDS = 0.05
_SHUN_SECONDS = 10  # a broker that could not be reached is tried last
_REPLICAS_EVERY_SECONDS = 5
_SIZES = (-1, *halvings(8 * 2**30, 16 * 2**20))  # no limit, unless the account demands one


class _Stored(msgspec.Struct):
    data: bytes = b""


class _Question:
    __slots__ = ("answer", "answered", "reply")

    def __init__(self, reply: str) -> None:
        self.reply, self.answered = reply, trio.Event()
        self.answer: bytes | None = None


class JetStreamLink:
    def __init__(self, settings: ClusterSettings, fingerprint: str) -> None:
        self.largest_message = 0
        self._settings, self._description = settings, _OURS + fingerprint
        self._prefix = f"tocsin-cluster.{settings.name}"
        self._connection: Connection | None = None
        self._inbox, self._numbers = "", itertools.count()
        self._requests: dict[str, _Question] = {}
        self._fault = ""
        self._tried = trio.Event()
        self._failing_since = math.inf
        self._config: dict[str, Any] = {}
        self._clustered, self._next_replicas_at = False, -math.inf

    async def run(
        self, on_stored: Callable[[int, bytes], None], on_said: Callable[[bytes], None]
    ) -> None:
        async def receive_stored(message: Msg) -> None:
            sequence = (message.headers or {}).get("Nats-Sequence", "")
            if sequence.isdecimal():
                on_stored(int(sequence), message.data)

        async def receive_said(message: Msg) -> None:
            on_said(message.data)

        addresses = list(self._settings.broker.addresses)
        random.shuffle(addresses)
        shunned_until = {each.url: 0.0 for each in addresses}
        while True:
            now = trio.current_time()
            address = min(addresses, key=lambda each: max(shunned_until[each.url], now))
            addresses.remove(address)
            addresses.append(address)
            shunned_until[address.url] = now + _SHUN_SECONDS
            try:
                async with connected(self._settings.broker, address) as connection:
                    self._inbox = await connection.listen(self._receive_answer, ".*")
                    await connection.subscribe(f"{self._prefix}.stored", receive_stored)
                    await connection.subscribe(f"{self._prefix}.members", receive_said)
                    shunned_until[address.url] = 0
                    self._connection, self._failing_since = connection, math.inf
                    self._tried.set()
                    await trio.sleep_forever()
            except* LinkError as faults:
                self._disconnect(f"{address.url}: {first_cause(faults)}")
            await trio.sleep(_RECONNECT_SECONDS)

    def _disconnect(self, fault: str) -> None:
        self._connection, self._fault = None, fault
        self._tried.set()
        for request in self._requests.values():
            request.answered.set()

    def say(self, message: bytes) -> None:
        if self._connection:
            self._connection.publish(f"{self._prefix}.members", message)

    async def append(self, message: bytes, after: int | None) -> None:
        fence = None if after is None else {"Nats-Expected-Last-Sequence": str(after)}
        try:
            stored = await self._answer(self._send(f"{self._prefix}.log", message, fence))
        except Refused as refusal:
            if refusal.code != Code.WRONG_SEQUENCE:
                raise
            fence_at = str(refusal).rpartition(" ")[2]
            if after is not None and fence_at.isdecimal() and int(fence_at) < after:
                await self._delete_if_purged_too_far(after)
            raise Fenced from None
        if after is not None and stored.get("seq") != after + 1:
            raise Fenced  # it is sealed for another sequence, so nobody can read it

    async def _delete_if_purged_too_far(self, end: int) -> None:
        """A purge past the end moves the sequences on, and nats-server 2.9 leaves the fence behind.

        No entry can be added to such a stream, and `bounds` makes a new one. It has one entry at
        most, whereas a stream that is worth keeping has several, in its snapshot.
        """
        bounds = await self.bounds()
        if bounds.first >= bounds.last == end:
            log.warning("stream %s was purged past its end; making it anew", self._settings.stream)
            await self._ask("DELETE")

    async def bounds(self) -> Bounds:
        if not self._tried.is_set():
            await self._tried.wait()
        try:
            info = await self._ask("INFO", seconds=_LOOK_SECONDS)
        except Refused as refusal:
            if refusal.code != Code.NO_STREAM:
                raise
            info = await self._create()
        self._check(config := info["config"])
        self._config, self._clustered = config, bool(info.get("cluster", {}).get("name"))
        self.largest_message = self._connected().largest_message(config)
        check_leader(info)
        first, last = max(info["state"]["first_seq"], 1), info["state"]["last_seq"]
        if last == 0:  # nats-server 2.9 takes a fence at 0 for no fence
            await self.append(b"", None)
            last = 1
        return Bounds(first, last, bool(info["state"].get("num_deleted")))

    def _check(self, config: dict[str, Any]) -> None:
        name, description = self._settings.stream, config.get("description", "")
        if not description.startswith(_OURS):
            raise StorageError(f"the broker's stream {name} is not a cluster's; see --cluster-name")
        if description != self._description:
            raise StorageError(
                f"TOCSIN_CLUSTER_SECRET is not the secret of the cluster in stream {name}"
            )

    async def fetch(self, first: int, last: int) -> list[bytes | None]:
        subject = self._api("MSG.GET")
        requests = [self._send(subject, b'{"seq":%d}' % each) for each in range(first, last + 1)]
        try:
            return [await self._fetched(request) for request in requests]
        finally:
            for request in requests:
                self._requests.pop(request.reply, None)

    async def _fetched(self, request: _Question) -> bytes | None:
        try:
            return msgspec.convert((await self._answer(request))["message"], _Stored).data
        except Refused as refusal:
            if refusal.code != Code.NO_MESSAGE:
                raise
            return None

    async def trim(self, before: int) -> None:
        await self._ask("PURGE", {"seq": before})

    async def add_replicas(self) -> None:
        config, now = self._config, trio.current_time()
        if not self._clustered or now < self._next_replicas_at:
            return
        self._next_replicas_at = now + _REPLICAS_EVERY_SECONDS
        for replicas in range(_REPLICAS, config["num_replicas"], -1):
            with suppress(Refused):
                await self._ask("UPDATE", config | {"num_replicas": replicas})
                log.info("the cluster's stream has grown to %d replicas", replicas)
                return

    async def _create(self) -> dict[str, Any]:
        subject = f"{self._prefix}.log"
        config = {
            "name": self._settings.stream,
            "description": self._description,
            "subjects": [subject],
            "republish": {"src": subject, "dest": f"{self._prefix}.stored"},
            "discard": "new",
        }
        info = await create_stream(self._ask, config, range(_REPLICAS, 0, -1), _SIZES)
        replicas = info["config"]["num_replicas"]
        level = logging.INFO if replicas == _REPLICAS else logging.WARNING
        log.log(level, "stream %s has %d of 3 replicas", self._settings.stream, replicas)
        return info

    def _api(self, operation: str) -> str:
        return f"{self._settings.broker.api_prefix}.STREAM.{operation}.{self._settings.stream}"

    async def _ask(
        self, operation: str, body: Any = None, seconds: float = _CHANGE_SECONDS
    ) -> dict[str, Any]:
        payload = b"" if body is None else msgspec.json.encode(body)
        return await self._answer(self._send(self._api(operation), payload), seconds)

    def _connected(self) -> Connection:
        if self._connection is None:
            raise LinkError(self._fault)
        return self._connection

    def _send(
        self, subject: str, payload: bytes, headers: dict[str, str] | None = None
    ) -> _Question:
        connection, request = self._connected(), _Question(f"{self._inbox}.{next(self._numbers)}")
        self._requests[request.reply] = request
        connection.publish(subject, payload, request.reply, headers)
        return request

    async def _receive_answer(self, message: Msg) -> None:
        if request := self._requests.get(message.subject):
            request.answer = message.data
            request.answered.set()

    async def _answer(self, request: _Question, seconds: float = _ANSWER_SECONDS) -> dict[str, Any]:
        began = trio.current_time()
        try:
            if request.answer is None:
                with trio.move_on_after(seconds):
                    await request.answered.wait()
        finally:
            del self._requests[request.reply]
        try:
            if request.answer is None:
                self._connected()
                raise LinkError("the broker gives no answer")
            if not request.answer:  # the broker's "no responders"
                raise LinkError("JetStream is off, or has no quorum")
            answer = read_answer(request.answer)
        except LinkError as error:
            self._note_failure(error, began)
            raise
        self._failing_since = math.inf
        return answer

    def _note_failure(self, error: LinkError, began: float) -> None:
        """Try another broker if this one keeps failing: it may be frozen, or cut off."""
        if isinstance(error, Refused) and error.code in (Code.NO_MESSAGE, Code.WRONG_SEQUENCE):
            self._failing_since = math.inf
            return
        self._failing_since = min(self._failing_since, began)
        if self._connection and trio.current_time() - self._failing_since >= _ANSWER_SECONDS:
            self._connection.fail(str(error))
