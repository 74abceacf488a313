"""A notice in plain words, for people."""

import re
from collections.abc import Callable, Iterable, Iterator

from tocsin.senders.notices import Notice
from tocsin.wire.alerts import Alert, Report, ReportedWatch
from tocsin.wire.durations import format_duration
from tocsin.wire.watches import format_uptime

_MOST_LINES = 30
_OUTPUT_HEADING_ROOM = 50
_DESCRIPTION_IN_A_LIST = 200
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
    elif notice.report:
        news = f"Weekly report: {_percent(notice.report.uptime)} uptime"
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
    if notice.report:
        return _report(notice.report, room, quote, size)
    if not notice.alerts:
        return "Nothing that this message is about is in trouble now."
    if notice.occasion in ("digest", "summary"):
        return _listing(notice, room, quote, size)
    [alert] = notice.alerts
    text = f"{_line(alert, quote)}."
    link = f"\n{alert.url}" if alert.url and size(f"{text}\n{alert.url}") <= room else ""
    room -= size(text + link)
    kept_for_output = (
        min(size(alert.output) + _OUTPUT_HEADING_ROOM, room // 3) if alert.output else 0
    )
    details = _fitted(_details(alert, quote), room - kept_for_output, size)
    details += _description(alert, room - kept_for_output - size(details), quote, size)
    return text + details + link + _output(alert.output or "", room - size(details), quote, size)


def _line(alert: Alert, quote: Quote) -> str:
    name, since = _shown(alert.name, quote), _moment(alert.since)
    if alert.state == "recovered":
        return f"{name}: recovered at {since}; {alert.reason}"
    return f"{name}: {'still ' * alert.reminder}{alert.state} since {since}; {alert.reason}"


def _facts(alert: Alert, quote: Quote) -> Iterator[str]:
    if alert.schedule:
        yield f"Schedule: {_shown(alert.schedule, quote)}"
    yield f"Last success: {_moment(alert.last_success) if alert.last_success else 'none'}"
    if alert.origin:
        yield f"Origin: {_shown(alert.origin, quote)}"


def _details(alert: Alert, quote: Quote) -> Iterator[str]:
    if alert.trouble_since not in (None, alert.since):
        yield f"The trouble began at {_moment(alert.trouble_since or '')}."
    yield from _facts(alert, quote)
    if alert.tags:
        yield f"Tags: {_shown(', '.join(alert.tags), quote)}"
    if alert.unknown_targets:
        names = _shown(", ".join(alert.unknown_targets), quote)
        yield f"This watch names alert targets that do not exist: {names}"


def _fitted(lines: Iterable[str], room: int, size: Size) -> str:
    """Those that fit, each whole and after a line break."""
    text = ""
    for line in lines:
        if size(f"{text}\n{line}") <= room:
            text += f"\n{line}"
    return text


def _description(alert: Alert, room: int, quote: Quote, size: Size) -> str:
    """Its beginning, on one line, so that no part of it can pass for Tocsin's own words."""
    words, cut = " ".join((alert.description or "").split()), ""
    while words:
        if size(line := f"\nDescription: {_shown(words, quote)}{cut}") <= room:
            return line
        words, cut = words[: len(words) * 7 // 8], "..."
    return ""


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
    """Naming the watches comes first. The room that is left goes to the first ones' details."""
    room -= size("and 1,000,000 more.")
    lines: list[str] = []
    for alert in notice.alerts[:_MOST_LINES]:
        line = _line(alert, quote)
        if alert.output:
            line += f"\n| {_shown(alert.output, quote)}"
        if size(f"{line}\n") > room and lines:
            break
        room -= size(f"{line}\n")
        lines.append(line)
    for number, alert in enumerate(notice.alerts[: len(lines)]):
        description = _description(alert, _DESCRIPTION_IN_A_LIST, quote, size).lstrip()
        details = [alert.url, "; ".join(_facts(alert, quote)), description]
        added = _fitted((f"  {each}" for each in details if each), room, size)
        lines[number] += added
        room -= size(added)
    if more := notice.total - len(lines):
        lines.append(f"and {more:,} more.")
    return "\n".join(lines)


def _report(report: Report, room: int, quote: Quote, size: Size) -> str:
    """Its lists are shortened alike, so that one long list does not crowd out the others."""
    for most in range(_MOST_LINES, -1, -1):
        if size(text := "\n".join(report_lines(report, most, quote))) <= room:
            break
    return text


def report_lines(report: Report, most: int | None = None, quote: Quote = str) -> Iterator[str]:
    """`most`: how many watches each list may name."""
    counts = ", ".join(f"{count:,} {state}" for state, count in report.counts.items())
    yield f"Uptime in the week to {_moment(report.until)}: {_percent(report.uptime)}."
    yield f"Watches now: {counts or 'none'}."
    lists = (
        ("In trouble during the week", report.troubled, _downtime),
        ("Paused", report.paused, _since),
        ("Never seen", report.never_seen, _since),
    )
    for heading, listed, remark in lists:
        named = listed.watches[:most]
        if listed.count:
            yield from ("", f"{heading}: {listed.count:,}")
            yield from (f"- {_shown(each.name, quote)}: {remark(each)}" for each in named)
        if named and (more := listed.count - len(named)):
            yield f"and {more:,} more."


def _downtime(watch: ReportedWatch) -> str:
    unit = 3_600 if watch.downtime >= 36_000 else 60 if watch.downtime >= 600 else 1
    down = format_duration(max(round(watch.downtime / unit) * unit, 1))
    return f"{_percent(watch.uptime)} uptime, down for {down}; now {watch.state}"


def _since(watch: ReportedWatch) -> str:
    return f"{watch.state} since {_moment(watch.since)}"


def _percent(share: float | None) -> str:
    return "unknown" if share is None else format_uptime(share)


def _shown(text: str, quote: Quote) -> str:
    return quote(_UNSEEN.sub("", _COLOURS.sub("", text)))


def _moment(time: str) -> str:
    return f"{time[:10]} {time[11:19]} UTC"
