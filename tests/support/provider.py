"""An OpenID Connect provider on loopback, in the test's own Trio run."""

import json
import ssl
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from functools import cache, partial
from unittest.mock import patch

import trio
from joserfc import jwt
from joserfc.jwk import JWKRegistry

from tests.support.in_process import NEW_YEAR
from tocsin.http.access.oidc.settings import OidcSettings

DISCOVERY, KEYS = "/realm/.well-known/openid-configuration", "/realm/keys"
ALLOWED = [f"eventcanon.{name}" for name in ("access", "publish", "subscribe", "inspect")]


@cache
def signing_key(id, type="EC", size="P-256"):
    return JWKRegistry.generate_key(type, size, {"kid": id})


class Provider:
    """It answers with `status`, and only while `answering` is set; `down` hangs up."""

    def __init__(self, url):
        self.issuer, self.key = f"{url}/realm", signing_key("first")
        self.documents = {DISCOVERY: {"issuer": self.issuer, "jwks_uri": url + KEYS}}
        self.status, self.down, self.answering, self.fetches = 200, False, trio.Event(), 0
        self.answering.set()
        self.publish(self.key)

    def settings(self, **details):
        return OidcSettings(self.issuer, "tocsin", **details)

    def publish(self, *keys):
        public = [key if isinstance(key, dict) else key.as_dict(private=False) for key in keys]
        self.documents[KEYS] = {"keys": public}

    def claims(self, **changes):
        """A change to None leaves the claim out."""
        usual = {"iss": self.issuer, "aud": "tocsin", "sub": "orders", "exp": NEW_YEAR + 3600}
        claims = {**usual, "org": "acme", "permissions": ALLOWED, **changes}
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key=None, alg="ES256", header=(), **changes):
        key = key or self.key
        fields = {"alg": alg, "kid": key.kid, **dict(header)}
        fields = {name: value for name, value in fields.items() if value is not None}
        registry = jwt.JWSRegistry(algorithms=[alg], strict_check_header=False)
        return jwt.encode(fields, self.claims(**changes), key, registry=registry)

    async def answer(self, stream):
        with suppress(trio.BrokenResourceError):
            if not (request := await stream.receive_some()):
                return
            if request.startswith(b"POST") and request.endswith(b"\r\n\r\n"):
                await stream.receive_some()  # closing with the form unread would reset
            path = request.split()[1].decode()
            self.fetches += path == DISCOVERY
            await self.answering.wait()
            if not self.down:
                document = self.documents[path]
                body = document if isinstance(document, bytes) else json.dumps(document).encode()
                head = f"HTTP/1.1 {self.status} \r\nconnection: close\r\n\r\n"
                await stream.send_all(head.encode() + body)


@contextmanager
def _without_authorities():
    """Loading them takes a tenth of a second at each start, and plain HTTP needs none."""
    empty = partial(ssl.SSLContext, ssl.PROTOCOL_TLS_CLIENT)
    with (
        patch("tocsin.http.access.oidc.discovery.trusting_context", empty),
        patch("tocsin.http.access.oidc.sign_in.trusting_context", empty),
    ):
        yield


@asynccontextmanager
async def running_provider(tls=None):
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    provider = Provider(f"http{'s' if tls else ''}://127.0.0.1:{listener.socket.getsockname()[1]}")
    if tls:
        listener = trio.SSLListener(listener, tls, https_compatible=True)
    async with trio.open_nursery() as nursery:
        await nursery.start(trio.serve_listeners, provider.answer, [listener])
        with nullcontext() if tls else _without_authorities():
            yield provider
        nursery.cancel_scope.cancel()
