"""Thousands of polls or streams waiting at once."""

import re
import select
import time
from collections.abc import Sequence
from contextlib import ExitStack

from bench.connection import REPLY_SECONDS, Address, Connection, Response
from bench.errors import require
from bench.harness import Bench

_PARKED_AT_A_TIME = 2_000


class Crowd(ExitStack):
    """Connections that each hold one poll or stream, until the `with` block ends."""

    def __init__(self, bench: Bench, address: Address) -> None:
        super().__init__()
        self._bench, self._address = bench, address
        self._connections: list[Connection] = []
        self._replies = self.enter_context(select.epoll())

    def park(self, polls: Sequence[bytes]) -> None:
        """Send the polls, and wait until the server has taken them all in."""
        self.connect(polls)
        self.check_waiting()

    def connect(self, requests: Sequence[bytes]) -> None:
        for number, request in enumerate(requests, 1):
            connection = self.enter_context(Connection(self._address))
            connection.send(request)
            self._connections.append(connection)
            self._replies.register(connection, select.EPOLLIN | select.EPOLLONESHOT)
            # In steps, since a burst may overflow a listen queue or a mailbox.
            if number % _PARKED_AT_A_TIME == 0 or number == len(requests):
                self._bench.settle()

    def read_streams(self, mark: re.Pattern[bytes]) -> list[bytes]:
        """What each has been sent, through this mark. From then on they count as waiting."""
        received = [connection.stream_until(mark) for connection in self._connections]
        for connection in self._connections:
            self._replies.modify(connection, select.EPOLLIN | select.EPOLLONESHOT)
        return received

    def check_waiting(self) -> None:
        answered = self._replies.poll(0)
        require(not answered, f"{self._address.name} answered polls that should have waited")

    def wake(self, publish: bytes, statuses: Sequence[int]) -> tuple[float, list[Response]]:
        """Publish; give the milliseconds until the last poll has its reply, and the replies."""
        took = self.time_to_the_last(publish, statuses)
        return took, [connection.receive() for connection in self._connections]

    def time_to_the_last(self, publish: bytes, statuses: Sequence[int]) -> float:
        """Publish; give the milliseconds until every connection has something to read.

        Replies are read after the clock has stopped: reading them takes Python about as long
        as sending them takes a server.
        """
        waiting = len(self._connections)
        with Connection(self._address) as publisher:
            began = time.perf_counter()
            publisher.send(publish)
            while waiting:
                # Asleep in epoll, this process would cost the server a wake-up for each reply.
                time.sleep(0.0005)
                waiting -= len(self._replies.poll(0))
                late = time.perf_counter() > began + REPLY_SECONDS
                require(not late, f"{waiting} polls had no reply within {REPLY_SECONDS} s")
            took = time.perf_counter() - began
            publisher.receive().expect(*statuses)
        return took * 1e3
