"""The listening socket, its certificate, and how many connections it may have."""

import logging
import resource
import socket
from contextlib import suppress

from tocsin.http.front.lane import Lane
from tocsin.http.front.tls import Certificate
from tocsin.server.settings import Settings, SettingsError

log = logging.getLogger(__name__)

_MOST_DESCRIPTORS = 1_048_576
# Kept from clients, so that a flood of them cannot stop the log from opening its next file.
_RESERVED_DESCRIPTORS = 128


def bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server(
            (host, port), family=family, backlog=65_535, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SettingsError(f"cannot listen on {host}:{port}: {cause}; see --bind") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    listener.setblocking(False)
    return listener


def url_of(listener: socket.socket, settings: Settings) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http{'s' if settings.certfile else ''}://{f'[{host}]' if ':' in host else host}:{port}"


def load_tls(settings: Settings) -> Certificate | None:
    if settings.certfile is None and settings.keyfile is None:
        return None
    if settings.certfile is None or settings.keyfile is None:
        raise SettingsError("--certfile and --keyfile go together")
    try:
        return Certificate(str(settings.certfile), str(settings.keyfile))
    except OSError as error:
        raise SettingsError(
            f"--certfile and --keyfile are not a certificate and its key, in PEM: {error}"
        ) from error


def reload_tls(settings: Settings, lane: Lane) -> None:
    """Open connections keep the certificate that they began with."""
    try:
        lane.tls = load_tls(settings)
    except SettingsError as error:
        log.error("keeping the present certificate: %s", error)
    else:
        log.info("reloaded the certificate" if lane.tls else "no certificate to reload")


def connection_limit() -> int:
    """Take all the descriptors that the process may have; most go to connections."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = (
            _MOST_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _MOST_DESCRIPTORS)
        )
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(allowed - _RESERVED_DESCRIPTORS, allowed // 2)
