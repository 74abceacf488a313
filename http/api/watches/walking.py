"""All of an organization's watches, read a slice at a time while requests go on."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial

import trio

from tocsin.actors.assembly import Actors
from tocsin.actors.watches.directory import Filter
from tocsin.actors.watches.state import Watch, address

_NAMES_AT_ONCE = 2_048
_SLICE = 128


async def walk(actors: Actors, organization: str, tag: str | None) -> AsyncGenerator[list[Watch]]:
    """In order of name, as far as they are durable. A slice may be empty."""
    directory, after = actors.watches.directory(organization), None
    while names := await directory.find(Filter(tag=tag), after, _NAMES_AT_ONCE):
        for start in range(0, len(names), _SLICE):
            some = names[start : start + _SLICE]
            yield await actors.runtime.read(partial(named, actors, organization, some))
            await trio.lowlevel.checkpoint()
        after = names[-1]


async def first_of(
    slices: AsyncGenerator[list[Watch]], fits: Callable[[Watch], bool]
) -> Watch | None:
    async with aclosing(slices):
        async for watches in slices:
            if found := next(filter(fits, watches), None):
                return found
    return None


def named(actors: Actors, organization: str, names: Sequence[str]) -> list[Watch]:
    """Those of them that exist."""
    found = (actors.watches.get(address(organization, name)) for name in names)
    return [watch for watch in found if watch is not None]
