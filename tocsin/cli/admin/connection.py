"""How a command reaches the admin routes: by `--url` and a token, or by `--data`."""

import functools
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar, overload
from urllib.parse import quote

import click
import msgspec
from click.core import ParameterSource

from tocsin.cli.display import print_note, printable
from tocsin.cli.options import Command, Decorator, data_option, is_given, option, own_user
from tocsin.persistence.errors import Damage, StorageError
from tocsin.server.control_socket import MOST_BODY_BYTES, Answer, Call, call_server
from tocsin.wire.notifications import Error

_Reply = TypeVar("_Reply")


class Admin(ABC):
    @abstractmethod
    def send(self, method: str, path: str, body: bytes) -> Answer: ...

    @overload
    def call(self, method: str, path: str, body: object = None) -> None: ...
    @overload
    def call(
        self, method: str, path: str, body: object = None, *, reply: type[_Reply]
    ) -> _Reply: ...
    def call(self, method: str, path: str, body: object = None, *, reply: Any = None) -> Any:
        """The reply, read as that type. A refusal is a one-line error."""
        content = b"" if body is None else msgspec.json.encode(body)[:MOST_BODY_BYTES]
        answer = self.send(method, path, content)
        if not 200 <= answer.status < 300:
            raise refusal(answer)
        return reply and _read(answer, reply)


class DirectoryAdmin(Admin):
    """Calls the server that has the directory open. If there is none, it opens the log itself."""

    def __init__(self, data: Path, creates: bool = False) -> None:
        self.data, self._creates = data, creates

    def send(self, method: str, path: str, body: bytes) -> Answer:
        call = Call(os.environ.get("SUDO_USER") or own_user(), method, path, body)
        with one_line():
            return call_server(self.data, call) or self._without_a_server(call)

    def _without_a_server(self, call: Call) -> Answer:
        from tocsin.server.control import call_directory  # loads the actors

        data = self.data
        if not _holds_data(data):
            if not self._creates and call.method != "GET":
                raise click.ClickException(f"{data} is not a data directory; see --data")
            # Tried on an empty directory elsewhere, so that a look or a mistake creates nothing.
            with tempfile.TemporaryDirectory() as empty:
                answer, _ = call_directory(Path(empty), call)
            if call.method == "GET" or answer.status >= 300 or "dry_run=true" in call.target:
                if answer.status < 300 and not data.exists():
                    print_note(f"{data} does not exist yet; see --data")
                return answer
        answer, served = call_directory(data, call)
        if self._creates and not served:
            print_note(
                f"Note: no server has used {data.absolute()} yet; if yours is running, check --data"
            )
        return answer


@contextmanager
def one_line(*also: type[Exception]) -> Iterator[None]:
    """Turn a failure to use the data directory into the one line that a user should see."""
    try:
        yield
    except Exception as raised:
        error: BaseException = raised
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        if isinstance(error, Damage):
            raise click.ClickException(
                f"{error}; see `tocsin verify` and `tocsin repair`"
            ) from None
        if isinstance(error, (StorageError, OSError, *also)):
            raise click.ClickException(str(error)) from None
        raise


def _holds_data(data: Path) -> bool:
    return any((data / name).exists() for name in ("MANIFEST", "LOCK", "EDIT-LOCK", "access"))


def refusal(answer: Answer) -> click.ClickException:
    return click.ClickException(printable(_read(answer, Error).error))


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
        @option("--token", help="An admin token, for --url. TOCSIN_TOKEN hides it from `ps`.")
        @functools.wraps(command)
        def connected(data: Path, url: str | None, token: str | None, **arguments: Any) -> Any:
            if url is None or _prefers_data(data, token):
                _refuse_absent_default(data)
                return command(DirectoryAdmin(data, creates), **arguments)
            from tocsin.cli.admin.over_http import HttpAdmin  # loads httpx

            with closing(HttpAdmin(url, token or "")) as admin:
                return command(admin, **arguments)

        return connected

    return decorate


def _prefers_data(data: Path, token: str | None) -> bool:
    """TOCSIN_URL is often set for other commands, so it gives way to any `--data`."""
    source_of = click.get_current_context().get_parameter_source
    if source_of("url") is ParameterSource.COMMANDLINE:
        if source_of("data") is ParameterSource.COMMANDLINE:
            raise click.UsageError("give --data or --url, not both")
        return False
    return is_given("data") or (not token and data.exists())


def _refuse_absent_default(data: Path) -> None:
    """Only a directory that was named is created: the default depends on the current folder."""
    if not is_given("data") and not data.exists():
        raise click.ClickException(
            f"there is no {data} in this folder; name the server's data directory with --data,"
            " or the server with --url"
        )
