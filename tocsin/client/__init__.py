"""A client for Tocsin's keys, notifications and watches. It imports no server code."""

from tocsin.client.clients import AsyncClient, Client
from tocsin.client.errors import BatchRefused, Refused, TocsinError, Unreachable
from tocsin.client.events import change, resource, resource_number
from tocsin.client.job import Job
from tocsin.client.keys import KeyStatus, KeyStatuses, new_key
from tocsin.client.listening.handlers import StopListening
from tocsin.wire.notifications import Notification, Scope
from tocsin.wire.streams import Reset
from tocsin.wire.watches import Watch, WatchPatch, WatchRules

__all__ = [
    "AsyncClient",
    "BatchRefused",
    "Client",
    "Job",
    "KeyStatus",
    "KeyStatuses",
    "Notification",
    "Refused",
    "Reset",
    "Scope",
    "StopListening",
    "TocsinError",
    "Unreachable",
    "Watch",
    "WatchPatch",
    "WatchRules",
    "change",
    "new_key",
    "resource",
    "resource_number",
]
