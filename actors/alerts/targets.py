"""Alert targets, as they are stored."""

from pathlib import Path

from msgspec import Struct

from tocsin.persistence.register import Register

ALERTS_FILE = "alerts"
MOST_TARGETS = 1_000
WEBHOOK = "webhook"


class Target(Struct, frozen=True):
    id: str  # thirty digits, which are also those of its subscription
    organization: str
    name: str
    url: str
    secret: str | None  # signs its webhooks
    created_at: int

    @property
    def kind(self) -> str:
        return kind_of(self.url)

    def __repr__(self) -> str:
        """For logs, and so without the URL."""
        return f"alert target {self.name!r} of {self.organization!r}"


class TargetRecords(Struct):
    targets: list[Target] = []

    def find(self, organization: str, name: str) -> Target | None:
        for target in self.targets:
            if (target.organization, target.name) == (organization, name):
                return target
        return None


def kind_of(url: str) -> str:
    """All that may be shown of a URL: even its host can be a secret."""
    scheme = url.partition("://")[0].lower()
    return WEBHOOK if scheme in ("http", "https") else scheme


def target_register(directory: Path) -> Register[TargetRecords]:
    return Register(directory, ALERTS_FILE, TargetRecords)


def load_targets(directory: Path) -> TargetRecords:
    """For a server that is starting: on a new directory, this creates the file."""
    register = target_register(directory)
    if (directory / ALERTS_FILE).exists():
        return register.read()
    with register.editing() as records:
        return records
