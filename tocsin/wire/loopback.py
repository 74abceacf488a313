"""Whether traffic to a URL stays on this machine."""

import socket
from ipaddress import ip_address
from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        # As a connection would read it, so `127.1` too.
        address = ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return host in ("localhost", "localhost.")
    address = getattr(address, "ipv4_mapped", None) or address
    return " " not in host and (address.is_loopback or address.is_unspecified)
