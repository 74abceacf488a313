"""`tocsin publish`, `tail`, `inspect` and `listeners`: notifications from a shell."""

import re
import signal
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress

import click

from tocsin.cli.display import local_time, print_json, print_note, print_result, print_table
from tocsin.cli.options import Parsed, json_option
from tocsin.cli.remote import ORGANIZATION, with_client
from tocsin.client import Client, Notification, StopListening, TocsinError, resource
from tocsin.wire.durations import format_duration
from tocsin.wire.fleets import MOST_POLLED, ListenerDetail, Partner, Partners
from tocsin.wire.notifications import MOST_BATCH_ITEMS, Channel, Scope
from tocsin.wire.watches import ALL_WATCHES, WATCH_SOURCE

_NAME_LOOKUP_SECONDS = 10
_UNNAMED_TTL = "1h"  # for a tail that is killed before it can unsubscribe


def _resource(text: str) -> str:
    """`order_42` stands for the same with its thirty digits, and `orders` for `orders_0`."""
    match = re.fullmatch("([a-z]{1,12})(?:_([0-9]{1,30}))?", text)
    if match is None:
        raise ValueError(f"{text!r} is not 1 to 12 letters a-z and a number, as in order_42")
    return resource(match[1], int(match[2] or 0))


_RESOURCE = Parsed("resource", _resource)


def _short(resource: str) -> str:
    return re.sub("_0+(?=[0-9])", "_", resource)


class _Names:
    """A resource as people know it. A watch's event holds its id, and not its name."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._watches: dict[str, str] = {}
        self._next_lookup = 0.0

    def of(self, event: Notification) -> str:
        changed = event.data.resource
        unknown = event.source == WATCH_SOURCE and changed not in self._watches
        if unknown and time.monotonic() >= self._next_lookup:
            # A token that may only subscribe gets ids.
            with suppress(TocsinError):
                self._watches = {watch.id: watch.name for watch in self._client.list_watches()}
            self._next_lookup = time.monotonic() + _NAME_LOOKUP_SECONDS
        return self._watches.get(changed) or _short(changed)


_owner_option = click.option(
    "--owner", type=ORGANIZATION, help="The channel's organization, if it is not --org."
)


@click.command()
@click.argument("source")
@click.argument("channel", metavar="RESOURCE", type=_RESOURCE)
@click.argument("event_type", metavar="TYPE")
@click.option("--affected", type=_RESOURCE, help="What changed.  [default: RESOURCE]")
@click.option(
    "--revision",
    type=click.IntRange(0, 2**64 - 1),
    metavar="NUMBER",
    help="Its revision.  [default: the time, in microseconds]",
)
@click.option("--idempotency-key", help="Makes it safe to run again. Needs --revision.")
@_owner_option
@json_option
@with_client(retry="5s")
def publish(
    client: Client,
    source: str,
    channel: str,
    event_type: str,
    affected: str | None,
    revision: int | None,
    idempotency_key: str | None,
    owner: str | None,
    as_json: bool,
) -> None:
    """Publish an event, and print its id.

    \b
    tocsin publish shop orders order.paid --affected order_42 --revision 7
    """
    if revision is None:
        if idempotency_key is not None:
            raise click.UsageError("--idempotency-key needs --revision, or no repeat would match")
        revision = time.time_ns() // 1_000
    scope = client.scope(source, channel, owner)
    event_id = client.publish(scope, event_type, affected or channel, revision, idempotency_key)
    print_result({"id": event_id}, event_id, as_json)


@click.command()
@click.argument("channels", metavar="[SOURCE RESOURCE]...", nargs=-1)
@click.option("--name", help="Keep the subscription under this name, and resume it next time.")
@click.option("--count", type=click.IntRange(1), help="Stop after this many events.")
@_owner_option
@json_option
@with_client()
def tail(
    client: Client,
    channels: tuple[str, ...],
    name: str | None,
    count: int | None,
    owner: str | None,
    as_json: bool,
) -> None:
    """Print the events of up to 100 channels as they come.

    Without any, those of all the organization's watches.

    \b
    tocsin tail shop orders shop refunds
    """
    words = channels or (WATCH_SOURCE, ALL_WATCHES)
    if len(words) % 2:
        raise click.UsageError("a channel is a source and a resource, as in `tail shop orders`")
    pairs = zip(words[::2], map(_resource, words[1::2]), strict=True)
    scopes = list(dict.fromkeys(client.scope(*pair, owner) for pair in pairs))
    if len(scopes) > MOST_POLLED:
        raise click.UsageError(f"give {MOST_POLLED} channels at most")
    names = _Names(client)
    printed = 0

    def show(event: Notification) -> None:
        nonlocal printed
        if as_json:
            print_json(event)
        else:
            what = (event.type, names.of(event), f"revision {event.data.revision}")
            where = (event.source, _short(event.subject)) if scopes[1:] else ()
            print_table([(local_time(event.time), *where, *what, f"by {event.data.publisher}")])
        printed += 1
        if printed == count:
            raise StopListening

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    listener, ttl = (name, None) if name else (f"tail-{uuid.uuid4()}", _UNNAMED_TTL)
    subscribed = []
    try:
        for scope in scopes:
            subscribed.append(client.subscribe(scope, listener, ttl=ttl).id)
        shown = (f"{scope.source} {_short(scope.resource)}" for scope in scopes)
        print_note(f"Listening to {', '.join(shown)}")
        # With a count it takes one at a time: any extra would be held back from the next run.
        client.listen(
            scopes,
            name=listener,
            on_event=show,
            reconcile=None,
            attempts=1,
            ttl=ttl,
            at_once=1 if count else MOST_BATCH_ITEMS,
        )
    finally:
        if not name:
            with suppress(TocsinError):
                for id in subscribed:
                    client.unsubscribe(id)


@click.command()
@json_option
@with_client()
def inspect(client: Client, as_json: bool) -> None:
    """Show channels, their listeners and their backlogs."""
    inspection = client.inspect()
    if as_json:
        print_json(inspection)
    elif not inspection.channels:
        print_note("No channels yet: `tocsin publish` or `tocsin tail` makes one.")
    else:
        channel_headings = ("SOURCE", "RESOURCE", "OWNER", "PUBLISHED")
        listener_headings = ("LISTENER", "HEALTH", "POLLING", "PENDING", "UNACKED", "REDELIVERED")
        rows = [row for channel in inspection.channels for row in _rows(channel)]
        print_table([channel_headings + listener_headings, *rows])


def _rows(channel: Channel) -> Iterator[tuple[object, ...]]:
    start = (*_cells(channel.scope), local_time(channel.last_published))
    if not channel.listeners:
        yield start + (None,) * 6
    for each in channel.listeners:
        backlog = (each.pending, each.unacknowledged, each.redelivered)
        yield (*start, _label(each.subject, each.id), each.health, each.receiving, *backlog)


def _cells(scope: Scope) -> tuple[str, str, str]:
    return scope.source, _short(scope.resource), scope.owner_organization


def _label(subject: str, subscription_id: str) -> str:
    """One subject often has several listeners on a channel; the id's end tells them apart."""
    return f"{subject} #{subscription_id[-6:]}"


@click.command()
@click.option("--partners", is_flag=True, help="Show the other organizations that listen instead.")
@click.option("--limit", type=click.IntRange(1, 1000), default=100, help="The most rows.")
@json_option
@with_client()
def listeners(client: Client, partners: bool, limit: int, as_json: bool) -> None:
    """Show listeners, those furthest behind first."""
    found = client.partners(limit=limit) if partners else client.listeners(limit=limit)
    if as_json:
        print_json(found)
        return
    if isinstance(found, Partners):
        heading = "PARTNER SOURCE RESOURCE GRANTED LISTENERS POLLING ACTIVE"
        rows = list(map(_partner_row, found.partners))
    else:
        heading = "LISTENER SOURCE RESOURCE OWNER HEALTH POLLING BACKLOG OLDEST"
        rows = list(map(_listener_row, found.listeners))
    print_table([heading.split(), *rows])
    if more := found.total - len(rows):
        print_note(f"And {more} more.")


def _partner_row(each: Partner) -> tuple[object, ...]:
    where = each.organization, each.scope.source, _short(each.scope.resource)
    return *where, each.granted, each.listeners, each.receiving, local_time(each.last_activity)


def _listener_row(each: ListenerDetail) -> tuple[object, ...]:
    age = each.oldest_unacknowledged_seconds
    return (
        _label(each.subject, each.id),
        *_cells(each.scope),
        f"{each.health} ({each.reset_cause})" if each.reset_cause else each.health,
        each.receiving,
        None if each.backlog is None else f"{each.backlog} of {each.max_backlog}",
        None if age is None else format_duration(round(age)),
    )
