"""A watch's change as an ordinary notification, on its own channel and its organization's."""

from functools import lru_cache

from tocsin.actors.notifications.channels import Append, Channels
from tocsin.actors.notifications.names import Owner, channel_id, digest
from tocsin.actors.notifications.publications import cloud_event
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import Tell
from tocsin.actors.watches.history import HistoryEntry
from tocsin.actors.watches.state import Watch
from tocsin.wire.notifications import Publish, Scope
from tocsin.wire.watches import ALL_WATCHES, EVENT_TYPE_PREFIX, WATCH_SOURCE


@lru_cache(maxsize=4_096)
def all_watches(organization: str) -> Scope:
    return Scope(WATCH_SOURCE, organization, ALL_WATCHES)


@lru_cache(maxsize=4_096)
def _channel_of_all(organization: str) -> bytes:
    return channel_id(all_watches(organization))


class Announcer:
    def __init__(self, channels: Channels, issuer: str, clock: Clock) -> None:
        self._channels, self._issuer, self._clock = channels, issuer, clock

    def would_change_nothing(self, organization: str, time_ms: int) -> bool:
        """Nobody listens in the organization, and its one channel has noted this moment already."""
        channels = self._channels
        if organization in channels.listened or len(channels.idle.get(organization, ())) != 1:
            return False
        channel = channels.get(_channel_of_all(organization))
        return channel is not None and channel.last_published == time_ms

    def announce(self, watch: Watch, entry: HistoryEntry | None) -> list[Tell]:
        if entry is None or entry.event is None:
            return []
        scopes = [all_watches(watch.organization)]
        # Opening a channel for each of 200,000 watches would crowd all others out of inspection.
        if self._channels.get(channel_id(watch.scope)) is not None:
            scopes.append(watch.scope)
        type, at = EVENT_TYPE_PREFIX + entry.event, entry.time_ms
        return self._tell(scopes, watch, type, entry.revision, at)

    def announce_to_all(self, watch: Watch, type: str, now: int) -> Tell:
        """An event that is no change of the watch, and so stays off its own channel."""
        scopes = [all_watches(watch.organization)]
        return self._tell(scopes, watch, type, watch.status.revision, now)[0]

    def _tell(
        self, scopes: list[Scope], watch: Watch, type: str, revision: int, at: int
    ) -> list[Tell]:
        # One id on both channels, since it is one event; the key makes it unguessable.
        # A restored backup gives out a revision again, but not at the same time.
        seed = digest(watch.key, watch.id, type, revision, at)
        id = b"%030d" % (int.from_bytes(seed) % 10**30)
        publisher = Owner(self._issuer, WATCH_SOURCE, watch.organization)
        tells = []
        for scope in scopes:
            news = Publish(scope, type, watch.id, str(revision))
            event = cloud_event(id, news, publisher, self._issuer, self._clock.to_wall(at))
            tells.append(Tell(self._channels, channel_id(scope), Append(scope, at, event)))
        return tells
