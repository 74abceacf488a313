"""HTTP/2 frame by frame, without TLS, for a server that runs in the test's own Trio run."""

from collections import defaultdict

import h2.events
from h2.config import H2Configuration
from h2.connection import H2Connection

from tests.http.front.wire import Wire, until


class Http2(Wire):
    def __init__(self, port, *, grants_window=True):
        super().__init__(port)
        self.h2 = H2Connection(H2Configuration(validate_outbound_headers=False))
        self.statuses, self.bodies = {}, defaultdict(bytes)
        self.finished, self.was_reset = set(), set()
        self._grants_window = grants_window

    async def begin(self):
        self.h2.initiate_connection()
        await self.flush()

    def open(self, method, path, account=None, fields=(), *, end=True):
        head = [(":method", method), (":scheme", "http"), (":authority", "x"), (":path", path)]
        head += [*(account.headers.items() if account else ()), *fields]
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, head, end_stream=end)
        return stream

    async def flush(self):
        await self.send(self.h2.data_to_send())
        self.take_in()

    def take_in(self):
        data, self.received = self.read().received, b""
        for event in self.h2.receive_data(data):
            match event:
                case h2.events.ResponseReceived(stream_id=stream):
                    self.statuses[stream] = int(dict(event.headers)[b":status"])
                case h2.events.DataReceived(stream_id=stream):
                    self.bodies[stream] += event.data
                    if self._grants_window:
                        self.h2.acknowledge_received_data(len(event.data), stream)
                case h2.events.StreamEnded(stream_id=stream):
                    self.finished.add(stream)
                case h2.events.StreamReset(stream_id=stream):
                    self.was_reset.add(stream)
        assert not self.offer(self.h2.data_to_send())
        return self

    async def status(self, stream):
        """Once the reply is whole; None if the stream was reset."""
        await self.flush()
        await until(lambda: stream in self.take_in().finished | self.was_reset or self.ended)
        assert not self.ended, "the connection was closed"
        return self.statuses[stream] if stream in self.finished else None
