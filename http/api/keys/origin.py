"""Where a signal came from. Anybody can send X-Forwarded-For, so it takes a trusted proxy."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from tocsin.actors.keys import Origin
from tocsin.actors.watches.output import mask_keys
from tocsin.http.exchange import Api, Request
from tocsin.wire.output import mask_credentials

MOST_AGENT_CHARACTERS = 200
_MOST_PROXIES = 10

_Networks = tuple[IPv4Network | IPv6Network, ...]


def origin_of(api: Api, request: Request) -> Origin:
    headers, proxies = request.headers, api.trusted_proxies
    origin = _direct(
        request.address, request.method, headers.get(b"user-agent", b"")[:1_000], request.scheme
    )
    if proxies and (chain := headers.get(b"x-forwarded-for")):
        return _forwarded(
            origin, chain[-1_000:], headers.get(b"x-forwarded-proto", b"")[-16:], proxies
        )
    return origin


@lru_cache(maxsize=4_096)
def _direct(peer: str, method: str, agent: bytes, scheme: str) -> Origin:
    text = "".join(filter(str.isprintable, agent.decode(errors="replace")))
    text = mask_credentials(mask_keys(text, lambda _: True))
    address = _address(peer)
    return Origin(str(address or ""), method, text[:MOST_AGENT_CHARACTERS], scheme)


@lru_cache(maxsize=4_096)
def _forwarded(direct: Origin, chain: bytes, protocols: bytes, proxies: _Networks) -> Origin:
    """Each proxy adds its own peer at the end. What precedes a stranger is that stranger's word."""

    def is_trusted(address: IPv4Address | IPv6Address | None) -> bool:
        return address is not None and any(address in network for network in proxies)

    address = _address(direct.address)
    if not is_trusted(address):
        return direct
    for hop in reversed(_items(chain)[-_MOST_PROXIES:]):
        if not is_trusted(address) or (earlier := _address(hop)) is None:
            break
        address = earlier
    said = _items(protocols)[-1].lower()
    scheme = said if said in ("http", "https") else direct.scheme
    return Origin(str(address), direct.method, direct.agent, scheme)


def _items(field: bytes) -> list[str]:
    return [item.strip() for item in field.decode("latin-1").replace("\n", ",").split(",")]


def _address(text: str) -> IPv4Address | IPv6Address | None:
    """Some proxies add a port."""
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
