"""When connections run short, signals and health still get in, and so does every organization."""

import ssl
from contextlib import ExitStack, asynccontextmanager

import httpx
import pytest
import trio
import trustme

from tests.http.front.http2 import Http2
from tests.http.front.wire import BEAT, KEY, LIVE, Wire, call, pass_seconds, poll, request, until
from tests.support.accounts import any_scope, change
from tests.support.in_process import running_server
from tocsin.http.capacity import Capacity, Seat
from tocsin.server import listening

MOST = 32


@pytest.fixture(autouse=True)
def few_connections(monkeypatch, caplog):
    monkeypatch.setattr(listening, "connection_limit", lambda: MOST)
    yield
    warnings = {each.getMessage() for each in caplog.get_records("call") if each.levelno > 20}
    assert warnings <= {f"all {MOST} connections are in use; raise ulimit -n"}


@pytest.fixture
def nothing_is_logged():
    """The limit is worth a warning; `few_connections` allows no other."""


class Crowd(ExitStack):
    def __init__(self, server, clock):
        super().__init__()
        self.server, self.clock, self.runtime = server, clock, server.lane.api.actors.runtime

    async def join(self, data=b"", kind=Wire):
        wire = self.enter_context(kind(self.server.port))
        await wire.send(data)
        return wire

    async def tick_until(self, condition):
        """How many seconds it took."""
        began = trio.current_time()
        await until(lambda: condition() or self.clock.jump(0.05))
        return trio.current_time() - began

    async def status(self, data):
        """Of a newcomer's request, which must get in within two seconds."""
        with Wire(self.server.port) as wire:
            await wire.send(data)
            assert await self.tick_until(lambda: wire.ready() or wire.ended) < 2
            return (await wire.reply()).status

    async def subscribe(self, account, count):
        with Wire(self.server.port) as wire:
            scope = {"scope": any_scope(account.org)}
            asks = (call(account, "POST", "/v1/subscriptions", scope, key=n) for n in range(count))
            return [(await wire.ask(each)).json() for each in asks]

    def parked(self):
        return self.runtime.statistics().parked


@asynccontextmanager
async def crowded(folder, clock, **settings):
    async with running_server(folder, **settings) as server:
        with Crowd(server, clock) as crowd:
            yield crowd
        await crowd.tick_until(lambda: not server.lane.statistics().connections)


async def test_one_organizations_polls_leave_room_for_all_else(tmp_path, mock_clock, express):
    async with crowded(tmp_path, mock_clock, express=express) as crowd:
        greedy, other = crowd.server.account(), crowd.server.account(org="globex")
        subscriptions = await crowd.subscribe(greedy, MOST + 4)
        [others] = await crowd.subscribe(other, 1)
        wires = [await crowd.join(poll(greedy, each)) for each in subscriptions]
        await crowd.tick_until(
            lambda: crowd.parked() + sum(bool(it.ready()) for it in wires) == len(wires)
        )
        refused = [reply for wire in wires for reply in wire.ready()]
        assert MOST // 2 < crowd.parked() < MOST * 3 // 4
        assert {(it.status, it.json()["error"][:16]) for it in refused} == {
            (429, "connection_share")
        }

        before = crowd.parked()
        assert [await crowd.status(each) for each in (BEAT, LIVE)] == [200, 204]
        await crowd.join(poll(other, others))
        await crowd.tick_until(lambda: crowd.parked() == before + 1)

        # Past its share it can still publish, and take what needs no waiting.
        late = subscriptions[-1]
        assert await crowd.status(call(greedy, "POST", "/v1/events", change(late["scope"]))) == 201
        assert await crowd.status(poll(greedy, late)) == 200
        # The polls that the event ended have given their seats back.
        await crowd.tick_until(lambda: crowd.parked() == 1)
        assert await crowd.status(poll(greedy, late, "?wait=0")) == 200
        await crowd.join(poll(greedy, late))
        await crowd.tick_until(lambda: crowd.parked() == 2)


async def test_a_poll_whose_client_left_gives_its_seat_back(tmp_path, mock_clock, express):
    async with crowded(tmp_path, mock_clock, express=express) as crowd:
        account = crowd.server.account()
        subscriptions = await crowd.subscribe(account, MOST // 2)
        for leave in (Wire.reset, Wire.shut, Wire.reset):
            wires = [await crowd.join(poll(account, each)) for each in subscriptions]
            await until(lambda: crowd.parked() == len(subscriptions))
            for wire in wires:
                leave(wire)
            await crowd.tick_until(lambda: not crowd.server.lane.statistics().connections)


@pytest.mark.parametrize(
    ("sent", "may_be_a_signal"),
    [
        (b"", True),
        (b"POST /" + KEY.encode(), True),
        (request("POST", f"/{KEY}", b"unfinished")[:-1], True),
        (request("PUT", f"/ping/{KEY}/fail", b"unfinished")[:-1], True),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", None),
        (LIVE, False),
    ],
    ids=["silent", "head", "body", "body for Quart", "HTTP/2", "idle"],
)
async def test_stale_connections_make_way(tmp_path, mock_clock, express, sent, may_be_a_signal):
    async with crowded(tmp_path, mock_clock, express=express) as crowd:
        account = crowd.server.account()
        [subscription] = await crowd.subscribe(account, 1)
        waiting = await crowd.join(poll(account, subscription))
        began = crowd.runtime.clock.now()
        wires = [await crowd.join(sent) for _ in range(MOST * 7 // 8 - 1)]
        if sent == LIVE:
            await until(lambda: all(wire.ready() for wire in wires))
        # Stalls count as breaks too, so time passes in small steps.
        await crowd.tick_until(lambda: crowd.runtime.clock.now() > began + 600)
        wires += [await crowd.join() for _ in range(MOST // 8)]
        assert [await crowd.status(each) for each in (BEAT, LIVE)] == [200, 204]
        assert not wires[-1].read().ended and not waiting.read().ended and crowd.parked() == 1
        assert crowd.server.lane.statistics().closed_for_room == MOST * 3 // 16
        if may_be_a_signal is not None:
            assert (crowd.runtime.listening_since > began) == may_be_a_signal


async def test_a_beat_gets_through_a_queue_of_silent_connections(tmp_path, mock_clock, express):
    async with crowded(tmp_path, mock_clock, express=express) as crowd:
        for _ in range(MOST * 2):
            await crowd.join()
        assert await crowd.status(BEAT) == 200


async def test_no_connection_is_kept_while_the_reserve_is_in_use(tmp_path, mock_clock, express):
    async with crowded(tmp_path, mock_clock, express=express) as crowd:
        for _ in range(MOST - 2):
            await crowd.join()
        assert (await (await crowd.join()).ask(BEAT)).fields["connection"] == "close"
        await pass_seconds(mock_clock, 8)
        assert "connection" not in (await (await crowd.join()).ask(BEAT)).fields


async def test_http2_clients_that_never_rest_make_way(tmp_path, mock_clock):
    async with crowded(tmp_path, mock_clock) as crowd:
        busy = [await crowd.join(kind=Http2) for _ in range(MOST)]
        for each in busy:
            await each.begin()
        newcomer = await crowd.join(BEAT)
        for _ in range(4):
            for each in busy:
                if not each.read().ended:
                    assert await each.status(each.open("GET", "/health/live")) == 204
            mock_clock.jump(0.4)
            await until(lambda: True)
        await crowd.tick_until(newcomer.ready)
        assert trio.current_time() < 2 and (await newcomer.reply()).status == 200


async def test_polls_on_one_http2_connection_share_a_seat(tmp_path, mock_clock):
    async with crowded(tmp_path, mock_clock) as crowd:
        account = crowd.server.account()
        subscriptions = await crowd.subscribe(account, MOST + 4)
        for _ in range(MOST // 2):
            await crowd.join()
        http2 = await crowd.join(kind=Http2)
        await http2.begin()
        for each in subscriptions:
            http2.open("GET", f"/v1/subscriptions/{each['id']}/events", account)
        await http2.flush()
        await until(lambda: crowd.parked() == len(subscriptions))


@pytest.mark.parametrize("http2", [False, True], ids=["HTTP/1.1", "HTTP/2"])
async def test_unfinished_handshakes_make_way(tmp_path, mock_clock, http2):
    authority, path = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    trust = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    async with (
        crowded(tmp_path, mock_clock, certfile=path, keyfile=path) as crowd,
        httpx.AsyncClient(verify=trust, http2=http2, trust_env=False, timeout=None) as http,
    ):
        for _ in range(MOST):
            await crowd.join(b"\x16\x03\x01")
        await pass_seconds(mock_clock, 1)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(crowd.tick_until, lambda: trio.current_time() > 1.3)
            beat = await http.post(f"https://127.0.0.1:{crowd.server.port}/{KEY}")
        assert (beat.status_code, beat.http_version == "HTTP/2") == (200, http2)


def test_shares_leave_the_reserve_free_and_even_out():
    capacity, held = Capacity(896), {name: [] for name in "abcd"}

    def ask(name, parks=True):
        if granted := capacity.take(seat := Seat(name, parks, object())):
            held[name].append(seat)
        return granted

    for name in held:
        while ask(name):
            pass
    assert [len(seats) for seats in held.values()] == [493, 99, 20, 4]
    for _ in range(500):
        for name, seats in held.items():
            capacity.release(seats.pop(0))
            ask(name), ask(name)
    assert all(140 < len(seats) < 150 for seats in held.values())
    assert all(ask(name, parks=False) for name in held)
    for name in held:
        while ask(name, parks=False):
            pass
    assert sum(map(len, held.values())) + capacity.few <= capacity.many
