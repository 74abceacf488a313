"""Makes the actors agree with each other again, after some have lost part of their history."""

from collections import Counter
from collections.abc import Collection

from msgspec.structs import replace

from tocsin.actors.notifications import channel_state, subscription_state
from tocsin.actors.notifications.names import RESERVED_SOURCE
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.runtime.kind import SHARDS
from tocsin.maintenance.directory import Contents, actors_of

_LOST = subscription_state.Lost("repaired")


def mend(contents: Contents, hurt_shards: Collection[int]) -> int:
    """Returns how many subscriptions have to reset because of it."""
    channels, subscriptions = contents.actors.channels, contents.actors.subscriptions
    listeners: Counter[bytes] = Counter()
    resets = 0
    for id, state in actors_of(subscriptions):
        listeners[state.channel] += 1
        if channels.get(state.channel) is None:
            opened = channel_state.Opened(state.active_at, state.scope)
            contents.put(channels, state.channel, channels.evolve(None, opened))
        if not state.lost and _may_be_affected(id, state, hurt_shards):
            contents.put(subscriptions, id, subscription_state.evolve(state, _LOST))
            resets += 1
    for id, channel in actors_of(channels):
        if id[-1] % SHARDS in hurt_shards:  # its positions are unsure, and nobody is owed any
            channel = replace(channel, queue=SharedQueue.of([], channel.queue.end), stragglers={})
        contents.put(channels, id, replace(channel, listeners=listeners[id]))
    _keep_one_watch_for_each_key(contents)
    return resets


def _may_be_affected(
    id: bytes, state: subscription_state.Subscription, hurt_shards: Collection[int]
) -> bool:
    if state.scope.source == RESERVED_SOURCE:
        return bool(hurt_shards)  # any watch may have gone back, to reuse its revisions
    return any(each[-1] % SHARDS in hurt_shards for each in (id, state.channel))


def _keep_one_watch_for_each_key(contents: Contents) -> None:
    """A watch whose removal was lost may share its key with the one that took its place."""
    watches, taken = contents.actors.watches, set()
    for id, watch in sorted(actors_of(watches), key=lambda actor: -actor[1].created_at):
        if watch.key in taken:
            contents.put(watches, id, None)
        taken.add(watch.key)
