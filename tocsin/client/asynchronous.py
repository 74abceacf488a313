"""The client for asyncio and Trio."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from tocsin.client import (
    alert_targets,
    keys,
    listener,
    oncall,
    ping_keys,
    publishing,
    streams,
    subscriptions,
    watches,
)
from tocsin.client.async_driver import AsyncDriver
from tocsin.client.base import BaseClient
from tocsin.client.caller import Caller
from tocsin.client.job import DEFAULT_BEAT_SECONDS, Job
from tocsin.client.settings import Duration
from tocsin.wire.notifications import Scope

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _awaitable(
    operation: Callable[Concatenate[Caller, _Arguments], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate[BaseClient, _Arguments], Coroutine[Any, Any, _Result]]:
    @functools.wraps(operation)
    async def method(
        self: BaseClient, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        return await operation(self._caller, *args, **kwargs)

    return method


class AsyncClient(BaseClient):
    """The methods of `Client`, to be awaited. The tasks of one event loop may share one."""

    _driver_class = AsyncDriver

    beat = _awaitable(keys.beat)
    beat_many = _awaitable(keys.beat_many)
    start = _awaitable(keys.start)
    finish = _awaitable(keys.finish)
    log = _awaitable(keys.log)
    check = _awaitable(keys.check)
    check_many = _awaitable(keys.check_many)

    publish = _awaitable(publishing.publish)
    publish_many = _awaitable(publishing.publish_many)
    listen = _awaitable(listener.listen)
    subscribe = _awaitable(subscriptions.subscribe)
    unsubscribe = _awaitable(subscriptions.unsubscribe)
    inspect = _awaitable(subscriptions.inspect)
    listeners = _awaitable(subscriptions.listeners)
    partners = _awaitable(subscriptions.partners)
    create_ticket = _awaitable(streams.create_ticket)

    set_watch = _awaitable(watches.set_watch)
    set_watches = _awaitable(watches.set_watches)
    edit_watch = _awaitable(watches.edit_watch)
    edit_watches = _awaitable(watches.edit_watches)
    rename_watch = _awaitable(watches.rename_watch)
    rotate_watch_key = _awaitable(watches.rotate_watch_key)
    get_watch = _awaitable(watches.get_watch)
    watch_history = _awaitable(watches.watch_history)
    list_watches = _awaitable(watches.list_watches)
    list_tags = _awaitable(watches.list_tags)
    preview_schedule = _awaitable(watches.preview_schedule)
    delete_watch = _awaitable(watches.delete_watch)
    pause_watch = _awaitable(watches.pause_watch)
    resume_watch = _awaitable(watches.resume_watch)
    pause_tagged = _awaitable(watches.pause_tagged)
    resume_tagged = _awaitable(watches.resume_tagged)

    get_ping_key = _awaitable(ping_keys.get_ping_key)
    set_ping_key = _awaitable(ping_keys.set_ping_key)
    alert_targets = _awaitable(alert_targets.alert_targets)

    silence = _awaitable(oncall.silence)
    list_silences = _awaitable(oncall.list_silences)
    delete_silence = _awaitable(oncall.delete_silence)
    acknowledge_watch = _awaitable(oncall.acknowledge_watch)
    unacknowledge_watch = _awaitable(oncall.unacknowledge_watch)
    weekly_report = _awaitable(oncall.weekly_report)

    def stream(
        self,
        scopes: Scope | Iterable[Scope] = (),
        *,
        ticket: str | None = None,
        last_event_id: str | None = None,
    ) -> streams.AsyncStream:
        """The scopes' events as they happen, and a `Reset` wherever some may be missing."""
        return streams.AsyncStream(self._caller, scopes, ticket, last_event_id)

    @asynccontextmanager
    async def job(
        self, key: keys.Key, *, every: Duration = DEFAULT_BEAT_SECONDS
    ) -> AsyncIterator[Job]:
        """Report the block as a run, beating from a task. Cancellation is a failure too."""
        job = Job(self._caller, key, every)
        await job.begin()
        try:
            yield job
        except BaseException as error:
            await job.end(error)
            raise
        await job.end(None)

    async def aclose(self) -> None:
        await self._caller.driver.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
