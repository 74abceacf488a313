"""Drops the keys of a flood."""

from collections.abc import Callable

from tocsin.actors.keys import refresh_of, reset_of
from tocsin.maintenance.contents import Contents, actors_of


def drop_unwatched_keys(contents: Contents, chosen: Callable[[int, int], bool]) -> int:
    """Those for whose `reset` and `refresh` the function is true. Returns how many."""
    watched = {watch.key for _, watch in actors_of(contents.actors.watches)}
    dropped = 0
    for table in contents.actors.keys.tables:
        ids = [id for id, state in table.items() if chosen(reset_of(state), refresh_of(state))]
        for id in ids:
            if id not in watched:
                del table[id]
                dropped += 1
    return dropped
