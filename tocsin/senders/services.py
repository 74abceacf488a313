"""E-mail, chat, push and paging services, through Apprise."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import trio

from tocsin.senders import apprise_hooks, paging
from tocsin.senders.connections import Connections, Share
from tocsin.senders.notices import Destination, NotDelivered, Notice, kind_of, refusal
from tocsin.senders.service_urls import MAIL, load_plugin
from tocsin.senders.wording import body_of, title_of

SEND_SECONDS = 60
_LARGEST_BODY = 12_000

# Apprise escapes for HTML and Markdown, but takes these to show text as it is, which they don't.
_READ_MARKDOWN = ("discord", "guilded", "mmost", "mmosts")
_MARKDOWN = re.compile(r"[\\_*~`|]")
# What calls people, or hides a link behind other words, in one chat service or another.
_MENTION_OR_LINK = re.compile(r"(?<=@)(?=\S)|(?<=\])(?=\()")
_BRACKETS = str.maketrans("<>", "\u2039\u203a")


class ServiceSender:
    def __init__(self, to: Destination, connections: Connections) -> None:
        self._to, self._kind = to, kind_of(to.url)
        self._share = Share(connections, to.organization)
        self._plugin: Any = None
        self._attempted: object = None  # the words of a notice that some recipients still lack
        self._tickets: list[str] = []

    async def send(self, notice: Notice, wall: Callable[[], int]) -> Sequence[str]:
        limiter: Any = self._share
        try:
            with trio.move_on_after(SEND_SECONDS):
                tickets = await trio.to_thread.run_sync(
                    self._send, notice, abandon_on_cancel=True, limiter=limiter
                )
                self._share.failing = False
                return tickets
            raise NotDelivered(f"no answer within {SEND_SECONDS} s")
        except NotDelivered:
            self._share.failing = True
            raise

    def _send(self, notice: Notice) -> Sequence[str]:
        try:
            self._plugin = self._plugin or load_plugin(self._to.url)
        except ValueError as error:
            raise NotDelivered(str(error)) from None
        self._skip_those_reached(notice)
        with apprise_hooks.attempt(SEND_SECONDS) as attempt:
            try:
                taken = self._notify(self._plugin, notice)
            except Exception as error:
                raise NotDelivered(f"Apprise failed with {type(error).__name__}") from None
        self._tickets += paging.tickets_in(self._kind, attempt.replies)
        if not taken:
            raise _failure_of(attempt)
        self._attempted = None
        return self._tickets

    def _skip_those_reached(self, notice: Notice) -> None:
        """Have a retry skip those who got the message, or one bad recipient would spam them."""
        alerts = notice.without_output().alerts
        words = notice.occasion, notice.incident, notice.counts, alerts, notice.report and notice.id
        if words != self._attempted:
            reached: list[object] = []
            self._attempted, self._tickets = words, []
            self._plugin.is_delivered = lambda key, **_: key in reached
            self._plugin.mark_delivered = lambda key, **_: reached.append(key)

    def _notify(self, plugin: Any, notice: Notice) -> Any:
        from apprise import NotifyFormat, OverflowMode

        kind = self._kind
        if paging.pages(self._to.url):
            paging.aim(plugin, kind, notice)
            if notice.resolves and (resolved := paging.resolve(plugin, kind, notice)) is not None:
                return resolved
        plain = plugin.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT
        defuse = partial(_defuse, markdown=plain and kind in _READ_MARKDOWN)
        quote = str if kind in MAIL else defuse  # nothing in a mail is a mention
        title, size = title_of(notice, self._to.organization, quote), partial(_size, plugin)
        room = min(plugin.body_maxlen, _LARGEST_BODY) - size(title) - 32
        return plugin.notify(
            title=title,
            body=body_of(notice, room, quote, size),
            notify_type=_tone(notice),
            body_format=NotifyFormat.TEXT,
            overflow=OverflowMode.TRUNCATE,
        )


def _size(plugin: Any, text: str) -> int:
    """What the text counts towards the service's limit: once escaped, and in bytes for some."""
    from apprise import NotifyFormat

    convert = import_module("apprise.conversion").convert_between
    wanted = plugin.resolve_format(NotifyFormat.TEXT)
    # Between two letters, since a conversion may trim the ends.
    sent: str = convert(NotifyFormat.TEXT, wanted, f"x{text}x")[1:-1]
    return len(sent.encode(errors="replace")) if plugin.maxlen_in_bytes else len(sent)


def _tone(notice: Notice) -> Any:
    from apprise import NotifyType

    if notice.occasion == "test":
        return NotifyType.WARNING  # some services send nothing for INFO
    if notice.report:
        return NotifyType.INFO
    bad = notice.occasion == "server_trouble" or notice.counts.keys() - {"recovered"}
    return NotifyType.FAILURE if bad else NotifyType.SUCCESS


def _defuse(text: str, *, markdown: bool) -> str:
    text = _MENTION_OR_LINK.sub("\u200b", text.translate(_BRACKETS))
    return _MARKDOWN.sub(r"\\\g<0>", text) if markdown else text


def _failure_of(attempt: apprise_hooks.Attempt) -> NotDelivered:
    refusals = [
        refusal(reply.status_code, reply.headers.get("retry-after", ""))
        for reply in reversed(attempt.replies)
        if reply.status_code >= 300
    ]
    if refusals:
        return max(refusals, key=lambda each: each.retry_after_seconds)
    if "connection error" in attempt.complaints.lower():
        return NotDelivered("could not connect, log in or finish sending")
    return NotDelivered("the service did not take it")
