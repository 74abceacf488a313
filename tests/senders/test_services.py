import gzip
import html
import json
import socket
import ssl
from contextlib import suppress
from uuid import UUID

import pytest
import requests
import trustme

from tests.senders.samples import TIME, notice, wall
from tests.support.receivers import HttpReceiver, Mailbox
from tocsin.actors.alerts.direct import send_test
from tocsin.actors.alerts.targets import Target
from tocsin.senders import apprise_hooks, check_url, services
from tocsin.senders.connections import Connections
from tocsin.senders.notices import NotDelivered, Notice, kind_of
from tocsin.senders.paging import INCIDENT_KEYS, pages
from tocsin.senders.service_urls import load_plugin
from tocsin.senders.services import ServiceSender

MARKUP = "<!channel> <@U1> @everyone <a href=x>y & [a](x:y) odd_one"
SLACK = "slack://T000/B000/XXXX"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/100"
DISCORD = f"discord://{'1' * 18}/{'t' * 64}"
# Each URL, and what marks a request of its service as the end of an incident.
PAGERS = {
    f"amonit://{'a' * 32}@acme?alias=x": '"resolve"',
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
    return ServiceSender(Target("1", "acme", "people", url, None, 0), Connections())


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


@pytest.mark.parametrize(
    ("url", "end"),
    [
        *PAGERS.items(),
        ("signl4://secret?status=new", '"resolved"'),
        ("signl4://secret?status=resolved", '"resolved"'),
        ("splunk://route@key?:success=info", '"RECOVERY"'),
        ("pagertree://int_0123456789?:id=x&:event_type=create", '"resolve"'),
    ],
)
async def test_a_recovery_resolves_the_incident_that_trouble_opened(unsent, url, end):
    trouble = notice()
    await sender(url).send(trouble, wall)
    await sender(url).send(Notice("id", "recovery", TIME, incident=trouble.incident), wall)
    found = [(trouble.incident in body, end in body) for body in unsent]
    assert found == [(True, False), (True, True)]


async def test_pagerduty_gets_a_summary_within_its_limit_whatever_the_url_asks(unsent):
    pager, trouble = sender("pagerduty://routing@key?action=trigger&dedup=x"), notice()
    await pager.send(notice(output="line\n" * 2_000 + "the cause"), wall)
    await pager.send(Notice("id", "recovery", TIME, incident=trouble.incident), wall)
    trigger, resolve = map(json.loads, unsent)
    summary = trigger["payload"]["summary"]
    assert summary.startswith("[acme] backup has failed")
    assert summary.endswith("the cause")
    assert len(summary) <= 1_024
    key = trigger["dedup_key"]
    assert resolve == {"routing_key": "routing", "event_action": "resolve", "dedup_key": key}


async def test_opsgenie_gets_one_alert_for_all_responders_and_closes_it_in_its_region(unsent):
    url, trouble = "opsgenie://key/@ann/@bo?region=eu&action=note&alias=x", notice()
    await sender(url).send(trouble, wall)
    await sender(url).send(Notice("id", "recovery", TIME, incident=trouble.incident), wall)
    opening, closing = unsent
    alert = json.loads(opening)
    assert (alert["alias"], len(alert["responders"])) == (trouble.incident, 2)
    assert closing.startswith(f"https://api.eu.opsgenie.com/v2/alerts/{trouble.incident}/close?")


@pytest.mark.parametrize("options", ["", "?format=markdown", "?format=html", "?blocks=yes"])
@pytest.mark.parametrize(
    "url", [SLACK, TELEGRAM, DISCORD, "mmost://127.0.0.1/token", "gchat://a/b/c"], ids=kind_of
)
async def test_chat_gets_no_mention_tag_or_link_from_a_name_or_output(unsent, url, options):
    await sender(url + options).send(notice(MARKUP, output=MARKUP), wall)
    [body] = unsent
    text = html.unescape(json.dumps(json.loads(body), ensure_ascii=False))
    assert text.count("everyone") == 3
    for markup in ("<!", "<@", "@everyone", "@U1", "<a", "](", "allow_mentions"):
        assert markup not in text


@pytest.mark.parametrize(
    "url",
    [SLACK, TELEGRAM, DISCORD, "gchat://a/b/c", "pagerduty://a@b", "opsgenie://key"],
    ids=kind_of,
)
async def test_the_link_and_the_facts_arrive_whole_beside_long_texts(unsent, url):
    link = "https://my-tocsin.example.org/ui/#watch/db%5Fteam/1234"
    facts = {"schedule": "Every 1d", "origin": "curl", "url": link}
    await sender(url).send(notice(**facts, description="Copies " * 900, output="x\n" * 900), wall)
    [body] = unsent
    for words in (link, "Every 1d", "Last success", "Origin: curl", "Description: Copies"):
        assert words in body


async def test_underscores_are_not_emphasis(unsent):
    for url in (f"{TELEGRAM}?format=markdown", DISCORD):
        await sender(url).send(notice("_a_b"), wall)
    telegram, discord = map(json.loads, unsent)
    assert (telegram["parse_mode"], telegram["text"].count("_a_b")) == ("HTML", 2)
    assert discord["content"].count(r"\_a\_b") == 2


@pytest.mark.parametrize("options", ["", "&format=html"])
async def test_mail_shows_names_and_output_as_they_are(options):
    name = "鐘 <i>x</i> a@example.org =?utf-8?q?=0D=0ABcc:_b@example.org?="
    output = "<script>alert(1)</script>\r\n.\r\nBcc: c@example.org\r\n"
    with Mailbox() as mailbox:
        await sender(mailbox.url + options).send(notice(name, output=output), wall)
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
        with pytest.raises(
            NotDelivered, match=r"^it answered 307, and redirects are not followed$"
        ):
            await ntfy.send(notice(), wall)
        assert len(receiver.requests) == 1
    with pytest.raises(NotDelivered, match=r"^could not connect"):
        await sender(f"json://{receiver.address}/hunter2").send(notice(), wall)
    with Mailbox() as mailbox, pytest.raises(NotDelivered):
        mailbox.refusing = True
        await sender(mailbox.url).send(notice(), wall)


async def test_a_recipient_that_is_refused_does_not_make_retries_flood_the_others():
    with Mailbox() as mailbox:
        mail, mailbox.unknown = sender(f"{mailbox.url},gone@example.org"), "gone@example.org"
        for name in ("first", "first", "second", "second"):
            with pytest.raises(NotDelivered):
                await mail.send(notice(name), wall)
        mailbox.unknown = None
        for _ in range(2):
            await mail.send(notice("second"), wall)
    heard = [
        (to[:3], each["subject"][7:13])
        for [to], each in zip(mailbox.recipients, mailbox.mails, strict=True)
    ]
    assert heard[:3] == [("ops", "first "), ("ops", "second"), ("gon", "second")]
    assert len(heard) == 5


async def test_a_retry_has_the_idempotency_key_of_its_first_attempt(receiver):
    service = sender(f"trigv://trgv_{'a' * 8}_{'b' * 32}@{receiver.address}/ops")
    receiver.status = 503
    with pytest.raises(NotDelivered):
        await service.send(notice(), wall)
    receiver.status = 200
    for _ in range(2):
        await service.send(notice(), wall)
    first, retry, later = (each.json["idempotency_key"] for each in receiver.requests)
    assert first == retry != later


async def test_a_hung_service_holds_one_thread_and_no_other_target(monkeypatch):
    with HttpReceiver() as hung, HttpReceiver() as well:
        stuck, other = (sender(f"json://{each.address}?rto=60") for each in (hung, well))
        await stuck.send(notice(), wall)
        hung.answering.clear()
        with monkeypatch.context() as patch:
            patch.setattr(services, "SEND_SECONDS", 0.1)
            for _ in range(3):
                with pytest.raises(NotDelivered, match="no answer"):
                    await stuck.send(notice(), wall)
        await other.send(notice(), wall)
        assert (len(hung.taken(2)), len(well.requests)) == (2, 1)


@pytest.mark.parametrize(("options", "seconds"), [("", 15), ("?rto=2", 2)])
def test_a_slow_service_has_as_long_to_reply_as_a_webhook_unless_its_url_says(options, seconds):
    _, reading = load_plugin(SLACK + options).request_timeout
    assert reading == seconds


@pytest.mark.parametrize("url", [f"spike://{'a' * 32}", f"xmatters://key@acme/{UUID(int=1)}"])
async def test_a_service_that_cannot_resolve_hears_of_no_recovery(unsent, url):
    await send_test(Target("1", "acme", "pager", url, None, 0), sender(url), wall)
    assert ["Test alert" in body for body in unsent] == [True]


@pytest.mark.parametrize("resolving", [200, 404, 409])
async def test_better_stack_resolves_each_teams_incident_by_its_id(
    receiver, monkeypatch, resolving
):
    url = "betterstack://token/ops@example.org/red/blue"
    monkeypatch.setattr(type(load_plugin(url)), "incident_url", f"{receiver.url}/incidents")
    receiver.body = b'{"data": {"id": "25"}}'
    tickets = await sender(url).send(notice(), wall)
    receiver.status = resolving
    await sender(url).send(Notice("id", "recovery", TIME, incident="x", tickets=tickets), wall)
    paths = [each.path for each in receiver.requests]
    assert paths == ["/incidents"] * 2 + ["/incidents/25/resolve"] * 2
    assert receiver.requests[-1].headers["authorization"] == "Bearer token"


@pytest.mark.parametrize("rest", ["token/a@example.org", "?token=t", "t@logs.invalid", "h?token=t"])
def test_better_stacks_logs_are_no_incidents(rest):
    url = f"betterstack://{rest}"
    assert pages(url) == (load_plugin(url).mode == "incident")


@pytest.mark.parametrize(
    "line", ["ошибка записи", "鐘" * 20, "😀" * 9, "a & b  'c' &&&", "я" * 9_000]
)
@pytest.mark.parametrize(
    "url",
    ["ntfy://127.0.0.1/topic?mode=private", "wecombot://key", TELEGRAM, SLACK, DISCORD],
    ids=kind_of,
)
async def test_long_output_keeps_its_end_however_the_service_counts(unsent, url, line):
    await sender(url).send(notice(output=f"{line}\n" * (10_000 // len(line)) + f"{line}END"), wall)
    [body] = unsent
    assert "END" in body


@pytest.mark.parametrize(("headers", "seconds"), [({"retry-after": "120"}, 120), ({}, 30)])
@pytest.mark.parametrize("scheme", ["json", "ntfy", "gotify"])
async def test_a_rate_limit_says_how_long_to_wait(receiver, scheme, headers, seconds):
    receiver.status, receiver.headers = 429, headers
    with pytest.raises(NotDelivered, match="it answered 429") as raised:
        await sender(f"{scheme}://{receiver.address}/token").send(notice(), wall)
    assert raised.value.retry_after_seconds == seconds


async def test_a_compressed_reply_is_not_inflated_whole(receiver):
    receiver.headers, receiver.body = {"content-encoding": "gzip"}, gzip.compress(bytes(2**25), 1)
    load_plugin(SLACK)
    with apprise_hooks.attempt(60):
        assert len(requests.post(receiver.url).content) < 2**21


@pytest.mark.parametrize(
    "password", ["red;kite", ";red;;kite;", "red;k@te", "red#kite", "a+b=c", "50%"]
)
def test_a_password_among_the_options_is_used_whole(password):
    url = f"mailto://127.0.0.1?user=me&pass={password}&from=a@example.org&to=b@example.org;c@example.org"
    check_url(url)
    plugin = load_plugin(url)
    assert (plugin.password, len(plugin.targets)) == (password, 2)


@pytest.mark.parametrize(
    "url",
    [
        *(f"mailto://example.org?user=me&pass=red{rest}" for rest in (";k=te", "&kite", "%20")),
        *(f"mailtos://me:red{mark}kite@example.org?from=a@example.org" for mark in ":@/?#"),
        "json://me:red:kite@127.0.0.1",
        "ntfy://127.0.0.1/topic?token=red&kite",
    ],
)
def test_a_password_that_apprise_would_cut_short_is_refused(url):
    with pytest.raises(ValueError) as raised:
        check_url(url)
    assert "red" not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        *PAGERS,
        TELEGRAM,
        "mailtos://me%40example.org:red%3A%40%2Fkite@example.org:587?to=a@example.org",
        "mailtos://me:red;kite@example.org/a@example.org",
        "mailto://[::1]:25?from=a@example.org;to=b@example.org",
    ],
)
def test_sound_urls_are_taken(url):
    check_url(url)


@pytest.mark.parametrize(("issuer", "taken"), [("public", 1), ("private", 1), ("unknown", 0)])
async def test_mail_trusts_a_private_authority_beside_the_public_ones(
    monkeypatch, tmp_path, issuer, taken
):
    authorities = {name: trustme.CA() for name in ("public", "private", "unknown")}
    for name, authority in authorities.items():
        authority.cert_pem.write_to_path(tmp_path / name)
    monkeypatch.setattr("certifi.where", lambda: str(tmp_path / "public"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "private"))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authorities[issuer].issue_cert("127.0.0.1").configure_cert(context)
    with Mailbox(tls_context=context, require_starttls=True) as mailbox, suppress(NotDelivered):
        await sender(mailbox.url.replace("mailto:", "mailtos:")).send(notice(), wall)
    assert len(mailbox.mails) == taken
