"""The actor that issues the first token. It remembers that, so a revoked one is not replaced."""

from tocsin.actors.access.audit import Author
from tocsin.actors.access.credentials import Revoke
from tocsin.actors.access.tokens import Issue, Terms, Tokens
from tocsin.actors.notifications.names import OWN_ISSUER
from tocsin.actors.runtime.kind import Decision, Effect, Event, Kind, Tell, Value
from tocsin.wire.admin import PERMISSIONS

ID = b"first token"
_SERVER = Author(OWN_ISSUER, "tocsin serve")


class Provide(Value, frozen=True):
    """A token from the server's settings takes the place of the last one that came from there."""

    hash: bytes
    from_settings: bool
    at: int


class Provided(Event, frozen=True, tag="first_token.provided"):
    """Both the event and the state."""

    from_settings: bytes | None  # that token's hash


class FirstToken(Kind[Provided, Provide]):
    name = "first token"
    events = (Provided,)
    state_type = Provided

    def __init__(self, tokens: Tokens) -> None:
        super().__init__()
        self._tokens = tokens

    def decide(self, id: bytes, state: Provided | None, message: Provide, now: int) -> Decision:
        tokens, earlier = self._tokens, state.from_settings if state else None
        issue = Issue(_SERVER, Terms("admin", "default", PERMISSIONS), message.at)
        effects: list[Effect] = [Tell(tokens, message.hash, issue)]
        if earlier and tokens.get(earlier) and earlier != message.hash:
            effects.append(Tell(tokens, earlier, Revoke(_SERVER)))
        return [*effects, Provided(message.hash if message.from_settings else None)], None

    def evolve(self, state: Provided | None, change: Provided) -> Provided:
        return change
