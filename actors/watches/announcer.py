"""A watch's change as an ordinary notification, on its own channel and its organization's."""

from functools import lru_cache

from tocsin.actors.notifications.channels import Append, Channels
from tocsin.actors.notifications.names import Owner, channel_id, digest
from tocsin.actors.notifications.publications import cloud_event
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import Tell
from tocsin.actors.watches.state import Watch
from tocsin.wire.notifications import Publish, Scope
from tocsin.wire.watches import ALL_WATCHES, WATCH_SOURCE


def all_watches(organization: str) -> Scope:
    return Scope(WATCH_SOURCE, organization, ALL_WATCHES)


@lru_cache(maxsize=4_096)
def _channel_of_all(organization: str) -> tuple[Scope, bytes]:
    return all_watches(organization), channel_id(all_watches(organization))


class Announcer:
    def __init__(self, channels: Channels, issuer: str, clock: Clock) -> None:
        self._channels, self._issuer, self._clock = channels, issuer, clock

    def announce(
        self, watch: Watch, type: str, revision: int, at: int, *, on_its_own_too: bool = True
    ) -> list[Tell]:
        channels, organization = self._channels, watch.organization
        of_all = _channel_of_all(organization)
        channel, listened = channels.get(of_all[1]), channels.listened.get(organization, ())
        wanted = [of_all]
        if channel and len(listened) + len(channels.idle.get(organization, ())) == 1:
            if not listened and channel.last_published == at:
                return []  # all that the event would leave is this time
        elif on_its_own_too and channels.get(own := channel_id(watch.scope)):
            # Only if it is open: a channel for each watch would crowd others out of inspection.
            wanted.append((watch.scope, own))
        # One id on both channels, since it is one event; the key makes it unguessable.
        # A restored backup gives out a revision again, but not at the same time.
        id = b"%030d" % (int.from_bytes(digest(watch.key, watch.id, type, revision, at)) % 10**30)
        publisher, tells = Owner(self._issuer, WATCH_SOURCE, organization), []
        for scope, address in wanted:
            news = Publish(scope, type, watch.id, str(revision))
            event = cloud_event(id, news, publisher, self._issuer, self._clock.to_wall(at))
            tells.append(Tell(channels, address, Append(scope, at, event)))
        return tells
