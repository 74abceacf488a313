"""Each way of signing in, and TLS, against a broker that insists on it."""

import base64
import hashlib
import json
import os
import ssl
from contextlib import contextmanager, suppress
from functools import partial

import nkeys
import pytest
import trio
import trustme

from tests.support.jetstream import Stream, node, until
from tests.support.processes import Broker, unused_port
from tocsin.persistence.jetstream import connection


@pytest.fixture
def guarded(tmp_path):
    @contextmanager
    def start(configuration):
        (tmp_path / "nats.conf").write_text(configuration)
        with Broker(tmp_path / "broker", "--config", tmp_path / "nats.conf") as broker:
            yield Stream(broker)

    return start


async def works(folder, settings):
    async with node(folder / "data", settings) as server:
        await server.publish(1)


async def is_turned_away(folder, settings, caplog, cause):
    caplog.clear()
    async with node(folder / "data", settings, wait=False) as server:
        await until(lambda: "no event log" in caplog.text)
        assert cause in caplog.text.lower()
        await server.publish(1, status=503)


@pytest.mark.parametrize(
    ("rule", "login"),
    [('user: ann, password: "s3cret/@,"', "ann:s3cret%2F@%2C"), ('token: "s3cret"', "s3cret")],
)
async def test_a_password_or_token_in_the_url(tmp_path, guarded, caplog, rule, login):
    caplog.set_level("INFO")
    with guarded(f"authorization {{ {rule} }}") as stream:
        url = stream.broker.url.replace("//", f"//{login}@")
        wrong = stream.settings(url.replace("s3cret", "s3cret2"))
        await is_turned_away(tmp_path, wrong, caplog, "authorization violation")
        await works(tmp_path, stream.settings(url))
    assert "following stream" in caplog.text
    assert "s3cret" not in caplog.text


async def test_the_permissions_in_the_manual_are_enough(tmp_path, guarded, caplog):
    def rule(user, *publish):
        permissions = {"publish": publish, "subscribe": ["_INBOX.>"]}
        return {"user": user, "password": "p", "permissions": permissions}

    stream_api = [f"$JS.API.STREAM.{each}.TOCSIN" for each in ("INFO", "CREATE", "UPDATE")]
    reading = ["$JS.API.CONSUMER.CREATE.TOCSIN", "$JS.FC.TOCSIN.>", "$JS.FC.*.*.TOCSIN.>"]
    users = [rule("all", "tocsin.TOCSIN", *stream_api, *reading), rule("few", *stream_api)]
    with guarded(json.dumps({"authorization": {"users": users}})) as anonymous:
        stream = Stream(anonymous.broker, "TOCSIN")
        few, enough = (stream.broker.url.replace("//", f"//{user}:p@") for user in ("few", "all"))
        await is_turned_away(tmp_path, stream.settings(few), caplog, "permissions violation")
        await works(tmp_path, stream.settings(enough))


class Identity:
    def __init__(self, prefix):
        self.seed = nkeys.encode_seed(os.urandom(32), prefix).decode()
        self._pair = nkeys.from_seed(bytearray(self.seed.encode()))
        self.public = self._pair.public_key.decode()

    def vouch_for(self, subject, **details):
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        claims = {
            "jti": hashlib.sha256(subject.public.encode()).hexdigest(),
            "iss": self.public,
            "sub": subject.public,
            "nats": {"version": 2, **details},
        }
        head = {"typ": "JWT", "alg": "ed25519-nkey"}
        signed = b".".join(encode(json.dumps(part).encode()) for part in (head, claims))
        return (signed + b"." + encode(self._pair.sign(signed))).decode()


async def test_an_nkey(tmp_path, guarded, caplog):
    user, seed = Identity(nkeys.PREFIX_BYTE_USER), tmp_path / "user.nk"
    with guarded(f'authorization {{ users: [{{nkey: "{user.public}"}}] }}') as stream:
        seed.write_text(Identity(nkeys.PREFIX_BYTE_USER).seed)
        await is_turned_away(tmp_path, stream.settings(nkey=seed), caplog, "authorization")
        seed.write_text(f"{user.seed}\n{user.public}\n")
        await works(tmp_path, stream.settings(nkey=seed))


async def test_a_credentials_file_is_read_afresh_and_may_have_windows_line_ends(
    tmp_path, guarded, caplog
):
    operator, user = Identity(nkeys.PREFIX_BYTE_OPERATOR), Identity(nkeys.PREFIX_BYTE_USER)
    system, account = (Identity(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(2))
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = unlimited | dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    (tmp_path / "operator.jwt").write_text(operator.vouch_for(operator, type="operator"))
    configuration = {
        "operator": str(tmp_path / "operator.jwt"),
        "system_account": system.public,
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public: operator.vouch_for(system, type="account"),
            account.public: operator.vouch_for(account, type="account", limits=limits),
        },
    }
    creds = tmp_path / "user.creds"

    def write_creds(seed):
        jwt = account.vouch_for(user, type="user", **unlimited)
        lines = ["-----BEGIN NATS USER JWT-----", jwt, "------END NATS USER JWT------", ""]
        lines += ["-----BEGIN USER NKEY SEED-----", seed, "------END USER NKEY SEED------"]
        creds.write_bytes("\r\n".join(lines).encode())

    write_creds(Identity(nkeys.PREFIX_BYTE_USER).seed)
    with guarded(json.dumps(configuration)) as stream:
        async with node(tmp_path / "data", stream.settings(creds=creds), wait=False) as server:
            await until(lambda: "Authorization Violation" in caplog.text)
            write_creds(user.seed)
            await server.ready()
            await server.publish(1)


async def test_tls_checks_both_sides(tmp_path, guarded, caplog):
    authority, files = trustme.CA(), {}
    ours, theirs = authority.issue_cert("tocsin.test"), authority.issue_cert("127.0.0.1")
    for name, blob in {
        "ca": authority.cert_pem,
        "stranger": trustme.CA().cert_pem,
        "cert": ours.cert_chain_pems[0],
        "key": ours.private_key_pem,
        "broker": theirs.private_key_and_cert_chain_pem,
    }.items():
        files[name] = tmp_path / f"{name}.pem"
        blob.write_to_path(files[name])
    tls = {"cert_file": files["broker"], "key_file": files["broker"], "ca_file": files["ca"]}
    with guarded(json.dumps({"tls": tls | {"verify": True}}, default=str)) as stream:
        url = stream.broker.url.replace("nats:", "tls:")
        client = {"cert": files["cert"], "key": files["key"]}
        untrusting = stream.settings(url, ca=files["stranger"], **client)
        await is_turned_away(tmp_path, untrusting, caplog, "certificate verify failed")
        await is_turned_away(tmp_path, stream.settings(url, ca=files["ca"]), caplog, "")
        await works(tmp_path, stream.settings(url, ca=files["ca"], **client))


async def test_a_tls_url_never_falls_back_to_plain_text(tmp_path, stream, caplog):
    url = stream.broker.url.replace("nats:", "tls:")
    await is_turned_away(tmp_path, stream.settings(url), caplog, "secure connection")


@pytest.mark.parametrize("hangs_up_after", [0.3, 30])
async def test_a_broker_that_wants_the_tls_handshake_first(
    tmp_path, stream, monkeypatch, hangs_up_after
):
    """The oldest broker that is supported has no such setting, so a TLS relay stands before it."""
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.5)
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    async def copy(source, target, scope):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                offer = b'INFO {"tls_required":true,'
                await target.send_all(data.replace(b"INFO {", offer))
        scope.cancel()

    async def relay(client):
        with trio.move_on_after(hangs_up_after) as waiting, suppress(trio.BrokenResourceError):
            await client.do_handshake()
        if waiting.cancelled_caught:
            return
        broker = await trio.open_tcp_stream("127.0.0.1", stream.broker.port)
        async with broker, trio.open_nursery() as both:
            both.start_soon(copy, client, broker, both.cancel_scope)
            both.start_soon(copy, broker, client, both.cancel_scope)

    port = unused_port()
    async with trio.open_nursery() as nursery:
        await nursery.start(
            partial(trio.serve_ssl_over_tcp, relay, port, context, host="127.0.0.1")
        )
        await works(tmp_path, stream.settings(f"tls://127.0.0.1:{port}", ca=tmp_path / "ca.pem"))
        nursery.cancel_scope.cancel()


async def test_a_domain_is_reached_through_a_leaf_node(tmp_path, guarded, caplog):
    link = f"127.0.0.1:{unused_port()}"
    leaf_file = tmp_path / "leaf.conf"
    leaf_file.write_text(
        f'jetstream {{ domain: edge }}\nleafnodes {{ remotes: [{{url: "nats://{link}"}}] }}'
    )
    with (
        guarded(f'jetstream {{ domain: hub }}\nleafnodes {{ listen: "{link}" }}') as stream,
        Broker(tmp_path / "leaf", "--config", leaf_file) as leaf,
    ):
        wrong = stream.settings(leaf.url, domain="other")
        await is_turned_away(tmp_path, wrong, caplog, "nothing answers at $js.other.api")
        await works(tmp_path, stream.settings(leaf.url, domain="hub"))
        assert stream.info()["state"]["messages"] >= 2
