"""The option that names the proxies in front of the server."""

from ipaddress import IPv4Network, IPv6Network, ip_network

import click

from tocsin.cli.options import option


def _networks(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        words = (word for text in texts for word in text.replace(",", " ").split())
        return tuple(ip_network(word, strict=False) for word in words)
    except ValueError as error:
        raise click.BadParameter(f"{error}; write one like 127.0.0.1 or 10.0.0.0/8") from None


proxy_option = option(
    "--trusted-proxy",
    "trusted_proxies",
    multiple=True,
    callback=_networks,
    metavar="NETWORK",
    help="A proxy whose X-Forwarded-For says where a signal came from. Repeatable.",
)
