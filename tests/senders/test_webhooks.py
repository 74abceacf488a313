import ssl
import time
from email.utils import formatdate

import msgspec
import pytest
import standardwebhooks
import trio
import trustme

from tests.senders.samples import alert, notice, wall
from tests.support.processes import unused_port
from tocsin.actors.alerts.targets import Target
from tocsin.senders import endpoint, sender_for
from tocsin.senders.connections import Connections
from tocsin.senders.notices import NotDelivered
from tocsin.senders.signatures import new_secret
from tocsin.wire.alerts import Webhook

SECRET = new_secret()


async def send(url, what=None):
    sender = sender_for(Connections(), Target("1", "acme", "hook", url, SECRET, 0))
    await sender.send(what or notice(), wall)


async def refusal(url):
    with pytest.raises(NotDelivered) as raised:
        await send(f"{url}/hunter2")
    assert raised.value.__cause__ is None
    return raised.value


async def test_the_reference_library_accepts_the_signature_and_no_altered_body(receiver):
    awkward = {"name": '鐘 "<b>\\', "output": "a\r\nb\x00"}
    await send(f"http://user:pass@{receiver.address}/in?x=1", notice(**awkward))
    [request] = receiver.requests
    assert (request.path, request.headers["authorization"]) == ("/in?x=1", "Basic dXNlcjpwYXNz")
    verifier = standardwebhooks.Webhook(SECRET)
    webhook = msgspec.convert(verifier.verify(request.body, request.headers), Webhook)
    assert (webhook.type, webhook.data.alerts) == ("tocsin.alert.trouble", [alert(**awkward)])
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        verifier.verify(request.body.replace(b"failed", b"passed"), request.headers)


async def test_a_redirect_is_a_failure_and_is_not_followed(receiver):
    receiver.status, receiver.headers = 307, {"location": f"{receiver.url}/elsewhere"}
    assert str(await refusal(receiver.url)) == "it answered 307, and redirects are not followed"
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("soon", 30),
        ("1.5", 1),
        ("Mon, 1 Jan 99999 00:00:00 GMT", 30),
        ("9" * 5_000, 10**9 - 1),
    ],
)
async def test_a_refusal_gives_its_status_and_wait_but_not_its_body(receiver, header, seconds):
    receiver.status, receiver.headers, receiver.body = 429, {"retry-after": header}, b"hunter2"
    error = await refusal(receiver.url)
    assert (str(error), error.retry_after_seconds) == ("it answered 429", seconds)


async def test_a_silent_or_absent_receiver_fails_in_bounded_time(receiver, monkeypatch):
    assert str(await refusal(f"http://127.0.0.1:{unused_port()}")) == "could not connect"
    monkeypatch.setattr(endpoint, "REPLY_SECONDS", 0.1)
    receiver.answering.clear()
    assert str(await refusal(receiver.url)) == "no answer within 0.1 s"


async def serve(nursery, handle):
    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    await nursery.start(trio.serve_listeners, handle, listeners)
    return f"127.0.0.1:{listeners[0].socket.getsockname()[1]}"


@pytest.mark.parametrize("scheme", ["http", "json"])
async def test_an_endless_reply_is_cut_off_and_its_status_counts(nursery, scheme):
    sent, cut = 0, trio.Event()

    async def flood(stream):
        nonlocal sent
        await stream.receive_some()
        try:
            await stream.send_all(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                await stream.send_all(bytes(65_536))
                sent += 65_536
        except trio.BrokenResourceError:
            cut.set()

    await send(f"{scheme}://{await serve(nursery, flood)}")
    await cut.wait()
    assert sent < 16 * 1024 * 1024  # what the sockets' buffers may hold


@pytest.mark.parametrize(
    ("scheme", "cause"),
    [("https", "its certificate is not trusted"), ("jsons", "could not connect")],
)
async def test_a_certificate_from_an_unknown_authority_is_refused(nursery, scheme, cause):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    async def handshake(stream):
        with pytest.raises(trio.BrokenResourceError):
            await trio.SSLStream(stream, context, server_side=True).do_handshake()

    error = await refusal(f"{scheme}://{await serve(nursery, handshake)}")
    assert str(error).startswith(cause)


async def test_retry_after_may_be_a_date(receiver):
    receiver.status, receiver.headers = 503, {"retry-after": formatdate(time.time() + 200)}
    assert 100 < (await refusal(receiver.url)).retry_after_seconds <= 200


@pytest.mark.parametrize("scheme", ["http", "json"])
async def test_a_proxy_gets_what_is_meant_for_other_machines_and_nothing_else(
    receiver, monkeypatch, scheme
):
    monkeypatch.setenv("HTTP_PROXY", receiver.url)
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{unused_port()}")
    monkeypatch.setenv("NO_PROXY", "fd00::/8,192.0.2.0/24")
    await send(f"{scheme}://hooks.invalid/far")
    await send(f"{scheme}://{receiver.address}/near")
    assert [each.path for each in receiver.requests] == ["http://hooks.invalid/far", "/near"]


@pytest.mark.parametrize("scheme", ["http", "json"])
async def test_a_socks_proxy_is_used(nursery, monkeypatch, scheme):
    asked = []

    async def socks(stream):
        await stream.receive_some()
        await stream.send_all(b"\x05\x00")
        asked.append(await stream.receive_some())
        await stream.send_all(b"\x05\x00\x00\x01" + bytes(6))
        await answer(stream)

    monkeypatch.setenv("ALL_PROXY", f"socks5h://{await serve(nursery, socks)}")
    await send(f"{scheme}://hooks.invalid/")
    assert [b"hooks.invalid" in each for each in asked] == [True]


async def answer(stream):
    request = b""
    while not request.endswith(b"}"):
        request += await stream.receive_some()
    await stream.send_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
@pytest.mark.parametrize("scheme", ["https", "jsons"])
async def test_a_private_authority_is_trusted_beside_the_public_ones(
    nursery, monkeypatch, tmp_path, variable, scheme
):
    public, private = trustme.CA(), trustme.CA()
    public.cert_pem.write_to_path(tmp_path / "public.pem")
    private.cert_pem.write_to_path(tmp_path / "private.pem")
    monkeypatch.setattr("certifi.where", lambda: str(tmp_path / "public.pem"))
    monkeypatch.setattr(endpoint, "_tls", endpoint.trusting_context)
    monkeypatch.setenv(variable, str(tmp_path / "private.pem"))
    for authority in (public, private):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)

        async def secured(stream, context=context):
            await answer(trio.SSLStream(stream, context, server_side=True))

        await send(f"{scheme}://{await serve(nursery, secured)}")
