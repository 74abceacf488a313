"""What the blocking and the async client share."""

import ssl
from collections.abc import Callable
from typing import ClassVar

from tocsin.client import settings
from tocsin.client.runtime import Runtime
from tocsin.client.session import Session
from tocsin.wire.notifications import Scope
from tocsin.wire.watches import ALL_WATCHES, WATCH_SOURCE


class BaseClient:
    _runtime_class: ClassVar[Callable[..., Runtime]]

    def __init__(
        self,
        url: str | None = None,
        token: str | Callable[[], str] | None = None,
        organization: str | None = None,
        *,
        timeout: float = 10,
        retry_for: float = 15,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """The first three default to TOCSIN_URL, TOCSIN_TOKEN and TOCSIN_ORG.

        A `token` that is a function is asked before each call. `timeout` is the longest silence
        in one attempt, and `retry_for` how long a call goes on trying; both are seconds.
        """
        address = settings.server_url(settings.setting(url, "URL", settings.DEFAULT_URL))
        organization = settings.setting(organization, "ORG", settings.DEFAULT_ORGANIZATION)
        fixed_token = "" if callable(token) else settings.setting(token, "TOKEN", "")
        self._session = Session(
            runtime=type(self)._runtime_class(**settings.transport_options(address, tls)),
            url=address,
            organization=organization,
            token=token if callable(token) else lambda: fixed_token,
            timeout=timeout,
            retry_for=retry_for,
        )

    @property
    def url(self) -> str:
        return str(self._session.url).rstrip("/")

    @property
    def organization(self) -> str:
        return self._session.organization

    def scope(self, source: str, resource: str, owner: str | None = None) -> Scope:
        """A channel of the client's organization, or of an `owner` that has granted access."""
        return Scope(source, owner or self.organization, resource)

    def watches_scope(self) -> Scope:
        """The channel that has the events of all the organization's watches."""
        return self.scope(WATCH_SOURCE, ALL_WATCHES)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r}, organization={self.organization!r})"
