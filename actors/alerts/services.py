"""E-mail, chat, push and paging services, through Apprise."""

import logging
import re
import sys
import threading
from functools import cache, partial
from typing import Any

import trio

from tocsin.actors.alerts.notices import NotDelivered, Notice
from tocsin.actors.alerts.targets import Target, kind_of
from tocsin.actors.alerts.wording import body_of, title_of

SEND_SECONDS = 60
# Apprise's 4 s would have a slow service take a message, and get it again on every retry.
_REPLY_SECONDS = 15
_MOST_CHARACTERS = 12_000

# Services that keep incidents, and the attribute of Apprise's plugin that says which one is meant.
INCIDENT_KEYS = {
    "firehydrant": "dedup",
    "goalert": "dedup",
    "goalerts": "dedup",
    "ilert": "dedup",
    "incidentio": "dedup",
    "jira": "alias",
    "opsgenie": "alias",
    "opsimate": "dedup",
    "opsimates": "dedup",
    "pagerduty": "dedup",
    "pagertree": "thirdparty",
    "signl4": "external_id",
    "splunk": "entity_id",
    "squadcast": "dedup",
    "teampager": "dedup",
    "victorops": "entity_id",
}
_OPSGENIE_API = ("jira", "opsgenie")
# Apprise escapes for HTML and Markdown, but takes these to show text as it is, which they don't.
_READ_MARKDOWN = ("discord", "guilded", "mmost", "mmosts")
_MARKDOWN = re.compile(r"[\\_*~`|]")
# Nothing in a mail is a mention, so there users' text can stay exactly as it is.
_MAIL = ("mailto", "mailtos")
# What calls people, or hides a link behind other words, in one chat service or another.
_MENTION_OR_LINK = re.compile(r"(?<=@)(?=\S)|(?<=\])(?=\()")
_BRACKETS = str.maketrans("<>", "\u2039\u203a")

# It would undo the escaping for Telegram, which refuses a message with an odd `_` in it.
_MARKDOWN_WANTED = re.compile(r"(?<=[?&])format=markdown(&|$)", re.IGNORECASE)

_STATUS = re.compile(r"\berror=([1-5][0-9][0-9])\b")
_PART_IGNORED = re.compile("dropped|ignoring", re.IGNORECASE)
_loading = threading.Lock()


class _Complaints(logging.Handler):
    """Apprise's warnings quote URLs and replies, so they go to the sending thread, not the log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._heard = threading.local()
        for name in ("apprise", "urllib3"):
            logging.getLogger(name).addHandler(self)
            logging.getLogger(name).propagate = False

    def emit(self, record: logging.LogRecord) -> None:
        self._heard.text = f"{self.take()} {record.getMessage()}"[-4_096:]

    def take(self) -> str:
        text: str = vars(self._heard).pop("text", "")
        return text


_complaints = cache(_Complaints)


def _cause_in(complaints: str) -> str:
    if status := _STATUS.search(complaints):
        return f"it answered {status[1]}"
    if "connection error" in complaints.lower():
        return "could not connect, log in or finish sending"
    return "the service did not take it"


def load_plugin(url: str) -> Any:
    """Apprise's plugin for the URL, or a ValueError that does not quote it."""
    with _loading:
        import apprise  # a quarter of a second and 30 MB that most servers can do without

        _complaints()
        asset = apprise.AppriseAsset(
            app_id="Tocsin",
            app_desc="Tocsin",
            app_url="",
            image_url_mask="",
            image_url_logo="",
            http_redirects=False,
            interpret_emojis=False,
        )
        plugin: Any = apprise.Apprise.instantiate(_MARKDOWN_WANTED.sub("", url), asset=asset)
    if plugin is None:
        raise ValueError(
            "Apprise cannot use it: the scheme is unknown, a part is missing or malformed,"
            " or the service needs a package that is not installed"
        )
    if "socket_read_timeout" not in vars(plugin):  # where the URL's `rto` goes
        plugin.socket_read_timeout = max(plugin.socket_read_timeout, _REPLY_SECONDS)
    if kind_of(url) in _OPSGENIE_API:
        # One request for all responders: a second with the same alias would be dropped as a repeat.
        plugin.action, plugin.batch_size = "new", plugin.default_batch_size
    elif kind_of(url) in INCIDENT_KEYS:
        plugin.action = "map"  # left alone, some of them open an incident for a recovery too
    return plugin


def check_service_url(url: str) -> None:
    _complaints().take()
    load_plugin(url)
    if _PART_IGNORED.search(_complaints().take()):
        raise ValueError("Apprise would ignore a part of it as malformed, most likely a recipient")


def native_scheme(url: str) -> str | None:
    """The service, if this http(s) URL is one that Apprise knows to want a format of its own."""
    try:
        return kind_of(load_plugin(url).url(privacy=True))
    except ValueError:
        return None


def _defuse(text: str, *, markdown: bool) -> str:
    text = _MENTION_OR_LINK.sub("\u200b", text.translate(_BRACKETS))
    return _MARKDOWN.sub(r"\\\g<0>", text) if markdown else text


def _close_by_alias(plugin: Any, kind: str) -> Any:
    """Apprise's own close takes the id of the opening request, kept in memory, for the alert's."""
    module = sys.modules[plugin.__module__]
    alerts = getattr(module, f"{kind.upper()}_API_LOOKUP")[plugin.region_name]
    url, query = f"{alerts}/{plugin.alias}/close", {"identifierType": "alias"}
    taken, _ = plugin._fetch(module.requests.post, url, {"source": "Tocsin"}, query)
    return taken


class ServiceSender:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._plugin: Any = None
        self._attempted: object = None
        # Its own, and held until a thread ends: a hung service ties up one thread and no more.
        self._thread = trio.CapacityLimiter(1)

    async def send(self, notice: Notice, now: int) -> None:
        with trio.move_on_after(SEND_SECONDS):
            return await trio.to_thread.run_sync(
                self._send, notice, abandon_on_cancel=True, limiter=self._thread
            )
        raise NotDelivered(f"no answer within {SEND_SECONDS} s")

    def _send(self, notice: Notice) -> None:
        try:
            self._plugin = self._plugin or load_plugin(self._target.url)
        except ValueError as error:
            raise NotDelivered(str(error)) from None
        _complaints().take()
        self._skip_those_reached(notice)
        try:
            taken = self._notify(self._plugin, notice)
        except Exception as error:
            raise NotDelivered(f"Apprise failed with {type(error).__name__}") from None
        if not taken:
            raise NotDelivered(_cause_in(_complaints().take()))
        self._attempted = None

    def _skip_those_reached(self, notice: Notice) -> None:
        """Or else one bad recipient would have all the others get the same words on every retry."""
        words = notice.occasion, notice.incident, notice.counts, notice.without_output().alerts
        if words != self._attempted:
            reached: list[object] = []
            self._attempted = words
            self._plugin.is_delivered = lambda key, **_: key in reached
            self._plugin.mark_delivered = lambda key, **_: reached.append(key)

    def _notify(self, plugin: Any, notice: Notice) -> Any:
        from apprise import NotifyFormat, NotifyType, OverflowMode

        kind = self._target.kind
        if kind in INCIDENT_KEYS:
            setattr(plugin, INCIDENT_KEYS[kind], notice.incident)
        if kind in _OPSGENIE_API and notice.occasion == "recovery":
            return _close_by_alias(plugin, kind)
        plain = plugin.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT
        defuse = partial(_defuse, markdown=plain and kind in _READ_MARKDOWN)
        quote = str if kind in _MAIL else defuse
        title = title_of(notice, self._target.organization, quote)
        room = plugin.body_maxlen if plain else plugin.body_maxlen // 2  # escaping takes its share
        if notice.occasion == "test":
            tone = NotifyType.WARNING  # some services send nothing for INFO
        else:
            tone = (
                NotifyType.FAILURE if notice.counts.keys() - {"recovered"} else NotifyType.SUCCESS
            )
        return plugin.notify(
            title=title,
            body=body_of(notice, min(room, _MOST_CHARACTERS) - len(title) - 8, quote),
            notify_type=tone,
            body_format=NotifyFormat.TEXT,
            overflow=OverflowMode.TRUNCATE,
        )

    async def aclose(self) -> None:
        pass
