"""Servers at one frozen time: with the lane and without, over TLS, and through a standby."""

import re
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from anyio.from_thread import start_blocking_portal
from trio.testing import MockClock

from tests.http.front.wire import KEY, Wire, call, certify, poll, request, until
from tests.support.accounts import change
from tests.support.forwarding import standby_of
from tests.support.in_process import running_server
from tocsin import __version__

# Stand-ins, each as long as the real thing, for what the two servers make up for themselves.
TOKEN, SUBSCRIPTION = "tocsin_" + "T" * 43, "esub_" + "1" * 30
EPOCH, RECEIPT, FRESH = "e" * 64, "edlv_" + "2" * 30, "FRESH-KEY"
SCOPE = {"source": "shop", "owner_organization": "acme", "resource": "store_" + "3" * 30}
_MADE_UP = re.compile(rb"[0-9a-f]{64}|(?<=_)[0-9]{30}")


class _Side:
    def __init__(self, account, front, trust):
        self.server, self.account, self.trust, self.rounds = front, account, trust, 0

    async def converse(self, pieces):
        """From the same state each time: one event handed out, one waiting, and no key."""
        self.rounds += 1
        account, fresh = self.account, f"{self.rounds:09}"
        connect = partial(Wire, self.server.port, tls=self.trust)
        with connect() as aside, connect() as wire:
            subscribe = call(account, "POST", "/v1/subscriptions", {"scope": SCOPE}, key=fresh)
            subscription = (await aside.ask(subscribe)).json()
            events = [{**change(SCOPE), "idempotency_key": f"{fresh}/{n}"} for n in range(2)]
            await aside.ask(call(account, "POST", "/v1/batch/events", {"events": events}))
            [delivery] = (await aside.ask(poll(account, subscription, "?max=1"))).json()[
                "deliveries"
            ]
            data = b"".join(pieces)
            for stand_in, real in {
                TOKEN: account.token,
                SUBSCRIPTION: subscription["id"],
                EPOCH: subscription["epoch"],
                RECEIPT: delivery["receipt"],
                FRESH: fresh,
            }.items():
                data = data.replace(stand_in.encode(), real.encode())

            for piece in pieces:
                await wire.send(data[: len(piece)])
                data = data[len(piece) :]
            wire.shut()
            replies = await wire.rest()

            look = call(account, "GET", "/v1/inspection"), request("GET", f"/{KEY}")
            state = [await aside.ask(each) for each in look]
            await aside.ask(call(account, "DELETE", f"/v1/subscriptions/{subscription['id']}"))
            await aside.ask(request("DELETE", f"/{KEY}"))
        await until(lambda: self.server.lane.statistics().connections == 0)
        return [replace(each, body=_MADE_UP.sub(b"?", each.body)) for each in replies + state]


@asynccontextmanager
async def _side(folder, express, forwarded=False, secure=False):
    folder.mkdir()
    tls, trust = certify(folder) if secure else ({}, None)
    async with (
        running_server(folder, express=express, poll_wait=0, **tls) as server,
        standby_of(server, express=express) if forwarded else nullcontext(server) as front,
    ):
        yield _Side(server.account(), front, trust)


@contextmanager
def both_ways(folder):
    """Gives a function that sends pieces to all, checks that they agree, and returns the replies.

    The state that the pieces leave behind must agree as well.
    """
    with (
        start_blocking_portal("trio", {"clock": MockClock()}) as portal,
        portal.wrap_async_context_manager(_side(folder / "express", True)) as express,
        portal.wrap_async_context_manager(_side(folder / "plain", False)) as plain,
        portal.wrap_async_context_manager(_side(folder / "standby", True, True)) as standby,
        portal.wrap_async_context_manager(_side(folder / "tls", True, secure=True)) as secure,
    ):
        yield partial(portal.call, _compare, express, plain, standby, secure)


async def _compare(express, plain, standby, secure, pieces):
    ours, theirs = await express.converse(pieces), await plain.converse(pieces)
    assert ours == theirs, f"with the lane:\n{ours}\nwithout:\n{theirs}"
    forwarded = await standby.converse(pieces)
    assert ours == forwarded, f"alone:\n{ours}\nthrough a standby:\n{forwarded}"
    encrypted = await secure.converse(pieces)
    assert ours == encrypted, f"plain:\n{ours}\nover TLS:\n{encrypted}"
    assert not any(reply.by_lane for reply in theirs)
    assert all(reply.status < 500 or reply.status == 501 for reply in ours), ours
    assert all(
        reply.fields["tocsin-version"] == __version__ for reply in ours if reply.status > 100
    )
    return ours[:-2]
