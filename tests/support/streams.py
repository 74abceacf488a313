"""Reading a stream as an EventSource does: over HTTP, or straight from the hub."""

import json
from contextlib import asynccontextmanager

import trio
import trio.testing

from tests.http.front.wire import until
from tests.support.calls import body
from tocsin.actors.runtime.system import Awaited
from tocsin.actors.streams.hub import Stream


class Transcript:
    """`seen` has each event's revision, and each reset's reason."""

    def __init__(self, last_id=""):
        self.seen, self.events, self.comments, self.last_id = [], [], [], last_id
        self.ended = False
        self._rest, self._fields, self._id = b"", {}, ""

    def feed(self, data):
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            name, _, value = line.decode().partition(": ")
            if not line:
                self._dispatch()
            elif name:
                self._fields[name] = value
            else:
                self.comments.append(value)

    def _dispatch(self):
        fields, self._fields = self._fields, {}
        self.last_id, data = fields["id"], json.loads(fields["data"])
        if fields.get("event") == "reset":
            self.seen.append(data["reason"])
        else:
            assert "event" not in fields
            self.events.append(data)
            self.seen.append(int(data["data"]["revision"]))

    async def after(self, count):
        await until(lambda: len(self.seen) >= count or self.ended)
        return self.seen

    async def end(self):
        """The server's last word."""
        await until(lambda: self.ended)
        return self.comments[-1]


async def ticket_for(user, *scopes, **details):
    reply = await user.request("POST", "/v1/tickets", {"scopes": scopes, **details})
    return body(reply, 201)["ticket"]


@asynccontextmanager
async def streaming(http, last_id=None, headers=(), **query):
    headers = dict(headers) | ({"Last-Event-ID": last_id} if last_id else {})
    async with (
        http.stream("GET", "/v1/stream", params=query, headers=headers) as reply,
        trio.open_nursery() as nursery,
    ):
        assert reply.status_code == 200, await reply.aread()
        transcript = Transcript(last_id)
        transcript.reply = reply

        async def read():
            async for data in reply.aiter_bytes():
                transcript.feed(data)
            transcript.ended = True

        nursery.start_soon(read)
        yield transcript
        nursery.cancel_scope.cancel()


class Direct(Transcript):
    """The outlet and the permit of a stream that has no connection."""

    stalled = False

    def start(self, hub, scopes):
        self.stream = Stream(hub, scopes, self, self.last_id.encode())
        self.stream.start(self)

    def check(self):
        pass

    def send(self, data):
        self.feed(data)
        return not self.stalled

    def finish(self, data):
        self.feed(data)
        self.close()

    def close(self):
        self.ended = True
        self.stream.stop()


async def open_direct(actors, *scopes, last_id="", organization="acme"):
    actors.streams.prepare(scopes, organization, caller := Awaited())
    for refusal in filter(None, await caller.reply()):
        raise refusal
    reader = Direct(last_id)
    reader.start(actors.streams, scopes)
    await trio.testing.wait_all_tasks_blocked()
    return reader
