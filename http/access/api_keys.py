"""Admits programs that can send a token and nothing else: the token names the organization."""

from dataclasses import dataclass

from tocsin.actors.refusals import Forbidden, Unauthenticated
from tocsin.http.access.gate import ORGANIZATION_HEADER, Gate, Headers, Member
from tocsin.http.exchange import Access
from tocsin.http.routing import ForMember

API_KEY_HEADER = b"x-api-key"


@dataclass(frozen=True, slots=True)
class _ByApiKey(Access[ForMember]):
    def admit(self, gate: Gate, headers: Headers) -> Member:
        key = headers.get(API_KEY_HEADER)
        if not key:
            if b"authorization" not in headers:
                raise Unauthenticated("token_missing", "missing api key")
            return self._member(gate, headers)
        try:
            return self._member(gate, {**headers, b"authorization": b"Bearer " + key})
        except Unauthenticated as refusal:
            raise Unauthenticated(refusal.code, "wrong api key") from None
        except Forbidden as refusal:  # Healthchecks' answer to a read-only key that writes is 401
            raise Unauthenticated(refusal.code, f"wrong api key; {refusal.advice}") from None

    def _member(self, gate: Gate, headers: Headers) -> Member:
        if ORGANIZATION_HEADER not in headers:
            organizations = list(gate.identify(headers).permissions)
            if len(organizations) == 1:
                headers = {**headers, ORGANIZATION_HEADER: organizations[0].encode()}
        member = Access.admit(self, gate, headers)
        assert isinstance(member, Member)
        return member


def by_api_key(*permissions: str, source: str) -> Access[ForMember]:
    """As `in_organization`, but the token may be in X-Api-Key, and the organization left out."""
    return _ByApiKey(True, permissions, True, source, takes_api_key=True)
