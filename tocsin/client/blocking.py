"""The client for ordinary code."""

import functools
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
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
from tocsin.client.base import BaseClient
from tocsin.client.blocking_driver import BlockingDriver, complete
from tocsin.client.caller import Caller
from tocsin.client.job import DEFAULT_BEAT_SECONDS, Job
from tocsin.client.settings import Duration
from tocsin.wire.notifications import Scope

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _blocking(
    operation: Callable[Concatenate[Caller, _Arguments], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate[BaseClient, _Arguments], _Result]:
    @functools.wraps(operation)
    def method(self: BaseClient, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return complete(operation(self._caller, *args, **kwargs))

    return method


class Client(BaseClient):
    """A blocking client. Threads may share one."""

    _driver_class = BlockingDriver

    beat = _blocking(keys.beat)
    beat_many = _blocking(keys.beat_many)
    start = _blocking(keys.start)
    finish = _blocking(keys.finish)
    log = _blocking(keys.log)
    check = _blocking(keys.check)
    check_many = _blocking(keys.check_many)

    publish = _blocking(publishing.publish)
    publish_many = _blocking(publishing.publish_many)
    listen = _blocking(listener.listen)
    subscribe = _blocking(subscriptions.subscribe)
    unsubscribe = _blocking(subscriptions.unsubscribe)
    inspect = _blocking(subscriptions.inspect)
    listeners = _blocking(subscriptions.listeners)
    partners = _blocking(subscriptions.partners)
    create_ticket = _blocking(streams.create_ticket)

    set_watch = _blocking(watches.set_watch)
    set_watches = _blocking(watches.set_watches)
    edit_watch = _blocking(watches.edit_watch)
    edit_watches = _blocking(watches.edit_watches)
    rename_watch = _blocking(watches.rename_watch)
    rotate_watch_key = _blocking(watches.rotate_watch_key)
    get_watch = _blocking(watches.get_watch)
    watch_history = _blocking(watches.watch_history)
    list_watches = _blocking(watches.list_watches)
    list_tags = _blocking(watches.list_tags)
    preview_schedule = _blocking(watches.preview_schedule)
    delete_watch = _blocking(watches.delete_watch)
    pause_watch = _blocking(watches.pause_watch)
    resume_watch = _blocking(watches.resume_watch)
    pause_tagged = _blocking(watches.pause_tagged)
    resume_tagged = _blocking(watches.resume_tagged)

    get_ping_key = _blocking(ping_keys.get_ping_key)
    set_ping_key = _blocking(ping_keys.set_ping_key)
    alert_targets = _blocking(alert_targets.alert_targets)

    silence = _blocking(oncall.silence)
    list_silences = _blocking(oncall.list_silences)
    delete_silence = _blocking(oncall.delete_silence)
    acknowledge_watch = _blocking(oncall.acknowledge_watch)
    unacknowledge_watch = _blocking(oncall.unacknowledge_watch)
    weekly_report = _blocking(oncall.weekly_report)

    def stream(
        self,
        scopes: Scope | Iterable[Scope] = (),
        *,
        ticket: str | None = None,
        last_event_id: str | None = None,
    ) -> streams.Stream:
        """The scopes' events as they happen, and a `Reset` wherever some may be missing."""
        return streams.Stream(self._caller, scopes, ticket, last_event_id)

    @contextmanager
    def job(self, key: keys.Key, *, every: Duration = DEFAULT_BEAT_SECONDS) -> Iterator[Job]:
        """Report the block as a run, beating from a thread. An exception makes it a failure."""
        job = Job(self._caller, key, every)
        complete(job.begin())
        try:
            yield job
        except BaseException as error:
            complete(job.end(error))
            raise
        complete(job.end(None))

    def close(self) -> None:
        complete(self._caller.driver.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
