"""Which sockets are ready: epoll itself where there is one, as `selectors` adds 5% to a beat."""

import select
import selectors
import sys
from select import POLLIN, POLLOUT
from typing import Protocol

# epoll has the same two values.
READABLE, WRITABLE = POLLIN, POLLOUT


class Poller(Protocol):
    def register(self, descriptor: int, events: int, /) -> None: ...
    def modify(self, descriptor: int, events: int, /) -> None: ...
    def unregister(self, descriptor: int, /) -> None: ...
    def poll(self, timeout: float, /) -> list[tuple[int, int]]: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...


class PortablePoller:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self.fileno, self.close = self._selector.fileno, self._selector.close  # type: ignore[attr-defined,unused-ignore]

    def register(self, descriptor: int, events: int, /) -> None:
        wanted = selectors.EVENT_READ if events == READABLE else selectors.EVENT_WRITE
        self._selector.register(descriptor, wanted, events)

    def modify(self, descriptor: int, events: int, /) -> None:
        self.unregister(descriptor)
        self.register(descriptor, events)

    def unregister(self, descriptor: int, /) -> None:
        self._selector.unregister(descriptor)

    def poll(self, timeout: float, /) -> list[tuple[int, int]]:
        return [(key.fd, key.data) for key, _ in self._selector.select(timeout)]


def new_poller() -> Poller:
    if sys.platform == "linux":
        return select.epoll()
    return PortablePoller()
