"""Polling for events, acknowledging them and giving them back."""

import re
from functools import lru_cache, partial

from tocsin.actors.notifications.checks import foreign_receipt
from tocsin.actors.notifications.messages import Acknowledge, GiveBack, Handout, Poll
from tocsin.actors.notifications.names import receipt_digits
from tocsin.actors.refusals import Invalid
from tocsin.actors.runtime.clock import SECOND
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.batches import among_refusals, prepared, results
from tocsin.http.api.durations import milliseconds
from tocsin.http.api.notifications.subscriptions import (
    ID,
    MISSING,
    STALE,
    SUBSCRIBER,
    subscription_id,
)
from tocsin.http.capacity import Capacity
from tocsin.http.decoding import BatchBody, JsonBody, single_values, whole_number
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import JSON_OK, NO_CONTENT, Response, as_json, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import fleets
from tocsin.wire import notifications as wire
from tocsin.wire.notifications import MOST_BATCH_ITEMS

ROUTES = Routes()

_USUAL_MOST = "16"
_RECEIPT = re.compile(wire.RECEIPT_FORM).fullmatch
_ACK = JsonBody(wire.Ack)
_ACKS = BatchBody(wire.AckBatch, "receipts", str)
_ACKNOWLEDGED = wire.Result(204)
_FOREIGN = foreign_receipt()
_NACK = JsonBody(fleets.SingleNack)
_NO_RECEIPT = doc.error("No such subscription, or it gave out no such receipt in this epoch.")
WAIT = doc.query(
    "wait", doc.number(0, 60), "Seconds to wait; by default the server's `--poll-wait`."
)
LEASE = doc.query(
    "lease", doc.number(1, 3600), "Seconds to acknowledge in; by default `--ack-wait`."
)


@ROUTES.add(
    "GET /v1/subscriptions/<id>/events",
    "poll",
    SUBSCRIBER,
    parameters=[
        ID,
        WAIT,
        LEASE,
        doc.query("max", doc.number(1, MOST_BATCH_ITEMS), "The most to take; 16 by default."),
    ],
    replies={
        200: doc.json(wire.Batch, "The deliveries: none if the wait ran out."),
        404: MISSING,
        409: doc.error("The subscription requires a reset."),
        429: doc.error("Eight polls wait on it already, or the organization has too many waiting."),
    },
    express=True,
    parks=True,
)
def poll(api: Api, request: Request, member: Member) -> None:
    """Wait for events.

    Answers as soon as any are ready. One that is not acknowledged within its lease comes again,
    with the same id and receipt.
    """
    id = subscription_id(request)
    most, lease, wait = poll_options(request.query, api.ack_wait, api.poll_wait)
    if request.method == "HEAD":  # it would never see what it took
        most = wait = 0
    runtime, capacity = api.actors.runtime, api.capacity
    request.render = _batch
    if wait and not request.take_seat(capacity, member.owner.organization):
        wait, request.render = 0, partial(_batch_without_waiting, capacity)
    message = Poll(member, most, lease, runtime.clock.now() + wait - request.waited)
    runtime.send(api.actors.subscriptions, id, message, request)


@lru_cache(maxsize=256)
def poll_options(query: bytes, lease: int, wait: int, least: int = 1) -> tuple[int, int, int]:
    values = single_values(query, ("max", "lease", "wait"))
    return (
        whole_number("max", values.get("max", _USUAL_MOST), least, MOST_BATCH_ITEMS),
        whole_number("lease", values["lease"], 1, 3600) * SECOND if "lease" in values else lease,
        whole_number("wait", values["wait"], 0, 60) * SECOND if "wait" in values else wait,
    )


def _batch_without_waiting(capacity: Capacity, handout: Handout) -> Response:
    """An empty 200 would have the client ask again at once."""
    return _batch(handout) if handout.positions else as_json(capacity.refusal())


def _batch(handout: Handout) -> Response:
    """A `wire.Batch`, put together by hand around events that are JSON already."""
    state = handout.state
    deliveries = [
        b'{"receipt":"edlv_%b","event":%b}' % (receipt_digits(state.secret, position), event)
        for position, (_, event) in zip(handout.positions, handout.events, strict=True)
    ]
    return JSON_OK, b'{"epoch":"%b","reconciliation_required":%b,"deliveries":[%b]}' % (
        state.epoch.encode(),
        b"true" if state.reconciling else b"false",
        b",".join(deliveries),
    )


@ROUTES.add(
    "POST /v1/subscriptions/<id>/acks",
    "acknowledge",
    SUBSCRIBER,
    parameters=[ID],
    body=_ACK,
    replies={
        204: doc.Reply("It will not come again. Repeating this is harmless."),
        404: _NO_RECEIPT,
        409: STALE,
    },
    express=True,
    repeatable=True,
)
def acknowledge(api: Api, request: Request, member: Member) -> None:
    """Acknowledge one delivery."""
    id = subscription_id(request)
    ack = _ACK.of(request)
    request.render = _acknowledged
    message = Acknowledge(member, ack.epoch, [ack.receipt[5:].encode()])
    api.actors.runtime.send(api.actors.subscriptions, id, message, request)


def _acknowledged(genuine: list[bool]) -> Response:
    return NO_CONTENT if genuine[0] else as_json(_FOREIGN)


@ROUTES.add(
    "POST /v1/subscriptions/<id>/acks/batch",
    "acknowledgeBatch",
    SUBSCRIBER,
    parameters=[ID],
    body=_ACKS,
    body_limit=BATCH_BYTES,
    replies={
        200: doc.json(wire.Results, "For each, what an acknowledgement of its own would have got."),
        404: MISSING,
        409: STALE,
    },
    express=True,
    repeatable=True,
)
def acknowledge_all(api: Api, request: Request, member: Member) -> None:
    """Acknowledge many deliveries."""
    id = subscription_id(request)
    batch, receipts = _ACKS.with_items(request)
    items = prepared(receipts, _digits)

    def render(genuine: list[bool]) -> Response:
        replies = among_refusals(items, (each or _FOREIGN for each in genuine))
        return results(replies, lambda _: _ACKNOWLEDGED)

    request.render = render
    message = Acknowledge(member, batch.epoch, [each for each in items if isinstance(each, bytes)])
    api.actors.runtime.send(api.actors.subscriptions, id, message, request)


def _digits(receipt: str) -> bytes:
    if not _RECEIPT(receipt):
        raise Invalid("value_invalid", "a receipt is edlv_ and thirty digits")
    return receipt[5:].encode()


@ROUTES.add(
    "POST /v1/subscriptions/<id>/nacks",
    "giveBack",
    SUBSCRIBER,
    parameters=[ID],
    body=_NACK,
    replies={
        200: doc.json(fleets.Attempts, "It comes again after the delay, also across a restart."),
        404: _NO_RECEIPT,
        409: STALE,
    },
    express=True,
)
def give_back(api: Api, request: Request, member: Member) -> None:
    """Give a delivery back, to come again later.

    Later events are delivered meanwhile.
    """
    id = subscription_id(request)
    nack = _NACK.of(request)
    request.render = lambda attempts: (JSON_OK, encode_json(fleets.Attempts(attempts)))
    message = GiveBack(member, nack.epoch, as_nack(nack))
    api.actors.runtime.send(api.actors.subscriptions, id, message, request)


def as_nack(nack: fleets.Nack) -> tuple[bytes, int]:
    delay = milliseconds("delay", nack.delay, 0, fleets.LONGEST_DELAY_SECONDS)
    return nack.receipt[5:].encode(), delay
