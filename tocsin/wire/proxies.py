"""Which of the environment's proxies a request goes through."""

from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

from tocsin.wire.loopback import is_loopback


def proxy_for(url: str) -> str | None:
    """None for this machine: a proxy has a loopback of its own, and would see the secret URL."""
    parts, proxies = urlsplit(url), getproxies_environment()
    proxy, host = proxies.get(parts.scheme) or proxies.get("all"), parts.hostname or ""
    if not proxy or is_loopback(url) or host.rstrip(".").endswith(".localhost"):
        return None
    exempt = proxies.get("no", "").replace(",", " ").split()
    if proxy_bypass(parts.netloc.rpartition("@")[2]) or any(_covers(e, host) for e in exempt):
        return None
    return proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str) -> bool:
    """The standard library matches names only, and `*` only when it stands alone."""
    try:
        return ip_address(host) in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return entry.startswith("*") and host.endswith(entry[1:].lower())
