"""Tocsin, started and loaded as a user would: by its command line and over HTTP."""

import ssl
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from bench import wrk
from bench.api import Api
from bench.connection import Address
from bench.errors import require
from bench.harness import Bench
from bench.processes import HOST, free_port, is_listening, program

ORGANIZATION = "bench"
TOCSIN = (sys.executable, "-m", "tocsin")
# One event each for this many channels in turn, so that no backlog reaches its cap of 10,000.
_PUBLISH_CHANNELS = 100


class Tocsin:
    """A running server with default settings, but for `flags`."""

    def __init__(
        self,
        bench: Bench,
        *flags: str,
        allow: str = "publish,subscribe,inspect",
        tls: bool = False,
    ) -> None:
        self._bench = bench
        folder = bench.folder("tocsin")
        self.data = folder / "data"
        trust, tls_flags = certify(folder) if tls else (None, [])
        self._flags = [*flags, *tls_flags]
        self.address = Address("Tocsin", free_port(), tls=trust)
        who = ("--subject", "bench", "--org", ORGANIZATION, "--allow", allow)
        token = _output(*TOCSIN, "token", "create", "--data", self.data, *who)
        self.api = Api(self.address, token, ORGANIZATION)
        self.start()

    def start(self, *flags: str) -> float:
        """Start on the same data and port; give the seconds from launch to ready."""
        where = ("--data", self.data, "--bind", self.address.authority)
        began = time.perf_counter()
        self.process = self._bench.spawn("tocsin", [*TOCSIN, "serve", *where, *self._flags, *flags])
        self.process.wait_until(self._is_ready)
        return time.perf_counter() - began

    def _is_ready(self) -> bool:
        probe = self.address.request("GET", "/health/ready")
        return is_listening(self.address.port) and self.address.ask(probe).status == 204

    def heartbeats(
        self,
        keys: Sequence[str],
        headers: dict[str, str] | None = None,
        *,
        varied: bool = True,
        reset: bool = False,
    ) -> wrk.Load:
        query = f"?reset={wrk.NUMBER}" if reset else ""
        request = self.address.request("POST", f"/{wrk.KEY}{query}", b"", headers)
        return wrk.Load(self.address, [request], keys, varied=varied)

    def reads(self, keys: Sequence[str], *, varied: bool = True) -> wrk.Load:
        expire = wrk.NUMBER if varied else 3600
        request = self.address.request("GET", f"/{wrk.KEY}?expire={expire}&retire=2000000000")
        return wrk.Load(self.address, [request], keys, containing=b'"refresh"', varied=varied)

    def publish_rate(self) -> float:
        """Publishes a second, each a new event that a live subscription still holds afterwards."""
        channels = range(self._bench.size(_PUBLISH_CHANNELS, 20))
        subscriptions = self.api.subscribe(channels)
        requests = [self.api.publish(channel, wrk.FRESH) for channel in channels]
        outcome = wrk.run(self._bench, wrk.Load(self.address, requests, statuses=[201]))
        owed = self.api.events_owed()
        require(owed >= outcome.replies, f"{outcome.replies} events published, {owed} held")
        self.api.unsubscribe(subscriptions)
        return outcome.per_second


def _output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    require(done.returncode == 0, f"{' '.join(map(str, command))} failed: {done.stderr}")
    return done.stdout.strip()


def certify(folder: Path) -> tuple[ssl.SSLContext, list[str]]:
    """A certificate for loopback: the context that trusts it, and the flags that serve it."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    _output(
        *(program("openssl"), "req", "-x509", "-nodes", "-days", "1", "-subj", "/CN=bench"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-addext", f"subjectAltName=IP:{HOST}", "-out", certificate, "-keyout", key),
    )
    flags = ["--certfile", str(certificate), "--keyfile", str(key)]
    return ssl.create_default_context(cafile=certificate), flags
