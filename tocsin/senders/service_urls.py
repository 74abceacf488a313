"""From an Apprise URL to its plugin, with nothing of the URL lost on the way."""

import re
import threading
from typing import Any
from urllib.parse import unquote

from tocsin.senders import apprise_hooks
from tocsin.senders.notices import kind_of

MAIL = ("mailto", "mailtos")
# With Apprise's 4 s, a slow service would take a message and yet get it again on every retry.
_REPLY_SECONDS = 15
# This option is dropped: with it, Telegram refuses a message that has an unpaired `_`.
_MARKDOWN_WANTED = re.compile(r"(?<=[?&])format=markdown(&|$)", re.IGNORECASE)
# Apprise ends a value at a semicolon even if no option follows.
_SEMICOLON_IN_VALUE = re.compile(r";(?![^;&=]+=)")
_SECRET_OPTION = r"(?:^|[&;])(?:pass|password|secret|token|key|apikey)="
_SECRET_RUNS_ON = re.compile(_SECRET_OPTION + r"[^&]*(;[^;&=]+=|&[^&=]+(&|$))", re.IGNORECASE)
_PASSWORD_OPTION = re.compile(r"(?:^|&)pass(?:word)?=([^&]*)", re.IGNORECASE)
_PART_IGNORED = re.compile("dropped|ignoring", re.IGNORECASE)
_loading = threading.Lock()


def load_plugin(url: str) -> Any:
    """Apprise's plugin for the URL, or a ValueError that does not quote it."""
    address, mark, options = _MARKDOWN_WANTED.sub("", url).partition("?")
    url = address + mark + _SEMICOLON_IN_VALUE.sub("%3B", options)
    with _loading:
        import apprise  # a quarter of a second and 30 MB

        apprise_hooks.install()
        asset = apprise.AppriseAsset(
            app_id="Tocsin",
            app_desc="Tocsin",
            app_url="",
            image_url_mask="",
            image_url_logo="",
            http_redirects=False,
            interpret_emojis=False,
        )
        plugin: Any = apprise.Apprise.instantiate(url, asset=asset)
    if plugin is None:
        raise ValueError(
            "Apprise cannot use it: the scheme is unknown, a part is missing or malformed,"
            " or the service needs a package that is not installed"
        )
    if "socket_read_timeout" not in vars(plugin):  # where the URL's `rto` goes
        plugin.socket_read_timeout = max(plugin.socket_read_timeout, _REPLY_SECONDS)
    return plugin


def check_service_url(url: str) -> None:
    with apprise_hooks.attempt(_REPLY_SECONDS) as loading:
        plugin = load_plugin(url)
    if _loses_part_of_a_password(url, plugin.password):
        raise ValueError(
            "Apprise would cut its password short; percent-encode any of : ; & @ / ? # in that"
        )
    if _PART_IGNORED.search(loading.complaints):
        raise ValueError("Apprise would ignore a part of it as malformed, most likely a recipient")


def _loses_part_of_a_password(url: str, understood: str | None) -> bool:
    address, _, options = url.partition("://")[2].partition("?")
    if _SECRET_RUNS_ON.search(options):
        return True
    authority = address.partition("/")[0]
    in_options = _PASSWORD_OPTION.search(options)
    written = unquote(
        in_options[1] if in_options else authority.rpartition("@")[0].partition(":")[2]
    )
    if kind_of(url) in MAIL:
        # A `/` or `?` in the password leaves `user:start` to pass for a host and its port.
        bad_port = re.search(r":(?!\d+$)[^:@\]]*$", authority)
        return bool(bad_port) or written != (understood or "")
    return bool(understood) and written != understood and written.startswith(understood or "")


def native_scheme(url: str) -> str | None:
    """The service, if this http(s) URL is one that Apprise knows to want a format of its own."""
    try:
        return kind_of(load_plugin(url).url(privacy=True))
    except ValueError:
        return None
