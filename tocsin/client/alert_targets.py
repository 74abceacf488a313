"""The organization's alert targets."""

from tocsin.client.caller import Caller
from tocsin.wire.alerts import Targets, TargetStatus


async def alert_targets(caller: Caller) -> list[TargetStatus]:
    """Each target's name and kind, and how delivery to it is going."""
    return (await caller.call("GET", "/v1/alerts", Targets)).targets
