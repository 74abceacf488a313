"""What `tocsin serve` was asked to do. Times are in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

from tocsin.actors.limits import Limits
from tocsin.http.access.oidc.settings import OidcSettings
from tocsin.persistence.cluster.settings import ClusterSettings
from tocsin.persistence.jetstream.settings import BrokerSettings


@dataclass(frozen=True)
class Settings:
    data: Path
    bind: tuple[str, int] = ("127.0.0.1", 8470)
    certfile: Path | None = None
    keyfile: Path | None = None
    restored: bool = False
    express: bool = True
    metrics_name_organizations: bool = False
    cors_origins: Sequence[str] = ()
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    public_url: str | None = None
    drain: int = 0
    issuer: str = "tocsin"
    poll_wait: int = 20_000
    ack_wait: int = 30_000
    snapshot_after: int | None = None
    broker: BrokerSettings | None = None
    cluster: ClusterSettings | None = None
    heartbeat_url: str | None = field(default=None, repr=False)
    heartbeat_every: int = 60_000
    admin_token: str | None = field(default=None, repr=False)
    oidc: OidcSettings | None = None
    limits: Limits = field(default_factory=Limits)


class SettingsError(Exception):
    """The server cannot start as asked. It reads as one line for the operator."""
