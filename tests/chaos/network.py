"""The wire between two processes, as a loopback proxy that can be made to fail."""

import socket
import threading
from contextlib import suppress


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


class Wire:
    """Carries connections to `target`. What is held arrives late, even if its sender has gone."""

    def __init__(self, target):
        self._target, self._ends = target, set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._there, self._back = threading.Event(), threading.Event()
        self.mend()
        in_background(self._accept)

    def hold(self):
        self._there.clear()
        self._back.clear()

    def hold_replies(self):
        self._back.clear()

    def refuse(self):
        self._refusing = True
        for end in list(self._ends):
            _hang_up(end)

    def mend(self):
        self._refusing = False
        self._there.set()
        self._back.set()

    def close(self):
        _hang_up(self._listener)
        self._listener.close()
        self.refuse()
        self.mend()

    def _accept(self):
        with suppress(OSError):
            while True:
                in_background(self._connect, self._listener.accept()[0])

    def _connect(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._target)) as far:
            self._ends |= {near, far}
            if not self._refusing:
                replies = in_background(_carry, far, near, self._back)
                _carry(near, far, self._there)
                replies.join()
            self._ends -= {near, far}


def _carry(source, sink, is_open):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**16):
            is_open.wait()
            sink.sendall(data)
    is_open.wait()
    _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
