"""One poll over many subscriptions, which carries the acks of the poll before."""

from functools import partial

from tocsin.actors.notifications.messages import Handout, Polling, PollMany
from tocsin.actors.notifications.names import receipt_digits
from tocsin.actors.refusals import Invalid, Refusal
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.runtime.system import Runtime
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.notifications.delivery import LEASE, WAIT, as_nack, poll_options
from tocsin.http.api.notifications.subscriptions import SUBSCRIBER
from tocsin.http.capacity import Capacity
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import JSON_OK, STATUS_OF, Response, TooLarge, as_json, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import fleets as wire
from tocsin.wire.notifications import MOST_BATCH_ITEMS

ROUTES = Routes()

_Outcomes = dict[bytes, Handout | Refusal]


def _quotes_of_receipts(polls: wire.Polls) -> int:
    quotes = 0
    for each in polls.subscriptions:
        if each.acks:
            quotes += 2 + 2 * len(each.acks)
    return quotes


_POLLS = JsonBody(wire.Polls, optional_quotes=_quotes_of_receipts)


@ROUTES.add(
    "POST /v1/batch/polls",
    "pollMany",
    SUBSCRIBER,
    parameters=[
        WAIT,
        LEASE,
        doc.query(
            "max",
            doc.number(0, MOST_BATCH_ITEMS),
            "The most to take from all together; 16 by default. With 0 it only acknowledges.",
        ),
    ],
    body=_POLLS,
    body_limit=BATCH_BYTES,
    replies={
        200: doc.json(wire.PollResults, "Empty if the wait ran out."),
        429: doc.error("The organization has too many polls waiting."),
    },
    express=True,
    parks=True,
    repeatable=True,
)
def poll_many(api: Api, request: Request, member: Member) -> None:
    """Acknowledge, then wait for the events of several subscriptions.

    Answers as soon as any has events or is refused, which does not fail the others. After a 200,
    the acks of each subscription that has no error are on disk. After anything else, send them
    again.
    """
    most, lease, wait = poll_options(request.query, api.ack_wait, api.poll_wait, 0)
    parts = _parts(_POLLS.of(request))
    runtime, capacity = api.actors.runtime, api.capacity
    request.render = partial(_results_or_dismissal, runtime, runtime.writable_since)
    if not most:
        wait = 0
    elif wait and not request.take_seat(capacity, member.owner.organization):
        wait, request.render = 0, partial(_results_without_waiting, capacity)
    message = PollMany(member, parts, most, lease, runtime.clock.now() + wait - request.waited)
    runtime.send(api.actors.subscriptions, parts[0].id, message, request)


def _parts(polls: wire.Polls) -> list[Polling]:
    parts: dict[str, Polling] = {}
    receipts = 0
    for each in polls.subscriptions:
        id = each.id[5:].encode()
        if each.acks or each.nacks:
            receipts += len(each.acks) + len(each.nacks)
            acks = [receipt[5:].encode() for receipt in each.acks]
            nacks = list(map(as_nack, each.nacks)) if each.nacks else ()
            parts[each.id] = Polling(id, each.epoch, acks, nacks)
        else:
            parts[each.id] = Polling(id, each.epoch)
    if receipts > MOST_BATCH_ITEMS:
        raise TooLarge("batch_too_large", f"send {MOST_BATCH_ITEMS} acks and nacks at most")
    if len(parts) < len(polls.subscriptions):
        raise Invalid("value_invalid", "a subscription is named twice; name each once")
    return list(parts.values())


def _results_or_dismissal(runtime: Runtime, since: int | None, found: _Outcomes | None) -> Response:
    if found is None and runtime.writable_since != since:
        return as_json(storage_fault())
    return _results(found or {})


def _results_without_waiting(capacity: Capacity, found: _Outcomes) -> Response:
    """An empty 200 would have the client ask again at once."""
    return _results(found) if found else as_json(capacity.refusal())


def _results(found: _Outcomes) -> Response:
    return JSON_OK, b'{"results":[%b]}' % b",".join(map(_result, found, found.values()))


def _result(id: bytes, outcome: Handout | Refusal) -> bytes:
    """A `wire.PollResult`, put together by hand around events that are JSON already."""
    if isinstance(outcome, Refusal):
        status = STATUS_OF[type(outcome)]
        return encode_json(wire.PollResult(f"esub_{id.decode()}", status, error=str(outcome)))
    state = outcome.state
    deliveries = [
        b'{"receipt":"edlv_%b","attempt":%d,"event":%b}'
        % (receipt_digits(state.secret, position), state.times_handed(position) + 1, event)
        for position, (_, event) in zip(outcome.positions, outcome.events, strict=True)
    ]
    return b'{"id":"esub_%b","status":200,"reconciliation_required":%b,"deliveries":[%b]}' % (
        id,
        b"true" if state.reconciling else b"false",
        b",".join(deliveries),
    )
