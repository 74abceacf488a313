"""What the blocking and the async client share."""

import ssl
from collections.abc import Callable
from typing import ClassVar

from tocsin.client import settings
from tocsin.client.caller import Caller
from tocsin.client.driver import Driver
from tocsin.client.endpoint import Endpoint
from tocsin.wire.durations import to_seconds
from tocsin.wire.notifications import Scope
from tocsin.wire.watches import ALL_WATCHES, WATCH_SOURCE


class BaseClient:
    _driver_class: ClassVar[Callable[..., Driver]]

    def __init__(
        self,
        url: str | None = None,
        token: str | Callable[[], str] | None = None,
        organization: str | None = None,
        *,
        timeout: settings.Duration = 10,
        retry_for: settings.Duration = 15,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """The first three default to TOCSIN_URL, TOCSIN_TOKEN and TOCSIN_ORG.

        A `token` that is a function is asked before each attempt. `timeout` is the longest silence
        in one attempt, and `retry_for` how long a call goes on trying.
        """
        address = settings.server_url(settings.setting(url, "URL", settings.DEFAULT_URL))
        organization = settings.setting(organization, "ORG", settings.DEFAULT_ORGANIZATION)
        self._caller = Caller(
            endpoint=Endpoint(address, type(self)._driver_class(address, tls)),
            organization=organization,
            token=token if callable(token) else settings.setting(token, "TOKEN", ""),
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
