"""Messages that pass through no log: a test, and word of the server's own trouble."""

import logging
import math
from collections.abc import Callable, Sequence
from itertools import count

import trio
from msgspec.structs import replace

from tocsin.actors.alerts.news import notice_id
from tocsin.actors.alerts.targets import Target
from tocsin.actors.notifications.names import random_digits
from tocsin.senders.alertmanager import RESEND_SECONDS
from tocsin.senders.notices import ALERTMANAGER, NotDelivered, Notice, Sender
from tocsin.senders.paging import pages
from tocsin.wire.times import format_time

log = logging.getLogger(__name__)

OUTAGE_SECONDS = 30
_LOOK_SECONDS = 1
_LONGEST_BACKOFF_SECONDS = 60
_INSIST_SECONDS = 3_600  # on telling of an outage's end


async def send_test(target: Target, sender: Sender, wall: Callable[[], int]) -> None:
    id = notice_id(random_digits())
    test = Notice(id, "test", format_time(wall()), incident=id)
    tickets = await sender.send(test, wall)
    if pages(target.url):
        await sender.send(replace(test, occasion="recovery", tickets=tickets), wall)


async def report_outages(
    trouble: Callable[[], str | None],
    targets: Callable[[], Sequence[Target]],
    sender_for: Callable[[Target], Sender],
    wall: Callable[[], int],
) -> None:
    async with trio.open_nursery() as nursery:
        while True:
            well_at, began = trio.current_time(), wall()
            while reason := trouble():
                if trio.current_time() - well_at >= OUTAGE_SECONDS:
                    break
                await trio.sleep(_LOOK_SECONDS)
            if reason:
                id, over = notice_id(random_digits()), trio.Event()
                notice = Notice(
                    id, "server_trouble", format_time(began), incident=id, reason=reason
                )
                for target in targets():
                    nursery.start_soon(_tell, target, sender_for(target), notice, over, wall)
                while trouble():
                    await trio.sleep(_LOOK_SECONDS)
                over.set()
            await trio.sleep(_LOOK_SECONDS)


async def _tell(
    target: Target, sender: Sender, notice: Notice, over: trio.Event, wall: Callable[[], int]
) -> None:
    while True:
        tickets = await _insist(target, sender, notice, over, wall)
        with trio.move_on_after(RESEND_SECONDS if target.kind in ALERTMANAGER else math.inf):
            await over.wait()
            break
    id, time = notice_id(notice.id), format_time(wall())
    ended = Notice(id, "server_recovery", time, incident=notice.incident, tickets=tickets)
    with trio.move_on_after(_INSIST_SECONDS):
        await _insist(target, sender, ended, trio.Event(), wall)


async def _insist(
    target: Target, sender: Sender, notice: Notice, stop: trio.Event, wall: Callable[[], int]
) -> Sequence[str]:
    for failures in count():
        try:
            return await sender.send(notice, wall)
        except NotDelivered as error:
            if not failures:
                log.warning("%r could not be told of the server's state: %s", target, error)
            wait = max(2 ** min(failures, 6), error.retry_after_seconds)
        with trio.move_on_after(min(wait, _LONGEST_BACKOFF_SECONDS)):
            await stop.wait()
            break
    return ()
