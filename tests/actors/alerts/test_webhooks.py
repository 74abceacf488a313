import ssl
import time
from contextlib import aclosing

import msgspec
import pytest
import standardwebhooks
import trio
import trustme

from tests.actors.alerts.samples import TIME, alert, notice
from tests.support.processes import unused_port
from tests.support.receivers import HttpReceiver
from tocsin.actors.alerts import outbound
from tocsin.actors.alerts.notices import NotDelivered, single
from tocsin.actors.alerts.targets import Target
from tocsin.actors.alerts.webhooks import WebhookSender, new_secret
from tocsin.wire.alerts import Webhook

SECRET = new_secret()


@pytest.fixture
def receiver():
    with HttpReceiver() as receiver:
        yield receiver


async def send(url, what=None):
    async with aclosing(WebhookSender(Target("1", "acme", "hook", url, SECRET, 0))) as sender:
        await sender.send(what or notice(), int(time.time() * 1000))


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
    ("header", "seconds"), [("120", 120), ("soon", 0), ("9" * 5_000, 10**9 - 1)]
)
async def test_a_refusal_gives_its_status_and_wait_but_not_its_body(receiver, header, seconds):
    receiver.status, receiver.headers, receiver.body = 429, {"retry-after": header}, b"hunter2"
    error = await refusal(receiver.url)
    assert (str(error), error.retry_after_seconds) == ("it answered 429", seconds)


async def test_a_silent_or_absent_receiver_fails_in_bounded_time(receiver, monkeypatch):
    assert str(await refusal(f"http://127.0.0.1:{unused_port()}")) == "could not connect"
    monkeypatch.setattr(outbound, "REPLY_SECONDS", 0.1)
    receiver.answering.clear()
    assert str(await refusal(receiver.url)) == "no answer within 0.1 s"


async def serve(nursery, handle):
    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    await nursery.start(trio.serve_listeners, handle, listeners)
    return f"127.0.0.1:{listeners[0].socket.getsockname()[1]}"


async def test_an_endless_reply_is_cut_off_and_its_status_counts(nursery):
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

    await send(f"http://{await serve(nursery, flood)}")
    await cut.wait()
    assert sent < 16 * 1024 * 1024  # what the sockets' buffers may hold


async def test_a_certificate_from_an_unknown_authority_is_refused(nursery):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    async def handshake(stream):
        with pytest.raises(trio.BrokenResourceError):
            await trio.SSLStream(stream, context, server_side=True).do_handshake()

    error = await refusal(f"https://{await serve(nursery, handshake)}")
    assert str(error) == "its certificate is not trusted"


def test_a_revision_that_a_restored_backup_uses_again_does_not_pass_for_a_repeat():
    lost, later = alert(), msgspec.structs.replace(alert(), since="2030-01-02T00:00:00.000Z")
    first, retry, other = (single("1", each, TIME).id for each in (lost, lost, later))
    assert first == retry != other
