import os

import pytest

from tocsin.wire.proxies import proxy_for

PROXY = "http://proxy.invalid:3128"


@pytest.fixture
def environment(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return monkeypatch.setenv


@pytest.mark.parametrize(
    "host",
    ["localhost", "LOCALHOST.", "a.localhost", "127.0.0.9", "127.1", "[::1]", "[::ffff:7f00:1]"],
)
def test_this_machine_is_never_reached_through_a_proxy(environment, host):
    environment("ALL_PROXY", PROXY)
    assert proxy_for(f"https://user:secret@{host}:8443/secret") is None


@pytest.mark.parametrize(
    ("exempt", "host", "direct"),
    [
        ("fd00::/8", "[fd00::7]", True),
        ("fd00::/8", "hooks.invalid", False),
        ("[2001:db8::1], ::1", "[2001:db8::1]:81", True),
        ("a.invalid, 192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/25", "192.0.2.200", False),
        (".corp.invalid", "a.corp.invalid", True),
        ("*.corp.invalid", "a.corp.invalid", True),
        ("corp.invalid", "notcorp.invalid", False),
        ("a.invalid:81", "a.invalid:81", True),
        ("a.invalid:81", "a.invalid:82", False),
        ("x,*", "a.invalid", True),
        ("://,[,/33", "a.invalid", False),
    ],
)
def test_no_proxy_takes_names_addresses_and_networks(environment, exempt, host, direct):
    environment("HTTPS_PROXY", PROXY)
    environment("NO_PROXY", exempt)
    assert proxy_for(f"https://{host}/") == (None if direct else PROXY)


def test_a_schemes_own_proxy_comes_before_the_general_one(environment):
    environment("ALL_PROXY", "socks://socks.invalid:1080")
    environment("http_proxy", "proxy.invalid:3128")
    assert proxy_for("http://a.invalid") == PROXY
    assert proxy_for("https://a.invalid") == "socks5://socks.invalid:1080"
