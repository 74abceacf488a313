"""Which provider to believe, and where its tokens say what the holder may do."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from tocsin.http.access.oidc.rules import Rule
from tocsin.wire.loopback import is_loopback


@dataclass(frozen=True)
class OidcSettings:
    issuer: str
    audience: str
    org_claim: str = "org"
    permissions_claim: str = "permissions"
    org: str | None = None  # the organization of every token, in place of a claim
    sources_claim: str = "sources"
    groups_claim: str = "groups"
    rules: tuple[Rule, ...] = ()
    client_id: str | None = None  # the dashboard's; with none, it takes only pasted tokens
    scope: str = "openid offline_access"
    parameters: tuple[tuple[str, str], ...] = ()  # more for the provider's sign-in page

    def __post_init__(self) -> None:
        # Being a URL also keeps it apart from the issuer of local tokens and the server's own.
        parts = urlsplit(self.issuer)
        if not (parts.scheme == "https" or (parts.scheme == "http" and self.on_loopback)):
            raise ValueError("give an https:// URL; http:// is only for loopback")
        if not parts.hostname or parts.port == 0 or not self.issuer.isprintable():
            raise ValueError("the URL has no usable host and port")
        if "@" in parts.netloc or any(each in self.issuer for each in "?# "):
            raise ValueError("an issuer has no user, query, fragment or space")
        if "/.well-known/" in parts.path:
            raise ValueError("give the issuer itself, without /.well-known/ and what follows")

    @property
    def name(self) -> str:
        """Providers differ on a final slash, and adding one must not orphan subscriptions."""
        return self.issuer.rstrip("/")

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.issuer)

    def is_issuer(self, claimed: object) -> bool:
        return isinstance(claimed, str) and claimed.rstrip("/") == self.name
