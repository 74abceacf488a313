"""Keeps a provider's keys fresh. A request with an unknown key waits for the next fetch."""

import logging
from dataclasses import dataclass
from functools import partial

import trio
from joserfc.jwk import Key

from tocsin.actors.refusals import Unavailable
from tocsin.http.access.oidc.claims import invalid
from tocsin.http.access.oidc.discovery import FetchError, fetch_keys, provider_client
from tocsin.http.access.oidc.settings import OidcSettings
from tocsin.http.exchange import Postponed

log = logging.getLogger(__name__)

REFRESH_SECONDS = 300
RETRY_SECONDS = 15
# Between fetches, however many made-up key ids arrive.
PAUSE_SECONDS = 2
WAIT_SECONDS = 5
MOST_WAITING = 128  # anybody can cause such a wait, and it holds the request's body


@dataclass(frozen=True)
class KeyStatistics:
    keys: int
    reachable: bool
    fetches: int
    failures: int


class ProviderKeys:
    """The last keys fetched stand for as long as the provider is down."""

    def __init__(self, settings: OidcSettings) -> None:
        self.thumbprints: frozenset[str] = frozenset()
        self._settings = settings
        self._keys: list[Key] = []
        self._fault: str | None = None
        self._wanted, self._fetched = trio.Event(), trio.Event()
        # For each key id just waited for: how long the outcome stands, and if the fetch worked.
        self._sought: dict[str | None, tuple[float, bool]] = {}
        self._waiting = self._fetches = self._failures = 0

    def named(self, id: str | None) -> list[Key]:
        return [key for key in self._keys if id in (None, key.kid)]

    def lacking(self, id: str | None) -> Exception:
        """What to raise for a key that is not here: a wait, and after it a refusal.

        Each id gets a wait of its own, so that a stranger's cannot use up a new key's chance.
        """
        until, answered = self._sought.get(id, (0, False))
        if trio.current_time() < until:
            if answered:
                return invalid("the token is not signed by one of the issuer's keys")
        elif self._waiting < MOST_WAITING:
            return Postponed(partial(self._seek, id))
        return _unavailable()

    def check_fetched(self) -> None:
        """503 until a first fetch has succeeded, when every key would look withdrawn."""
        if self._fetches == self._failures:
            raise _unavailable()

    async def _seek(self, id: str | None) -> None:
        fetched = self._fetched
        self._wanted.set()
        self._waiting += 1
        try:
            with trio.move_on_after(WAIT_SECONDS):
                await fetched.wait()
        finally:
            self._waiting -= 1
        if len(self._sought) >= MOST_WAITING:
            self._sought.clear()
        answered = fetched.is_set() and self._fault is None
        self._sought[id] = trio.current_time() + PAUSE_SECONDS, answered

    async def follow(self) -> None:
        async with provider_client(self._settings) as http:
            while True:
                try:
                    self._adopt(await fetch_keys(http, self._settings))
                except FetchError as error:
                    self._note(str(error))
                self._fetches += 1
                self._fetched.set()
                self._wanted, self._fetched = trio.Event(), trio.Event()
                with trio.move_on_after(RETRY_SECONDS if self._fault else REFRESH_SECONDS):
                    await trio.sleep(PAUSE_SECONDS)
                    await self._wanted.wait()

    def _adopt(self, keys: list[Key]) -> None:
        thumbprints = frozenset(key.thumbprint() for key in keys)
        if thumbprints != self.thumbprints or self._fault or not self._fetches:
            level = logging.INFO if keys else logging.WARNING
            log.log(level, "usable signing keys of %s: %d", self._settings.issuer, len(keys))
        self._keys, self.thumbprints, self._fault = keys, thumbprints, None

    def _note(self, fault: str) -> None:
        if fault != self._fault:
            log.warning("cannot fetch the keys of the OIDC issuer, and will try again: %s", fault)
        self._fault = fault
        self._failures += 1

    def statistics(self) -> KeyStatistics:
        reachable = self._fetches > 0 and self._fault is None
        return KeyStatistics(len(self._keys), reachable, self._fetches, self._failures)


def _unavailable() -> Unavailable:
    return Unavailable(
        "issuer_unavailable", "the token's key cannot be fetched from its issuer; try again"
    )
