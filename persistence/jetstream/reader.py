"""Reads the whole stream in order, through a consumer that lasts as long as the connection."""

from collections import deque
from collections.abc import Callable

from nats.aio.msg import Msg

from tocsin.persistence.jetstream.connection import Connection

HEARTBEAT_SECONDS = 1
_NANOSECONDS = 1_000_000_000
# Flow control keeps the broker well under this.
_MOST_BUFFERED_BYTES = 128 * 2**20

Message = tuple[int, bytes]  # its sequence in the stream, and its payload


class Reader:
    """A sequence that is skipped here is missing from the stream, not just lost on the way."""

    def __init__(self, connection: Connection, on_message: Callable[[], None]) -> None:
        self.heard = 0  # counts every sign of the consumer's life
        self._connection, self._on_message = connection, on_message
        # A string is a flow-control subject, to answer once the messages before it are taken.
        self._buffer: deque[Message | str] = deque()
        self._buffered_bytes = self._delivered = 0

    async def open(self, stream: str, first_sequence: int) -> None:
        config = {
            "deliver_subject": await self._connection.listen(self._receive),
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": max(first_sequence, 1),
            "ack_policy": "none",
            "max_deliver": 1,
            "flow_control": True,
            "idle_heartbeat": HEARTBEAT_SECONDS * _NANOSECONDS,
            "inactive_threshold": 5 * _NANOSECONDS,
            "mem_storage": True,
            "num_replicas": 1,
        }
        request = {"stream_name": stream, "config": config}
        await self._connection.ask(f"CONSUMER.CREATE.{stream}", request)

    @property
    def empty(self) -> bool:
        return not self._buffer

    def take(self, about_bytes: int) -> list[Message]:
        """The oldest messages, if there are any."""
        messages, size, buffer = [], 0, self._buffer
        while buffer and size < about_bytes:
            item = buffer.popleft()
            if isinstance(item, str):
                self._connection.publish(item)
            else:
                messages.append(item)
                size += _weight(item[1])
        self._buffered_bytes -= size
        return messages

    async def _receive(self, message: Msg) -> None:
        self.heard += 1
        if message.reply.startswith("$JS.ACK."):
            self._on_delivery(message)
        elif go_on := message.reply or (message.headers or {}).get("Nats-Consumer-Stalled"):
            self._buffer.append(go_on)
        else:
            return
        self._on_message()

    def _on_delivery(self, message: Msg) -> None:
        tokens = message.reply.split(".")
        # The longer form begins with a domain and an account.
        sequence, delivery = tokens[5:7] if len(tokens) == 9 else tokens[7:9]
        if int(delivery) != self._delivered + 1 or self._buffered_bytes > _MOST_BUFFERED_BYTES:
            self._connection.fail("a message was dropped on its way from the broker")
            return
        self._delivered += 1
        self._buffered_bytes += _weight(message.data)
        self._buffer.append((int(sequence), message.data))


def _weight(payload: bytes) -> int:
    return len(payload) + 100
