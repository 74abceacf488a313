"""Creates the stream of events, and checks that one which is there already is fit for them."""

import logging
import secrets
from dataclasses import dataclass
from typing import Any

from tocsin.persistence.jetstream.connection import Connection
from tocsin.persistence.jetstream.errors import ACCOUNT_FULL, LinkError, Refused
from tocsin.persistence.jetstream.settings import BrokerSettings

log = logging.getLogger(__name__)

DEFAULT_MAX_BYTES = 10 * 2**30
_LEAST_MAX_BYTES = 2**20
_OURS = "Tocsin event log "
_NOT_FOUND, _OVER_LIMIT_PER_STREAM = 10059, 10122


@dataclass(frozen=True)
class StreamState:
    identity: str  # the description: `created` changes without cause, and 2.9 has no metadata
    last_sequence: int
    size_bytes: int
    max_bytes: int | None
    largest_message: int
    replicated: bool


class Stream:
    def __init__(self, connection: Connection, settings: BrokerSettings, retention_ms: int) -> None:
        self._connection, self._settings = connection, settings
        self._max_age_ns = retention_ms * 1_000_000
        self._made_room = False

    async def prepare(self) -> StreamState:
        """Create it if it is missing. One that somebody else made is never changed."""
        try:
            config = (await self._ask("INFO"))["config"]
        except Refused as refusal:
            if refusal.code != _NOT_FOUND:
                raise
            await self._create()
        else:
            if _is_ours(config):
                await self._update(config)
        return await self.state()

    async def state(self) -> StreamState:
        info = await self._ask("INFO")
        config, state = info["config"], info["state"]
        if problem := self._problem(config):
            raise LinkError(
                f"stream {self._settings.stream} is unfit: {problem};"
                " change that, or name another stream with --nats-stream"
            )
        replicated = config["num_replicas"] > 1
        if replicated and not info.get("cluster", {}).get("leader"):
            raise LinkError("the stream has no leader")
        sizes = (self._connection.max_payload, config.get("max_msg_size", -1))
        largest = min(size for size in sizes if size > 0)
        identity = config.get("description", "")
        max_bytes = config["max_bytes"] if config["max_bytes"] > 0 else None
        return StreamState(
            identity, state["last_seq"], state["bytes"], max_bytes, largest, replicated
        )

    async def make_room(self, refusal: Refused) -> None:
        """Shrink a stream that takes up all of its account's storage, once for each connection.

        The broker checks the account's limit first, so such a stream would never drop a message.
        """
        if refusal.code != ACCOUNT_FULL or self._made_room:
            return
        info = await self._ask("INFO")
        config = info["config"]
        smaller = config["max_bytes"] * 15 // 16
        if _is_ours(config) and 0 < smaller < info["state"]["bytes"]:
            self._made_room = True
            await self._ask("UPDATE", config | {"max_bytes": smaller})
            log.warning("the account is full: the stream is lowered to %d bytes", smaller)

    async def _create(self) -> None:
        settings = self._settings
        config: dict[str, Any] = {
            "name": settings.stream,
            "description": _OURS + secrets.token_hex(16),
            "subjects": [settings.subject],
            "retention": "limits",
            "storage": "file",
            "discard": "old",
            "max_age": self._max_age_ns,
            "max_bytes": settings.max_bytes or DEFAULT_MAX_BYTES,
            "num_replicas": settings.replicas,
        }
        while True:
            try:
                await self._ask("CREATE", config)
            except Refused as refusal:
                # The broker reserves the whole size, which a small disk or account does not have.
                fixed = settings.max_bytes or config["max_bytes"] < 2 * _LEAST_MAX_BYTES
                if fixed or not _lacks_room(refusal):
                    raise
                config["max_bytes"] //= 2
            else:
                size = config["max_bytes"] // 2**20
                log.info("created stream %s, which holds up to %d MiB", settings.stream, size)
                return

    async def _update(self, config: dict[str, Any]) -> None:
        """Limits only grow: to lower one would drop events that another process counts on."""
        asked = {
            "max_age": self._max_age_ns,
            "max_bytes": self._settings.max_bytes or 0,
            "num_replicas": self._settings.replicas,
        }
        raised = {name: value for name, value in asked.items() if 0 < config[name] < value}
        wanted = config | raised | {"discard": "old"}  # 0.1.0 made it refuse new messages instead
        if wanted != config:
            await self._ask("UPDATE", wanted)

    def _problem(self, config: dict[str, Any]) -> str | None:
        subject, replicas = self._settings.subject, self._settings.replicas
        too_brief = 0 < config["max_age"] < self._max_age_ns
        problems = {
            f"its subjects lack {subject}": subject not in config.get("subjects", ()),
            "its storage is not file": config["storage"] != "file",
            "its retention is not limits": config["retention"] != "limits",
            "it has max_msgs_per_subject": config.get("max_msgs_per_subject", -1) > 0,
            "its max_age is under --event-retention": too_brief,
            f"it has fewer than {replicas} replicas": config["num_replicas"] < replicas,
            "it has no_ack": config.get("no_ack"),
            "it is sealed": config.get("sealed"),
            "it has sources": config.get("sources"),
        }
        return next((problem for problem, found in problems.items() if found), None)

    async def _ask(self, operation: str, request: Any = None) -> dict[str, Any]:
        return await self._connection.ask(f"STREAM.{operation}.{self._settings.stream}", request)


def _is_ours(config: dict[str, Any]) -> bool:
    return str(config.get("description", "")).startswith(_OURS)


def _lacks_room(refusal: Refused) -> bool:
    # A cluster has one code for every failure to place a stream, so only the words tell.
    return refusal.code == _OVER_LIMIT_PER_STREAM or "insufficient storage" in str(refusal)
