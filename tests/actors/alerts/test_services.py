import html
import json
import socket
from uuid import UUID

import pytest
import requests

from tests.actors.alerts.samples import TIME, notice
from tests.support.receivers import HttpReceiver, Mailbox
from tocsin.actors.alerts import services
from tocsin.actors.alerts.notices import NotDelivered, Notice
from tocsin.actors.alerts.services import INCIDENT_KEYS, ServiceSender
from tocsin.actors.alerts.targets import Target, kind_of

MARKUP = "<!channel> <@U1> @everyone <a href=x>y & [a](x:y) odd_one"
SLACK = "slack://T000/B000/XXXX"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/100"
DISCORD = f"discord://{'1' * 18}/{'t' * 64}"
# Each URL, and what marks a request of its service as the end of an incident.
PAGERS = {
    "firehydrant://token": '"CLOSED"',
    f"goalert://127.0.0.1/{UUID(int=1)}": "close",
    f"goalerts://127.0.0.1/{UUID(int=1)}": "close",
    "ilert://key": '"RESOLVE"',
    "incidentio://SOURCE/token": '"resolved"',
    "jira://key": "/close?identifierType=alias",
    "opsgenie://key": "/close?identifierType=alias",
    "opsimate://token@127.0.0.1": '"resolved"',
    "opsimates://token@127.0.0.1": '"resolved"',
    "pagerduty://routing@key": '"resolve"',
    "pagertree://int_0123456789": '"resolve"',
    "signl4://secret": '"resolved"',
    "splunk://route@key": '"RECOVERY"',
    "squadcast://key": '"resolve"',
    "teampager://0123456789/tpwh_secret": "resolve",
    "victorops://route@key": '"RECOVERY"',
}


def sender(url):
    return ServiceSender(Target("1", "acme", "people", url, None, 0))


@pytest.fixture(autouse=True)
def unthrottled(monkeypatch):
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)


@pytest.fixture
def unsent(monkeypatch):
    """The bodies of requests to services with public addresses, none of which leaves."""
    bodies = []

    def keep(_session, request, **_):
        body = request.body
        bodies.append(body if isinstance(body, str) else body.decode())
        if "/close" in request.url:  # the one kind of request that says it all in its URL
            bodies[-1] = request.url
        reply = requests.Response()
        reply.status_code = 204 if "generic/incoming" in request.url else 200
        reply._content = b"ok" if "slack" in request.url else b'{"ok": true, "requestId": "1"}'
        return reply

    monkeypatch.setattr(requests.Session, "send", keep)
    monkeypatch.setattr(socket, "getaddrinfo", None)
    return bodies


def test_every_service_with_incidents_is_tested():
    assert set(map(kind_of, PAGERS)) == set(INCIDENT_KEYS)


@pytest.mark.parametrize("url", PAGERS, ids=kind_of)
async def test_a_recovery_resolves_the_incident_that_trouble_opened(unsent, url):
    trouble = notice()
    await sender(url).send(trouble, 0)
    await sender(url).send(Notice("id", "recovery", TIME, incident=trouble.incident), 0)
    assert [(trouble.incident in body, PAGERS[url] in body) for body in unsent] == [
        (True, False),
        (True, True),
    ]


async def test_pagerduty_gets_a_summary_within_its_limit_whatever_the_url_asks(unsent):
    pager, trouble = sender("pagerduty://routing@key?action=trigger&dedup=x"), notice()
    await pager.send(notice(output="line\n" * 2_000 + "the cause"), 0)
    await pager.send(Notice("id", "recovery", TIME, incident=trouble.incident), 0)
    trigger, resolve = map(json.loads, unsent)
    summary = trigger["payload"]["summary"]
    assert summary.startswith("[acme] backup has failed")
    assert summary.endswith("the cause")
    assert len(summary) <= 1_024
    key = trigger["dedup_key"]
    assert resolve == {"routing_key": "routing", "event_action": "resolve", "dedup_key": key}


async def test_opsgenie_gets_one_alert_for_all_responders_and_closes_it_in_its_region(unsent):
    url, trouble = "opsgenie://key/@ann/@bo?region=eu&action=note&alias=x", notice()
    await sender(url).send(trouble, 0)
    await sender(url).send(Notice("id", "recovery", TIME, incident=trouble.incident), 0)
    opening, closing = unsent
    alert = json.loads(opening)
    assert (alert["alias"], len(alert["responders"])) == (trouble.incident, 2)
    assert closing.startswith(f"https://api.eu.opsgenie.com/v2/alerts/{trouble.incident}/close?")


@pytest.mark.parametrize("options", ["", "?format=markdown", "?format=html", "?blocks=yes"])
@pytest.mark.parametrize(
    "url", [SLACK, TELEGRAM, DISCORD, "mmost://127.0.0.1/token", "gchat://a/b/c"], ids=kind_of
)
async def test_chat_gets_no_mention_tag_or_link_from_a_name_or_output(unsent, url, options):
    await sender(url + options).send(notice(MARKUP, output=MARKUP), 0)
    [body] = unsent
    text = html.unescape(json.dumps(json.loads(body), ensure_ascii=False))
    assert text.count("everyone") == 3
    for markup in ("<!", "<@", "@everyone", "@U1", "<a", "](", "allow_mentions"):
        assert markup not in text


async def test_underscores_are_not_emphasis(unsent):
    for url in (f"{TELEGRAM}?format=markdown", DISCORD):
        await sender(url).send(notice("_a_b"), 0)
    telegram, discord = map(json.loads, unsent)
    assert (telegram["parse_mode"], telegram["text"].count("_a_b")) == ("HTML", 2)
    assert discord["content"].count(r"\_a\_b") == 2


@pytest.mark.parametrize("options", ["", "&format=html"])
async def test_mail_shows_names_and_output_as_they_are(options):
    name = "鐘 <i>x</i> a@example.org =?utf-8?q?=0D=0ABcc:_b@example.org?="
    output = "<script>alert(1)</script>\r\n.\r\nBcc: c@example.org\r\n"
    with Mailbox() as mailbox:
        await sender(mailbox.url + options).send(notice(name, output=output), 0)
    [mail] = mailbox.mails
    assert (mailbox.recipients, mail["bcc"]) == ([["ops@example.org"]], None)
    assert mail["subject"] == f"[acme] {name} has failed"
    part = mail.get_body(("html", "plain"))
    text = part.get_content()
    assert part.get_content_subtype() == ("html" if options else "plain")
    if options:
        assert "<script" not in text
        assert "<i>" not in text
        text = html.unescape(text).replace("\xa0", " ")
    assert name in text
    assert "| <script>alert(1)</script>" in text


async def test_a_failure_names_its_cause_and_shows_no_secret():
    with HttpReceiver() as receiver:
        receiver.status, receiver.headers = 307, {"location": f"{receiver.url}/hunter2"}
        ntfy = sender(f"ntfy://user:hunter2@{receiver.address}/hunter2")
        with pytest.raises(NotDelivered, match=r"^it answered 307$"):
            await ntfy.send(notice(), 0)
        assert len(receiver.requests) == 1
    with pytest.raises(NotDelivered, match=r"^could not connect"):
        await sender(f"json://{receiver.address}/hunter2").send(notice(), 0)
    with Mailbox() as mailbox, pytest.raises(NotDelivered):
        mailbox.refusing = True
        await sender(mailbox.url).send(notice(), 0)


async def test_a_recipient_that_is_refused_does_not_make_retries_flood_the_others():
    with Mailbox() as mailbox:
        mail, mailbox.unknown = sender(f"{mailbox.url},gone@example.org"), "gone@example.org"
        for name in ("first", "first", "second", "second"):
            with pytest.raises(NotDelivered):
                await mail.send(notice(name), 0)
        mailbox.unknown = None
        for _ in range(2):
            await mail.send(notice("second"), 0)
    heard = [
        (to[:3], each["subject"][7:13])
        for [to], each in zip(mailbox.recipients, mailbox.mails, strict=True)
    ]
    assert heard[:3] == [("ops", "first "), ("ops", "second"), ("gon", "second")]
    assert len(heard) == 5


async def test_a_hung_service_holds_one_thread_and_no_other_target(monkeypatch):
    with HttpReceiver() as hung, HttpReceiver() as well:
        stuck, other = (sender(f"json://{each.address}?rto=60") for each in (hung, well))
        await stuck.send(notice(), 0)
        hung.answering.clear()
        with monkeypatch.context() as patch:
            patch.setattr(services, "SEND_SECONDS", 0.1)
            for _ in range(3):
                with pytest.raises(NotDelivered, match="no answer"):
                    await stuck.send(notice(), 0)
        await other.send(notice(), 0)
        assert (len(hung.taken(2)), len(well.requests)) == (2, 1)


@pytest.mark.parametrize(("options", "seconds"), [("", 15), ("?rto=2", 2)])
def test_a_slow_service_has_as_long_to_reply_as_a_webhook_unless_its_url_says(options, seconds):
    _, reading = services.load_plugin(SLACK + options).request_timeout
    assert reading == seconds
