"""A notice in plain words, for people."""

import re
from collections.abc import Callable, Iterator

from tocsin.senders.notices import Notice
from tocsin.wire.alerts import Alert

_MOST_LINES = 30
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Control characters, and those that reorder the text around them.
_UNSEEN = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_HEADLINES = {
    "failed": "has failed",
    "expired": "has gone silent",
    "overdue": "is overdue",
    "missed": "has missed a run",
    "recovered": "has recovered",
}

_BODIES = {
    "test": "If you can read this, the target works.",
    "server_trouble": "Until that ends, signals are refused and no watch can raise an alarm.",
    "server_recovery": "Signals are taken and watches are judged again.",
}

Quote = Callable[[str], str]
Size = Callable[[str], int]


def title_of(notice: Notice, organization: str, quote: Quote = str) -> str:
    """`quote` is applied to everything that a user or a job wrote."""
    counts = ", ".join(f"{count:,} {state}" for state, count in notice.counts.items())
    if notice.occasion == "test":
        news = "Test alert from Tocsin"
    elif notice.occasion == "server_trouble":
        news = f"Tocsin is in trouble: {notice.reason}"
    elif notice.occasion == "server_recovery":
        news = "Tocsin has recovered"
    elif notice.occasion == "summary":
        news = f"In trouble now: {counts or 'nothing'}"
    elif notice.occasion == "digest":
        old = "recovered" not in notice.counts and all(each.reminder for each in notice.alerts)
        news = f"Reminder: {counts}" if old else f"{notice.total:,} alerts: {counts}"
    elif notice.alerts:
        [alert] = notice.alerts
        news = f"{'Reminder: ' * alert.reminder}{_shown(alert.name, quote)}"
        news += f" {_HEADLINES[alert.state]}"
    else:
        news = "The trouble has ended"
    return f"[{_shown(organization, quote)}] {news}"


def body_of(notice: Notice, room: int, quote: Quote = str, size: Size = len) -> str:
    """Job output and lists are shortened to fit in `room`, as `size` measures text."""
    if notice.occasion in _BODIES:
        return f"{_moment(notice.time)}. {_BODIES[notice.occasion]}"
    if not notice.alerts:
        return "Nothing that this message is about is in trouble now."
    if notice.occasion in ("digest", "summary"):
        return _listing(notice, room, quote, size)
    [alert] = notice.alerts
    text = "\n".join(_details(alert, quote))
    return text + _output(alert.output or "", room - size(text), quote, size)


def _line(alert: Alert, quote: Quote) -> str:
    name, since = _shown(alert.name, quote), _moment(alert.since)
    if alert.state == "recovered":
        return f"{name}: recovered at {since}; {alert.reason}"
    return f"{name}: {'still ' * alert.reminder}{alert.state} since {since}; {alert.reason}"


def _details(alert: Alert, quote: Quote) -> Iterator[str]:
    yield f"{_line(alert, quote)}."
    if alert.trouble_since not in (None, alert.since):
        yield f"The trouble began at {_moment(alert.trouble_since or '')}."
    if alert.tags:
        yield f"Tags: {_shown(', '.join(alert.tags), quote)}"
    if alert.unknown_targets:
        names = _shown(", ".join(alert.unknown_targets), quote)
        yield f"This watch names alert targets that do not exist: {names}"


def _output(output: str, room: int, quote: Quote, size: Size) -> str:
    """Its end, with a bar before each line, so that none can pass for Tocsin's own words."""
    heading = "\n\nThe job's last output:"
    room -= size(heading)
    kept: list[str] = []
    for line in reversed(output.rstrip().splitlines()):
        shown = f"\n| {_shown(line, quote)}"
        while not kept and size(shown) > room and len(line) > 10:
            line = line[len(line) // 8 :]
            shown = f"\n| ...{_shown(line, quote)}"
        room -= size(shown)
        if room < 0:
            break
        kept.append(shown)
    return heading + "".join(reversed(kept)) if kept else ""


def _listing(notice: Notice, room: int, quote: Quote, size: Size) -> str:
    room -= size("and 1,000,000 more.")
    lines: list[str] = []
    for alert in notice.alerts[:_MOST_LINES]:
        line = _line(alert, quote)
        if alert.output:
            line += f"\n| {_shown(alert.output, quote)}"
        room -= size(f"{line}\n")
        if room < 0 and lines:
            break
        lines.append(line)
    if more := notice.total - len(lines):
        lines.append(f"and {more:,} more.")
    return "\n".join(lines)


def _shown(text: str, quote: Quote) -> str:
    return quote(_UNSEEN.sub("", _COLOURS.sub("", text)))


def _moment(time: str) -> str:
    return f"{time[:10]} {time[11:19]} UTC"
