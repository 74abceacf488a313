"""E-mail, chat, push and paging services, through Apprise."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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

# These render Markdown, but Apprise treats them as plain text and so escapes nothing.
_READ_MARKDOWN = ("discord", "guilded", "mmost", "mmosts")
_MARKDOWN = re.compile(r"[\\_*~`|]")
# What calls people, or hides a link behind other words, in one chat service or another.
_MENTION_OR_LINK = re.compile(r"(?<=@)(?=\S)|(?<=\])(?=\()")
_BRACKETS = str.maketrans("<>", "\u2039\u203a")


@dataclass
class _Progress:
    """How far a notice has come. A retry goes on from here, so that nobody gets it twice."""

    words: object
    reached: set[Any] = field(default_factory=set)
    remembered: dict[Any, Any] = field(default_factory=dict)  # such as idempotency keys
    tickets: list[str] = field(default_factory=list)


class ServiceSender:
    def __init__(self, to: Destination, connections: Connections) -> None:
        self._to, self._kind = to, kind_of(to.url)
        self._share = Share(connections, to.organization)
        self._plugin: Any = None
        self._progress = _Progress(None)

    async def send(self, notice: Notice, wall: Callable[[], int]) -> Sequence[str]:
        limiter: Any = self._share
        with self._share.noting_failure():
            with trio.move_on_after(SEND_SECONDS):
                return await trio.to_thread.run_sync(
                    self._send, notice, abandon_on_cancel=True, limiter=limiter
                )
            raise NotDelivered(f"no answer within {SEND_SECONDS} s")

    def _send(self, notice: Notice) -> Sequence[str]:
        try:
            self._plugin = self._plugin or load_plugin(self._to.url)
        except ValueError as error:
            raise NotDelivered(str(error)) from None
        progress = self._progress_of(notice)
        apprise_hooks.track_retries(progress.reached, progress.remembered)
        with apprise_hooks.attempt(SEND_SECONDS) as attempt:
            try:
                taken = self._notify(self._plugin, notice)
            except Exception as error:
                raise NotDelivered(f"Apprise failed with {type(error).__name__}") from None
        progress.tickets += paging.tickets_in(self._kind, attempt.replies)
        if not taken:
            raise _failure_of(attempt)
        self._progress = _Progress(None)
        return progress.tickets

    def _progress_of(self, notice: Notice) -> _Progress:
        """A retry is known by its words: it may have a new id, or have dropped the job's output."""
        alerts = notice.without_output().alerts
        words = notice.occasion, notice.incident, notice.counts, alerts, notice.report and notice.id
        if words != self._progress.words:
            self._progress = _Progress(words)
        return self._progress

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
