"""What the routes for many items share: slices, and a result for each item."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.batch_queue import Slices
from tocsin.http.exchange import Request
from tocsin.http.replies import JSON_OK, STATUS_OF, Response, encode_json
from tocsin.wire.notifications import Result, Results

_Item = TypeVar("_Item")


def slices(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def prepared(items: Iterable[_Item | Refusal], prepare: Callable[[_Item], Any]) -> list[Any]:
    """What is to be sent for each item, or else its Refusal."""
    made: list[Any] = []
    for item in items:
        try:
            made.append(item if isinstance(item, Refusal) else prepare(item))
        except Refusal as refusal:
            made.append(refusal)
    return made


def send_batch(
    send: Callable[[Slices, Request], None],
    batch: Slices,
    request: Request,
    success: Callable[[Any], Result],
) -> None:
    """Send what the items are made into, but for Refusals, and answer for all in order."""
    made: list[Any] = []

    def sendable(items: Sequence[Any]) -> list[Any]:
        made.extend(items)
        return [item for item in items if not isinstance(item, Refusal)]

    def render(replies: list[Any]) -> Response:
        if len(replies) < len(made):
            replies = among_refusals(made, replies)
        return results(replies, success)

    request.render = render
    send(batch.then(sendable), request)


def among_refusals(items: Iterable[Any], replies: Iterable[Any]) -> list[Any]:
    """The items, with the next reply in place of each one that was not refused before sending."""
    later = iter(replies)
    return [item if isinstance(item, Refusal) else next(later) for item in items]


def results(replies: Iterable[Any], success: Callable[[Any], Result]) -> Response:
    outcomes = [
        Result(STATUS_OF[type(reply)], error=str(reply))
        if isinstance(reply, Refusal)
        else success(reply)
        for reply in replies
    ]
    return JSON_OK, encode_json(Results(outcomes))
