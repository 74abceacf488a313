"""The routes that publish, subscribe, deliver and inspect."""

from collections.abc import Mapping, Sequence
from typing import Any

from tocsin.http.openapi.model import Operation, Parameter, Reply, error, json, number, query
from tocsin.wire import notifications as wire

_IDEMPOTENCY_KEY = Parameter(
    "Idempotency-Key",
    "header",
    wire.IdempotencyKey,
    "Send the same one when retrying, and the request takes effect once.",
)
_KEY_REUSED = error("The idempotency key was used with another body.")
_STALE = error("The epoch is not the current one, or the subscription requires a reset.")


def _on_subscription(
    id: str,
    method: str,
    ending: str,
    summary: str,
    replies: Mapping[int, Reply],
    parameters: Sequence[Parameter] = (),
    **details: Any,
) -> Operation:
    return Operation(
        id,
        f"{method} /v1/subscriptions/<id>{ending}",
        summary,
        {404: error("The caller has no such subscription in this organization."), **replies},
        parameters=[Parameter("id", "path", wire.SubscriptionId, "From subscribing."), *parameters],
        permissions=["subscribe"],
        **details,
    )


NOTIFICATIONS = (
    Operation(
        "publish",
        "POST /v1/events",
        "Publish word that a resource has changed",
        about="The organization must own the scope or hold a grant. `revision` is at most 2^64-1."
        " After a 503 the outcome is unknown: a retry with the same key settles it.",
        parameters=[_IDEMPOTENCY_KEY],
        body=wire.Publish,
        permissions=["publish"],
        replies={
            201: json(wire.Published, "The event is on disk. A retry gets the same id."),
            409: _KEY_REUSED,
            429: error("The organization is over its publish rate."),
        },
    ),
    Operation(
        "publishBatch",
        "POST /v1/batch/events",
        "Publish many events",
        about="An item that is invalid fails alone, in its result.",
        body=wire.EventBatch,
        permissions=["publish"],
        replies={200: json(wire.Results, "For each, what a publish of its own would have got.")},
    ),
    Operation(
        "subscribe",
        "POST /v1/subscriptions",
        "Subscribe to a scope's future events",
        about="Each is delivered at least once, or else the subscription says `reset_required`."
        " Rebuild your state from its source, then report that you have reconciled.",
        parameters=[_IDEMPOTENCY_KEY],
        body=wire.Subscribe,
        permissions=["subscribe"],
        replies={
            200: json(wire.Subscription, "The one that this idempotency key made, as it is now."),
            201: json(wire.Subscription, "A new one."),
            409: _KEY_REUSED,
            429: error("The organization is at its limit of subscriptions."),
        },
    ),
    _on_subscription(
        "getSubscription",
        "GET",
        "",
        "Read a subscription",
        {200: json(wire.Subscription, "Its epoch, and what it requires.")},
    ),
    _on_subscription(
        "unsubscribe", "DELETE", "", "Delete a subscription", {204: Reply("It is gone.")}
    ),
    _on_subscription(
        "poll",
        "GET",
        "/events",
        "Wait for events",
        about="Answers as soon as any are ready. One that is not acknowledged within its lease"
        " comes again, with the same id and receipt.",
        parameters=[
            query("wait", number(0, 60), "Seconds to wait; by default the server's `--poll-wait`."),
            query("lease", number(1, 3600), "Seconds to acknowledge in; by default `--ack-wait`."),
            query("max", number(1, wire.MOST_BATCH_ITEMS), "The most to take; 16 by default."),
        ],
        replies={
            200: json(wire.Batch, "The deliveries: none if the wait ran out."),
            409: error("The subscription requires a reset."),
            429: error("Eight polls are waiting on it already."),
        },
    ),
    _on_subscription(
        "acknowledge",
        "POST",
        "/acks",
        "Acknowledge one delivery",
        body=wire.Ack,
        replies={
            204: Reply("It will not come again. Repeating this is harmless."),
            404: error("No such subscription, or it gave out no such receipt in this epoch."),
            409: _STALE,
        },
    ),
    _on_subscription(
        "acknowledgeBatch",
        "POST",
        "/acks/batch",
        "Acknowledge many deliveries",
        body=wire.AckBatch,
        replies={
            200: json(wire.Results, "For each, what an acknowledgement of its own would have got."),
            409: _STALE,
        },
    ),
    _on_subscription(
        "reset",
        "POST",
        "/reset",
        "Drop the backlog and begin a new epoch",
        body=wire.Epoch,
        replies={
            200: json(wire.Subscription, "It now requires reconciliation."),
            409: error("The epoch is not the current one."),
        },
    ),
    _on_subscription(
        "reconciled",
        "POST",
        "/reconciled",
        "Report that your state is rebuilt",
        body=wire.Epoch,
        replies={200: json(wire.Subscription, "It requires nothing more."), 409: _STALE},
    ),
    Operation(
        "inspect",
        "GET /v1/inspection",
        "List channels and listeners",
        about="The channels that the organization owns or is granted, and its own listeners.",
        permissions=["inspect"],
        replies={200: json(wire.Inspection, "Counts are null while the broker is out of reach.")},
    ),
)
