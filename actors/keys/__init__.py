"""Keys: when a job last began (`reset`) and when it was last heard from (`refresh`)."""

from tocsin.actors.keys.actor import Keys
from tocsin.actors.keys.messages import (
    EXPIRED,
    MISSING,
    NO_ID,
    NORMAL,
    RETIRABLE,
    Accepted,
    Beat,
    Check,
    CheckMany,
    Delete,
    IfWatched,
    Origin,
    Ping,
    Watcher,
)
from tocsin.actors.keys.stamps import YEAR_ONE, refresh_of, reset_of

__all__ = [
    "EXPIRED",
    "MISSING",
    "NORMAL",
    "NO_ID",
    "RETIRABLE",
    "YEAR_ONE",
    "Accepted",
    "Beat",
    "Check",
    "CheckMany",
    "Delete",
    "IfWatched",
    "Keys",
    "Origin",
    "Ping",
    "Watcher",
    "refresh_of",
    "reset_of",
]
