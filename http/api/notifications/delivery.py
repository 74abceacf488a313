"""Polling for events, and acknowledging them."""

import re
from functools import lru_cache

from tocsin.actors.notifications.messages import Acknowledge, Handout, Poll
from tocsin.actors.notifications.names import receipt_digits
from tocsin.actors.refusals import Invalid, NotFound
from tocsin.actors.runtime.clock import SECOND
from tocsin.http.api.batches import among_refusals, results
from tocsin.http.api.notifications.subscriptions import addressed
from tocsin.http.decoding import JsonBody, single_values, whole_number
from tocsin.http.exchange import BATCH_BYTES, Api, Request, Route
from tocsin.http.replies import JSON_OK, NO_CONTENT, Response, as_json
from tocsin.wire.notifications import MOST_BATCH_ITEMS, RECEIPT_FORM, Ack, AckBatch, Result

_USUAL_MOST = 16
_RECEIPT = re.compile(RECEIPT_FORM).fullmatch
_ACK = JsonBody(Ack)
_ACKS = JsonBody(AckBatch)
_ACKNOWLEDGED = Result(204)
_FOREIGN = NotFound("receipt_not_found", "this subscription gave out no such receipt in this epoch")
_MALFORMED = Invalid("value_invalid", "a receipt is edlv_ and thirty digits")


def poll(api: Api, request: Request) -> None:
    member, id = addressed(api, request)
    most, lease, wait = _poll_options(request.query, api.ack_wait, api.poll_wait)
    if request.method == "HEAD":  # it would never see what it took
        most = wait = 0
    runtime = api.actors.runtime
    request.render = _batch
    message = Poll(member, most, lease, runtime.clock.now() + wait)
    runtime.send(api.actors.subscriptions, id, message, request)


@lru_cache(maxsize=256)
def _poll_options(query: bytes, lease: int, wait: int) -> tuple[int, int, int]:
    values = single_values(query, ("max", "lease", "wait"))
    return (
        whole_number("max", values["max"], 1, MOST_BATCH_ITEMS) if "max" in values else _USUAL_MOST,
        whole_number("lease", values["lease"], 1, 3600) * SECOND if "lease" in values else lease,
        whole_number("wait", values["wait"], 0, 60) * SECOND if "wait" in values else wait,
    )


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


def acknowledge(api: Api, request: Request) -> None:
    member, id = addressed(api, request)
    ack = _ACK.of(request)
    request.render = _acknowledged
    message = Acknowledge(member, ack.epoch, [ack.receipt[5:].encode()])
    api.actors.runtime.send(api.actors.subscriptions, id, message, request)


def _acknowledged(genuine: list[bool]) -> Response:
    return NO_CONTENT if genuine[0] else as_json(_FOREIGN)


def acknowledge_all(api: Api, request: Request) -> None:
    member, id = addressed(api, request)
    batch = _ACKS.of(request)
    items = [each[5:].encode() if _RECEIPT(each) else _MALFORMED for each in batch.receipts]

    def render(genuine: list[bool]) -> Response:
        replies = among_refusals(items, (each or _FOREIGN for each in genuine))
        return results(replies, lambda _: _ACKNOWLEDGED)

    request.render = render
    message = Acknowledge(member, batch.epoch, [each for each in items if isinstance(each, bytes)])
    api.actors.runtime.send(api.actors.subscriptions, id, message, request)


ROUTES = (
    Route("GET", "/v1/subscriptions/<id>/events", poll, express=True, parks=True),
    Route("POST", "/v1/subscriptions/<id>/acks", acknowledge, express=True),
    Route("POST", "/v1/subscriptions/<id>/acks/batch", acknowledge_all, BATCH_BYTES, express=True),
)
