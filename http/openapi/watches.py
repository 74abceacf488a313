"""The routes of watches, their public status and their alerts."""

from collections.abc import Mapping
from typing import Annotated, Any

from tocsin.http.openapi.model import Operation, Parameter, Reply, error, json, number, query, text
from tocsin.wire import alerts as alert_wire
from tocsin.wire import watches as wire
from tocsin.wire.notifications import matching

_WRITE, _READ = ["watch"], ["watch", "inspect"]
_States = Annotated[str, matching(f"(({'|'.join((*wire.STATES, 'trouble'))})([, ]+|$)|[, ])*")]
_STATUS_ID = Parameter("id", "path", str, "From the watch's `status_url`.")
_NO_STATUS = text("No watch has this id.")
_MATCHED = json(wire.Matched, "How many watches have the tag.")
_PAUSE_ENDS = "Give `until`, a future time, or `duration`, or neither to pause until resumed."


def _on_watch(
    id: str, method: str, ending: str, summary: str, replies: Mapping[int, Reply], **details: Any
) -> Operation:
    missing = {} if method == "PUT" else {404: error("The organization has no such watch.")}
    return Operation(
        id,
        f"{method} /v1/watches/<name>{ending}",
        summary,
        {**replies, **missing},
        parameters=[Parameter("name", "path", wire.WatchName, "Unique in the organization.")],
        permissions=_READ if method == "GET" else _WRITE,
        **details,
    )


WATCHES = (
    _on_watch(
        "putWatch",
        "PUT",
        "",
        "Create a watch, or replace its rules",
        about="Give at least one of `expire`, `retire`, `every` and `cron`; never both `every` and"
        " `cron`; `timezone` only with `cron`; `on_demand` only without either. A duration is from"
        " 0.1 seconds to 3,650 days.",
        body=wire.WatchRules,
        replies={
            200: json(wire.Watch, "It existed, and keeps its key, state and history."),
            201: json(wire.Watch, "It is new."),
            409: error("Another watch has the key, or this one has another."),
            429: error("The organization is at its limit of watches."),
        },
    ),
    _on_watch(
        "getWatch",
        "GET",
        "",
        "Read a watch",
        {200: json(wire.Watch, "`key` is null without the permission `watch`.")},
    ),
    _on_watch("deleteWatch", "DELETE", "", "Delete a watch", {204: Reply("It is gone.")}),
    _on_watch(
        "getWatchHistory",
        "GET",
        "/history",
        "Read a watch's runs and changes",
        {200: json(wire.History, "The latest, with the output of recent failures.")},
    ),
    _on_watch(
        "pauseWatch",
        "POST",
        "/pause",
        "Pause a watch",
        {200: json(wire.Watch, "It records signals and raises no events.")},
        about=_PAUSE_ENDS,
        body=wire.Pause,
        body_required=False,
    ),
    _on_watch(
        "resumeWatch", "POST", "/resume", "Resume a watch", {200: json(wire.Watch, "Not paused.")}
    ),
    Operation(
        "listWatches",
        "GET /v1/watches",
        "List watches",
        parameters=[
            query("state", _States, "Separated by commas; `trouble` stands for its four states."),
            query("tag", str, "Only watches with this tag."),
            query("search", str, "Only names that contain this text, in any case."),
            query("order", wire.Order, "By `name`, the default, or those in `trouble` first."),
            query("limit", number(1, wire.MOST_PAGE_ITEMS), "A page's size; 100 by default."),
            query("after", str, "The `next` of the page before."),
        ],
        permissions=_READ,
        replies={200: json(wire.WatchPage, "`next` is null on the last page.")},
    ),
    Operation(
        "putWatches",
        "POST /v1/batch/watches",
        "Create or replace many watches",
        body=wire.WatchBatch,
        permissions=_WRITE,
        replies={200: json(wire.WatchResults, "For each, what a PUT of its own would have got.")},
    ),
    Operation(
        "pauseTagged",
        "POST /v1/batch/pause",
        "Pause the watches that have a tag",
        about=_PAUSE_ENDS,
        body=wire.PauseTagged,
        permissions=_WRITE,
        replies={200: _MATCHED},
    ),
    Operation(
        "resumeTagged",
        "POST /v1/batch/resume",
        "Resume the watches that have a tag",
        body=wire.ResumeTagged,
        permissions=_WRITE,
        replies={200: _MATCHED},
    ),
    Operation(
        "listAlertTargets",
        "GET /v1/alerts",
        "List alert targets, and how delivery is going",
        permissions=_READ,
        replies={200: json(alert_wire.Targets, "Without their URLs and secrets.")},
    ),
    Operation(
        "getStatus",
        "GET /status/<id>",
        "A watch's state, for an uptime checker",
        parameters=[_STATUS_ID],
        refuses_in_text=True,
        replies={
            200: text("The state, which is not trouble."),
            404: _NO_STATUS,
            503: text("The state, which is trouble; or a fault of the server."),
        },
    ),
    Operation(
        "getBadge",
        "GET /status/<id>/badge.svg",
        "A badge with a watch's name and state",
        parameters=[_STATUS_ID],
        refuses_in_text=True,
        replies={200: Reply("The badge.", {"image/svg+xml": str}), 404: _NO_STATUS},
    ),
)
