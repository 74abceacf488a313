"""The blocking client and the async one. Each method is written once, as a coroutine."""

import functools
import os
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    overload,
)

from tocsin.client import events, keys, oncall, settings, streams, subscriptions, watches
from tocsin.client.calls.async_driver import AsyncDriver
from tocsin.client.calls.blocking_driver import BlockingDriver, complete
from tocsin.client.calls.caller import Caller
from tocsin.client.calls.driver import Driver
from tocsin.client.calls.endpoint import Endpoint
from tocsin.client.job import DEFAULT_BEAT_SECONDS, Job
from tocsin.client.listening import listener
from tocsin.client.settings import Duration
from tocsin.wire.durations import to_seconds
from tocsin.wire.notifications import Scope
from tocsin.wire.watches import ALL_WATCHES, WATCH_SOURCE

_Args = ParamSpec("_Args")
_Result = TypeVar("_Result")
_Operation = Callable[Concatenate[Caller, _Args], Coroutine[Any, Any, _Result]]


class _Method(Generic[_Args, _Result]):
    """An operation as a method, which `Client` runs to its end and `AsyncClient` awaits."""

    def __init__(self, operation: _Operation[_Args, _Result]) -> None:
        @functools.wraps(operation)
        def blocking(client: "Client", /, *args: _Args.args, **kwargs: _Args.kwargs) -> _Result:
            return complete(operation(client._caller, *args, **kwargs))

        @functools.wraps(operation)
        async def awaitable(
            client: "AsyncClient", /, *args: _Args.args, **kwargs: _Args.kwargs
        ) -> _Result:
            return await operation(client._caller, *args, **kwargs)

        self.blocking, self.awaitable = blocking, awaitable

    if TYPE_CHECKING:  # at run time, the loop at the end of this module makes it so

        @overload
        def __get__(self, client: "Client", owner: type) -> Callable[_Args, _Result]: ...
        @overload
        def __get__(
            self, client: "AsyncClient", owner: type
        ) -> Callable[_Args, Coroutine[Any, Any, _Result]]: ...
        @overload
        def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
        def __get__(self, client: object, owner: type) -> Any: ...


class BaseClient:
    _driver_class: ClassVar[Callable[..., Driver]]

    beat = _Method(keys.beat)
    beat_many = _Method(keys.beat_many)
    start = _Method(keys.start)
    finish = _Method(keys.finish)
    log = _Method(keys.log)
    check = _Method(keys.check)
    check_many = _Method(keys.check_many)

    publish = _Method(events.publish)
    publish_many = _Method(events.publish_many)
    listen = _Method(listener.listen)
    subscribe = _Method(subscriptions.subscribe)
    unsubscribe = _Method(subscriptions.unsubscribe)
    inspect = _Method(subscriptions.inspect)
    listeners = _Method(subscriptions.listeners)
    partners = _Method(subscriptions.partners)
    create_ticket = _Method(streams.create_ticket)

    set_watch = _Method(watches.set_watch)
    set_watches = _Method(watches.set_watches)
    edit_watch = _Method(watches.edit_watch)
    edit_watches = _Method(watches.edit_watches)
    rename_watch = _Method(watches.rename_watch)
    rotate_watch_key = _Method(watches.rotate_watch_key)
    get_watch = _Method(watches.get_watch)
    watch_history = _Method(watches.watch_history)
    list_watches = _Method(watches.list_watches)
    list_tags = _Method(watches.list_tags)
    preview_schedule = _Method(watches.preview_schedule)
    delete_watch = _Method(watches.delete_watch)
    pause_watch = _Method(watches.pause_watch)
    resume_watch = _Method(watches.resume_watch)
    pause_tagged = _Method(watches.pause_tagged)
    resume_tagged = _Method(watches.resume_tagged)

    get_ping_key = _Method(watches.get_ping_key)
    set_ping_key = _Method(watches.set_ping_key)
    alert_targets = _Method(oncall.alert_targets)

    silence = _Method(oncall.silence)
    list_silences = _Method(oncall.list_silences)
    delete_silence = _Method(oncall.delete_silence)
    acknowledge_watch = _Method(oncall.acknowledge_watch)
    unacknowledge_watch = _Method(oncall.unacknowledge_watch)
    weekly_report = _Method(oncall.weekly_report)

    def __init__(
        self,
        url: str | None = None,
        token: str | Callable[[], str] | None = None,
        organization: str | None = None,
        *,
        timeout: Duration = 10,
        retry_for: Duration = 15,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """The first three default to TOCSIN_URL, TOCSIN_TOKEN and TOCSIN_ORG.

        A `token` that is a function is asked before each attempt. `timeout` is the longest silence
        in one attempt, and `retry_for` how long a call goes on trying.
        """
        address = settings.server_url(url or os.environ.get("TOCSIN_URL") or settings.DEFAULT_URL)
        self._caller = Caller(
            endpoint=Endpoint(address, type(self)._driver_class(address, tls)),
            organization=organization
            or os.environ.get("TOCSIN_ORG")
            or settings.DEFAULT_ORGANIZATION,
            token=token or os.environ.get("TOCSIN_TOKEN", ""),
            timeout=to_seconds(timeout),
            retry_for=to_seconds(retry_for),
        )

    @property
    def url(self) -> str:
        return self._caller.endpoint.url

    @property
    def organization(self) -> str:
        return self._caller.organization

    def scope(self, source: str, resource: str, owner: str | None = None) -> Scope:
        """A channel of the client's organization, or of an `owner` that has granted access."""
        return Scope(source, owner or self.organization, resource)

    def watches_scope(self) -> Scope:
        """The channel that has the events of all the organization's watches."""
        return self.scope(WATCH_SOURCE, ALL_WATCHES)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r}, organization={self.organization!r})"


class Client(BaseClient):
    """A blocking client. Threads may share one."""

    _driver_class = BlockingDriver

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


class AsyncClient(BaseClient):
    """The methods of `Client`, to be awaited. The tasks of one event loop may share one."""

    _driver_class = AsyncDriver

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


# Plain functions, so that `help`, `inspect` and mocks see each client's methods for what they are.
for _name, _method in vars(BaseClient).items():
    if isinstance(_method, _Method):
        setattr(Client, _name, _method.blocking)
        setattr(AsyncClient, _name, _method.awaitable)
