"""Creates the stream of events, and checks that one which is there already is fit for them."""

import logging
import secrets
from dataclasses import dataclass
from typing import Any

from tocsin.persistence.jetstream.connection import Connection
from tocsin.persistence.jetstream.creation import create_stream, halvings
from tocsin.persistence.jetstream.errors import Code, LinkError, Refused
from tocsin.persistence.jetstream.settings import BrokerSettings

log = logging.getLogger(__name__)

_DEFAULT_SIZES = halvings(10 * 2**30, 2**20)
_DEFAULT_REPLICAS = (3, 1)  # two would stop whenever either broker does
_OURS = "Tocsin event log "


@dataclass(frozen=True)
class StreamState:
    identity: str  # its description, since `created` is not stable and 2.9 has no metadata
    last_sequence: int
    size_bytes: int
    max_bytes: int | None
    largest_message: int
    replicated: bool


class EventStream:
    def __init__(self, connection: Connection, settings: BrokerSettings, retention_ms: int) -> None:
        self._connection, self._settings = connection, settings
        self._max_age_ns = retention_ms * 1_000_000
        self._made_room = False

    async def prepare(self) -> StreamState:
        """Create it if it is missing. One that somebody else made is never changed."""
        try:
            config = (await self._ask("INFO"))["config"]
        except Refused as refusal:
            if refusal.code != Code.NO_STREAM:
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
        check_leader(info)
        return StreamState(
            identity=config.get("description", ""),
            last_sequence=state["last_seq"],
            size_bytes=state["bytes"],
            max_bytes=config["max_bytes"] if config["max_bytes"] > 0 else None,
            largest_message=self._connection.largest_message(config),
            replicated=config["num_replicas"] > 1,
        )

    async def make_room(self, refusal: Refused) -> None:
        """Shrink a stream that takes up all of its account's storage, once for each connection.

        The broker checks the account's limit first, so such a stream would never drop a message.
        """
        if refusal.code != Code.ACCOUNT_FULL or self._made_room:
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
        config = {
            "name": settings.stream,
            "description": _OURS + secrets.token_hex(16),
            "subjects": [settings.subject],
            "discard": "old",
            "max_age": self._max_age_ns,
        }
        replicas = [settings.replicas] if settings.replicas else _DEFAULT_REPLICAS
        sizes = [settings.max_bytes] if settings.max_bytes else _DEFAULT_SIZES
        made = (await create_stream(self._ask, config, replicas, sizes))["config"]
        size, copies = made["max_bytes"] // 2**20, made["num_replicas"]
        log.info("created stream %s: up to %d MiB, replicas: %d", settings.stream, size, copies)

    async def _update(self, config: dict[str, Any]) -> None:
        """Limits only grow: to lower one would drop events that another process counts on."""
        asked = {
            "max_age": self._max_age_ns,
            "max_bytes": self._settings.max_bytes or 0,
            "num_replicas": self._settings.replicas or 1,
        }
        raised = {name: value for name, value in asked.items() if 0 < config[name] < value}
        wanted = config | raised | {"discard": "old"}  # 0.1.0 made it refuse new messages instead
        if wanted != config:
            await self._ask("UPDATE", wanted)

    def _problem(self, config: dict[str, Any]) -> str | None:
        subject, replicas = self._settings.subject, self._settings.replicas or 1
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


def check_leader(info: dict[str, Any]) -> None:
    """A replica may answer while there is none, with a state that is out of date."""
    if info["config"]["num_replicas"] > 1 and not info.get("cluster", {}).get("leader"):
        raise LinkError("the stream has no leader")


def _is_ours(config: dict[str, Any]) -> bool:
    return str(config.get("description", "")).startswith(_OURS)
