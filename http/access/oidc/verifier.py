"""Turns a JWT into a Principal, and remembers it: a signature is checked once."""

import warnings
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

import msgspec
from joserfc import jws
from joserfc.errors import JoseError, SecurityWarning
from joserfc.jwk import Key

from tocsin.actors.access.tokens import hash_token
from tocsin.actors.notifications.names import Owner
from tocsin.actors.runtime.clock import Clock
from tocsin.http.access.gate import Principal
from tocsin.http.access.oidc.claims import Claims, check_claims, check_use, invalid, read_rights
from tocsin.http.access.oidc.keys import ProviderKeys
from tocsin.http.access.oidc.settings import OidcSettings
from tocsin.http.exchange import HEAD_BYTES

ALGORITHMS = (
    *(family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")),
    *("EdDSA", "Ed25519", "Ed448"),
)
MOST_VERIFIED = 16_384


class _Registry(jws.JWSRegistry):
    max_header_length = HEAD_BYTES  # some providers put a certificate there


@dataclass(kw_only=True)
class _Signed(Principal):
    """It stands only while the provider publishes the key, so that a leaked one can be pulled."""

    keys: ProviderKeys = field(repr=False)

    def check_valid(self, clock: Clock) -> None:
        if self.credential.decode() not in self.keys.thumbprints:
            raise invalid("the issuer has withdrawn the token's key; get a new token")
        super().check_valid(clock)


class Verifier:
    def __init__(self, settings: OidcSettings, clock: Clock) -> None:
        self.keys = ProviderKeys(settings)
        self._settings, self._clock = settings, clock
        self._registry = _Registry(algorithms=ALGORITHMS, strict_check_header=False)
        self._verified: OrderedDict[bytes, Principal] = OrderedDict()
        # Providers still use this name for Ed25519, and an operator can do nothing about it.
        warnings.filterwarnings("ignore", "EdDSA is deprecated", SecurityWarning)

    def __call__(self, text: bytes) -> Principal:
        """Raises a Refusal, or Postponed while the token's key is being fetched."""
        hash = hash_token(text)
        principal = self._verified.get(hash)
        if principal is None:
            principal = self._verified[hash] = self._verify(text)
            if len(self._verified) > MOST_VERIFIED:
                self._verified.popitem(last=False)
        return principal

    def recall(self, owner: Owner, credential: bytes, permission: str) -> Principal:
        if owner.issuer != self._settings.name:
            raise invalid("the token's issuer is no longer trusted; get a new token")
        self.keys.check_fetched()
        permissions = {owner.organization: frozenset({permission})}
        return _Signed(
            owner.issuer, owner.subject, permissions, credential=credential, keys=self.keys
        )

    def _verify(self, text: bytes) -> Principal:
        token, claims = self._read(text)
        # Before the signature, so that another service's token causes no fetch.
        expires_at = check_claims(claims, self._settings, self._clock.wall())
        check_use(token.headers(), claims)
        key = self._signer(token)
        permissions, sources = read_rights(claims, self._settings)
        return _Signed(
            self._settings.name,
            claims["sub"],
            permissions,
            sources,
            expires_at=expires_at,
            credential=key.thumbprint().encode(),
            keys=self.keys,
        )

    def _read(self, text: bytes) -> tuple[jws.CompactSignature, Claims]:
        try:
            token = jws.extract_compact(text, registry=self._registry)
            self._registry.check_header(token.headers())
            claims = msgspec.json.decode(token.payload, type=dict[str, Any])
        except Exception:  # joserfc lets several built-in errors through on a header of odd shape
            raise invalid("the token is not a well-formed JWT") from None
        if token.headers()["alg"] not in ALGORITHMS:
            raise invalid("the token must be signed with RSA, ECDSA or EdDSA")
        return token, claims

    def _signer(self, token: jws.CompactSignature) -> Key:
        id = token.headers().get("kid")
        candidates = self.keys.named(id)
        for key in candidates:
            try:
                if jws.validate_compact(token, key, registry=self._registry):
                    return key
            except (JoseError, ValueError):  # the key is for another algorithm
                continue
        if candidates and id is not None:
            raise invalid("the token's signature is wrong")
        raise self.keys.lacking(id)
