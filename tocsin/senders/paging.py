"""The services that keep incidents, and how one is opened and resolved at each."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tocsin.senders.notices import Notice, kind_of

# The attribute of Apprise's plugin that says which incident is meant.
INCIDENT_KEYS = {
    "amonit": "alias",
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
# These take no key: every message opens an incident.
KEYLESS = ("betterstack", "spike", "xmatters")
_OPSGENIE_API = ("jira", "opsgenie")


def pages(url: str) -> bool:
    kind, authority = kind_of(url), url.replace("?", "/").split("/")[2]
    if kind == "betterstack" and authority and ("@" in authority or "token=" in url):
        return False  # it names a host, which takes logs
    return kind in INCIDENT_KEYS or kind in KEYLESS


def aim(plugin: Any, kind: str, notice: Notice) -> None:
    """Point the plugin at the notice's incident, whatever key or action its URL has."""
    if kind in INCIDENT_KEYS:
        setattr(plugin, INCIDENT_KEYS[kind], notice.incident)
        plugin.action = "map"  # left alone, some of them open an incident for a recovery too
    # These options of a URL would outrank the action.
    if kind == "signl4":
        plugin.status = None
    if kind in ("splunk", "victorops"):
        plugin.mapping["success"] = "RECOVERY"
    if kind == "pagertree":
        for field in ("id", "event_type"):
            plugin.payload_extras.pop(field, None)
    if kind in _OPSGENIE_API:
        # One request for all responders: a second with the same alias would be dropped as a repeat.
        plugin.action, plugin.batch_size = "new", plugin.default_batch_size
        plugin.store.clear()  # it would keep each alert's request id for 60 days


def resolve(plugin: Any, kind: str, notice: Notice) -> bool | None:
    """Whether the incident is dealt with; None where a plain message of success resolves it."""
    if kind in _OPSGENIE_API:
        return _close_by_alias(plugin, kind)
    if kind == "betterstack":
        return all(_resolve_ticket(plugin, ticket) for ticket in notice.tickets)
    return True if kind in KEYLESS else None


def tickets_in(kind: str, replies: Sequence[Any]) -> list[str]:
    """The ids that Better Stack gave its new incidents, one for each team."""
    tickets = []
    for reply in replies if kind == "betterstack" else ():
        with suppress(ValueError, LookupError, TypeError):
            tickets.append(str(reply.json()["data"]["id"]))
    return [each for each in tickets if each.isalnum() and len(each) <= 64]


def _close_by_alias(plugin: Any, kind: str) -> bool:
    """Close an alert by its alias. Apprise would use the opening request's id, kept in memory."""
    module = sys.modules[plugin.__module__]
    alerts = getattr(module, f"{kind.upper()}_API_LOOKUP")[plugin.region_name]
    url, query = f"{alerts}/{plugin.alias}/close", {"identifierType": "alias"}
    taken, _ = plugin._fetch(module.requests.post, url, {"source": "Tocsin"}, query)
    return bool(taken)


def _resolve_ticket(plugin: Any, ticket: str) -> bool:
    reply = sys.modules[plugin.__module__].requests.post(
        f"{plugin.incident_url}/{ticket}/resolve",
        json={"resolved_by": "Tocsin"},
        headers={"authorization": f"Bearer {plugin.token}"},
        verify=plugin.verify_certificate,
        timeout=plugin.request_timeout,
        allow_redirects=False,
    )
    # The last two: somebody has deleted it, or resolved it already.
    return reply.status_code in (200, 201, 202, 204, 404, 409)
