"""The times in a request, which decide what Alertmanager makes of it."""

import pytest

from tests.senders.samples import TIME, alert, wall
from tocsin.actors.alerts.targets import Target
from tocsin.senders.alertmanager import THE_REST, AlertmanagerSender, labels_of
from tocsin.senders.connections import Connections
from tocsin.senders.notices import Notice
from tocsin.wire.times import format_time

NOW, KEY = wall(), labels_of("acme", alert())


async def post(receiver, occasion, **details):
    target = Target("1", "acme", "manager", f"alertmanager://{receiver.address}", None, 0)
    notice = Notice("id", occasion, TIME, **details)
    await AlertmanagerSender(target, Connections()).send(notice, lambda: NOW)
    [posted] = receiver.requests[0].json
    return posted["startsAt"], posted["endsAt"]


@pytest.mark.parametrize(
    ("occasion", "details"),
    [
        ("test", {}),
        ("server_trouble", {}),
        ("summary", {"counts": {"failed": 1}}),
        ("summary", {"counts": {"failed": 1}, "alerts": [alert()], "firing": [KEY]}),
    ],
)
async def test_a_firing_alert_has_begun_and_not_ended(receiver, occasion, details):
    start, end = await post(receiver, occasion, **details)
    assert start <= format_time(NOW) < end


@pytest.mark.parametrize(
    ("occasion", "ended"),
    [("server_recovery", {}), ("summary", {KEY: NOW}), ("summary", {THE_REST: NOW})],
)
async def test_an_end_has_passed_on_a_clock_that_is_behind(receiver, occasion, ended):
    start, end = await post(receiver, occasion, ended=ended)
    assert start < end < format_time(NOW - 3_000)
