"""The admin routes of a server elsewhere. Nothing is sent twice: that might make two tokens."""

from typing import IO

import click
import httpx

from tocsin.cli.admin.connection import Admin, refusal
from tocsin.cli.display import printable
from tocsin.client.errors import Unreachable
from tocsin.client.settings import checked_token, server_url, transport
from tocsin.server.control_socket import Answer

_TIMEOUT = httpx.Timeout(300, connect=10)


class HttpAdmin(Admin):
    def __init__(self, url: str, token: str) -> None:
        try:
            base, headers = server_url(url), {"authorization": f"Bearer {checked_token(token)}"}
        except ValueError as error:
            raise click.UsageError(printable(str(error))) from None
        self._client = httpx.Client(
            base_url=base,
            headers=headers,
            transport=transport(httpx.HTTPTransport, base, None),
            timeout=_TIMEOUT,
            trust_env=False,
        )

    def close(self) -> None:
        self._client.close()

    def download(self, path: str, file: IO[bytes]) -> None:
        """Copy a reply of any size to the file."""
        if (answer := self.send("GET", path, into=file)).status != 200:
            raise refusal(answer)

    def send(
        self, method: str, path: str, body: bytes = b"", into: IO[bytes] | None = None
    ) -> Answer:
        """The body of a 200 goes `into` the file, if there is one."""
        headers = {"content-type": "application/json"} if body else {}
        try:
            with self._client.stream(method, path, content=body, headers=headers) as response:
                if "tocsin-version" not in response.headers:
                    raise click.ClickException(
                        f"the answer, with status {response.status_code}, is not that of a Tocsin"
                        " server with an admin API; check --url"
                    )
                if into is None or response.status_code != 200:
                    return Answer(response.status_code, response.read())
                into.writelines(response.iter_bytes())
                return Answer(200, b"")
        except (httpx.HTTPError, Unreachable) as error:
            cause = printable(str(error) or type(error).__name__)
            raise click.ClickException(f"no answer from {self._client.base_url}: {cause}") from None
