"""`python -m bench.longpoll`: publish-to-delivery latency of a server that is already running."""

import secrets
import ssl
import time
from urllib.parse import urlsplit

import click

from bench import delivery
from bench.api import Api, TocsinChannel
from bench.connection import Address, Connection
from bench.errors import BenchError
from bench.latencies import ARRIVALS_PER_SECOND, percentile
from bench.workload import SOURCE

_PERCENTS = {"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9, "max": 100}


@click.command()
@click.option("--url", envvar="TOCSIN_URL", required=True, help="Such as http://127.0.0.1:8470.")
@click.option("--token", envvar="TOCSIN_TOKEN", required=True, help="May publish and subscribe.")
@click.option("--org", envvar="TOCSIN_ORG", required=True, help="An organization of the token.")
@click.option("--source", default=SOURCE, show_default=True, help="Source to publish to.")
@click.option("--seconds", type=click.FloatRange(0.1, 600), default=5, help="Each phase [5].")
@click.option(
    "--rate",
    type=click.IntRange(0, 10_000),
    default=ARRIVALS_PER_SECOND,
    show_default=True,
    help="Publishes a second in the second phase; 0 leaves it out.",
)
def main(url: str, token: str, org: str, source: str, seconds: float, rate: int) -> None:
    """Time events from publish to a parked poll: one at a time, then at a fixed rate.

    Uses a channel of its own, and deletes its subscription afterwards. --url, --token and --org
    are also TOCSIN_URL, TOCSIN_TOKEN and TOCSIN_ORG.
    """
    api = Api(_address(url), token.strip(), org, source)
    number = secrets.randbelow(10**30)
    try:
        [subscription] = api.subscribe([number])
        try:
            channel = TocsinChannel(api, subscription, number)
            park_seconds = delivery.PARK_SECONDS + _round_trip_seconds(api.address)
            click.echo(f"{'ms':<10}{'events':>9}" + "".join(f"{name:>9}" for name in _PERCENTS))
            _show("at idle", delivery.at_idle(channel, seconds, park_seconds))
            if rate:
                _show(f"{rate}/s", delivery.at_rate(channel, seconds, rate))
        finally:
            api.unsubscribe([subscription])
    except OSError as error:
        raise BenchError(f"{url}: {error}") from None


def _address(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--url") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise click.BadParameter("write it as http://HOST:PORT or https://HOST", param_hint="--url")
    tls = ssl.create_default_context() if parts.scheme == "https" else None
    return Address(url, port or (443 if tls else 80), parts.hostname, tls, parts.path.rstrip("/"))


def _round_trip_seconds(address: Address) -> float:
    """How much longer a poll needs to reach a distant server and park there."""
    probe = address.request("GET", "/health/live")
    times = []
    with Connection(address) as connection:
        for _ in range(5):
            began = time.perf_counter()
            connection.ask(probe)
            times.append(time.perf_counter() - began)
    return min(times)


def _show(phase: str, samples: list[float]) -> None:
    figures = "".join(f"{percentile(samples, percent):9.3f}" for percent in _PERCENTS.values())
    click.echo(f"{phase:<10}{len(samples):9,}{figures}")


if __name__ == "__main__":
    main(prog_name="python -m bench.longpoll")
