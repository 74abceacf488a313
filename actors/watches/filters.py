"""What a ping counts as, once a watch's filters have seen its method and body."""

from tocsin.actors.keys import Ping
from tocsin.actors.watches.rules import Rules
from tocsin.wire.watches import PingKind


def counted_as(rules: Rules, ping: Ping) -> PingKind:
    """A keyword outranks what the URL says."""
    if rules.post_only and ping.origin.method != "POST":
        return "ignored"
    if not rules.filters_by_keyword:
        return ping.kind
    in_order: tuple[tuple[PingKind, tuple[str, ...]], ...] = (
        ("failure", rules.failure_keywords),
        ("success", rules.success_keywords),
        ("start", rules.start_keywords),
    )
    for kind, keywords in in_order:
        if any(keyword in ping.text for keyword in keywords):
            return kind
    if rules.unmatched == "accept":
        return ping.kind
    return "failure" if rules.unmatched == "fail" else "ignored"
