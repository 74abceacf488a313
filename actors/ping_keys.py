"""An organization's ping key, with which jobs reach its watches by slug, and its badges' secret."""

from typing import assert_never, final

from msgspec.structs import replace

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.refusals import Conflict, TooMany
from tocsin.actors.runtime.kind import Decision, Event, Kind, Value

MOST_ORGANIZATIONS = 100_000
MOST_KEYS = 20  # of an organization: the one in force, and those before it


class Secrets(Value, frozen=True):
    # Newest first. Former keys stay reserved, since a forgotten job may go on sending its output.
    ping_keys: tuple[str, ...] = ()
    badge_id: str = ""
    badge_secret: bytes = b""


@final
class SetPingKey(Value, frozen=True):
    key: str
    by: Author | None


@final
class ProvideBadges(Value, frozen=True):
    """They are taken only if there are none yet. The reply is the state."""

    id: str
    secret: bytes


class Saved(Event, frozen=True, tag="ping_key.saved"):
    secrets: Secrets


class PingKeys(Kind[Secrets, SetPingKey | ProvideBadges]):
    """The id is the organization's name, in UTF-8."""

    name = "ping_key"
    events = (Saved,)
    state_type = Secrets

    def __init__(self, audit: Audit) -> None:
        super().__init__()
        # Organizations: by the key in force, by any key that is reserved, and by their badges' id.
        self.by_key: dict[bytes, str] = {}
        self._reserved: dict[str, str] = {}
        self.by_badge_id: dict[str, str] = {}
        self._audit = audit

    def of(self, organization: str) -> Secrets:
        return self.get(organization.encode()) or _NONE

    def decide(
        self, id: bytes, state: Secrets | None, message: SetPingKey | ProvideBadges, now: int
    ) -> Decision:
        if state is None and self.count() >= MOST_ORGANIZATIONS:
            raise TooMany(
                "organization_limit", f"{MOST_ORGANIZATIONS} organizations have ping keys or badges"
            )
        state = state or _NONE
        if type(message) is SetPingKey:
            return self._set(id.decode(), state, message)
        if type(message) is ProvideBadges:
            if state.badge_id:
                return (), state
            state = replace(state, badge_id=message.id, badge_secret=message.secret)
            return (Saved(state),), state
        assert_never(message)

    def _set(self, organization: str, state: Secrets, message: SetPingKey) -> Decision:
        key, former = message.key, state.ping_keys
        if self._reserved.get(key, organization) != organization:
            raise Conflict(
                "ping_key_taken", "another organization has or had this key; use another"
            )
        if former[:1] == (key,):
            return (), None
        keys = (key, *(each for each in former if each != key))[:MOST_KEYS]
        # As a change of watches, so that a tenant cannot crowd out the operator's entries.
        action = "watch.ping_key_rotated" if former else "watch.ping_key_set"
        noted = self._audit.note(message.by, action, organization, organization)
        return (Saved(replace(state, ping_keys=keys)), *noted), None

    def evolve(self, state: Secrets | None, change: Saved) -> Secrets:
        return change.secrets

    def index(self, id: bytes, old: Secrets | None, new: Secrets | None) -> None:
        if old is not None:
            self.by_badge_id.pop(old.badge_id, None)
            for key in old.ping_keys:
                self.by_key.pop(key.encode(), None)
                self._reserved.pop(key, None)
        if new is not None:
            organization = id.decode()
            self._reserved |= dict.fromkeys(new.ping_keys, organization)
            if new.ping_keys:
                self.by_key[new.ping_keys[0].encode()] = organization
            if new.badge_id:
                self.by_badge_id[new.badge_id] = organization


_NONE = Secrets()
