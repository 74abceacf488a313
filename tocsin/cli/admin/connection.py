"""How a command reaches the admin routes: by `--url` and a token, or by `--data`."""

import functools
import os
import pwd
import tempfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar, overload
from urllib.parse import quote

import click
import msgspec
from click.core import ParameterSource

from tocsin.cli.display import printable
from tocsin.cli.errors import one_line
from tocsin.cli.options import Command, Decorator, data_option, option
from tocsin.server.control_socket import MOST_BODY_BYTES, Answer, Call, call_server
from tocsin.wire.notifications import Error

if TYPE_CHECKING:
    from tocsin.cli.admin.over_http import AdminOverHttp

_Reply = TypeVar("_Reply")


class Admin:
    """Exactly one of `data` and `http` is set."""

    def __init__(
        self, data: Path | None, http: "AdminOverHttp | None" = None, creates: bool = False
    ) -> None:
        self.data, self.http, self._creates = data, http, creates
        self._notes: set[str] = set()

    @overload
    def call(self, method: str, path: str, body: object = None) -> None: ...
    @overload
    def call(
        self, method: str, path: str, body: object = None, *, reply: type[_Reply]
    ) -> _Reply: ...
    def call(self, method: str, path: str, body: object = None, *, reply: Any = None) -> Any:
        """The reply, read as that type. A refusal is a one-line error."""
        content = b"" if body is None else msgspec.json.encode(body)[:MOST_BODY_BYTES]
        if self.http:
            answer = self.http.send(method, path, content)
        else:
            assert self.data is not None
            with one_line():
                answer = self._through(self.data, Call(_user(), method, path, content))
        if not 200 <= answer.status < 300:
            raise click.ClickException(printable(_read(answer, Error).error))
        return reply and _read(answer, reply)

    def download(self, path: str, file: IO[bytes]) -> None:
        """Copy a reply of any size to the file. Only for `--url`."""
        assert self.http is not None
        if (answer := self.http.send("GET", path, into=file)).status != 200:
            raise click.ClickException(printable(_read(answer, Error).error))

    def _through(self, data: Path, call: Call) -> Answer:
        if (answer := call_server(data, call)) is not None:
            return answer
        from tocsin.server.control import call_directory  # loads the actors

        if not _holds_data(data):
            if not self._creates and call.method != "GET":
                raise click.ClickException(f"{data} is not a data directory; see --data")
            # Tried on an empty directory elsewhere, so that a look or a mistake creates nothing.
            with tempfile.TemporaryDirectory() as empty:
                answer, _ = call_directory(Path(empty), call)
            if call.method == "GET" or answer.status >= 300 or "dry_run=true" in call.target:
                if answer.status < 300 and not data.exists():
                    self._note(f"{data} does not exist yet; see --data")
                return answer
        answer, served = call_directory(data, call)
        if self._creates and not served:
            self._note(
                f"Note: no server has used {data.absolute()} yet; if yours is running, check --data"
            )
        return answer

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            click.echo(text, err=True)


def _holds_data(data: Path) -> bool:
    return any((data / name).exists() for name in ("MANIFEST", "LOCK", "EDIT-LOCK", "access"))


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's user may have no name
        return f"uid {os.getuid()}"


def _read(answer: Answer, type: type[_Reply]) -> _Reply:
    try:
        return msgspec.json.decode(answer.body, type=type)
    except (msgspec.DecodeError, UnicodeError):
        raise click.ClickException(
            f"the answer, with status {answer.status}, is not Tocsin's; check --url"
        ) from None


def segment(text: str) -> str:
    """Any text as one part of a path."""
    return quote(text, safe="", errors="replace").replace(".", "%2E")


def with_admin(*, creates: bool = False) -> Decorator:
    """Add the options, and pass the command an `Admin`. If it `creates`, --data may be new."""

    def decorate(command: Command) -> Command:
        @data_option
        @option("--url", help="A server, in place of --data.")
        @option("--token", help="With --url: an admin token. TOCSIN_TOKEN keeps it out of sight.")
        @functools.wraps(command)
        def connected(data: Path, url: str | None, token: str | None, **arguments: Any) -> Any:
            if url is None or _prefers_data(data, token):
                _refuse_absent_default(data)
                return command(Admin(data, creates=creates), **arguments)
            from tocsin.cli.admin.over_http import AdminOverHttp  # loads httpx

            with AdminOverHttp(url, token or "") as http:
                return command(Admin(None, http), **arguments)

        return connected

    return decorate


def _prefers_data(data: Path, token: str | None) -> bool:
    """TOCSIN_URL is often set for other commands, so it gives way to any `--data`."""
    source_of = click.get_current_context().get_parameter_source
    if source_of("url") is ParameterSource.COMMANDLINE:
        if source_of("data") is ParameterSource.COMMANDLINE:
            raise click.UsageError("give --data or --url, not both")
        return False
    return source_of("data") is not ParameterSource.DEFAULT or (not token and data.exists())


def _refuse_absent_default(data: Path) -> None:
    """Only a directory that was named is created: the default depends on the current folder."""
    by_default = click.get_current_context().get_parameter_source("data") is ParameterSource.DEFAULT
    if by_default and not data.exists():
        raise click.ClickException(
            f"there is no {data} in this folder; name the server's data directory with --data,"
            " or the server with --url"
        )
