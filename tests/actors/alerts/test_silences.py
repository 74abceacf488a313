import pytest
import trio

from tests.actors.alerts.desk import HOOK, MAIL, PAGER, jobs
from tests.support.in_process import FillingDisk
from tocsin.actors.alerts import silences
from tocsin.actors.alerts.silences import Recurrence, SilenceTerms
from tocsin.actors.keys import Beat
from tocsin.actors.refusals import TooMany
from tocsin.actors.watches.messages import Pause, Resume
from tocsin.wire.times import format_time, parse_rfc_3339

FAILED, RECOVERED = ("trouble", "job failed"), ("recovery", "job recovered")
REMINDER = ("reminder", "job failed")


@pytest.mark.parametrize("target", [HOOK, MAIL, PAGER], ids=["program", "people", "pager"])
async def test_only_trouble_that_lasts_to_the_end_is_alerted(desk, autojump_clock, target):
    async with desk.open(target):
        await desk.put(["job", "brief"], tags=("db",))
        await desk.put("other")
        await desk.silence(100, tag="db")
        await desk.fail(["job", "brief", "other"], b"first")
        await trio.sleep(50)
        await desk.succeed("brief")
        await desk.fail("job", b"second")
        assert await desk.heard_in(49, target) == [("trouble", "other failed")]
        await trio.sleep(5)
        [notice] = desk[target].notices
        [alert] = notice.alerts
        assert (notice.occasion, alert.name, alert.output) == ("trouble", "job", "second")
        assert alert.trouble_since.startswith("2030-01-01T00:00:00")


@pytest.mark.parametrize("stopped_for", [10, 1_000], ids=["ends later", "ends meanwhile"])
async def test_a_restart_neither_loses_nor_repeats_what_waits(desk, autojump_clock, stopped_for):
    async with desk.open(HOOK):
        await desk.put(["job", "brief"], tags=("db",))
        await desk.silence(100, tag="db")
        await desk.fail(["job", "brief"])
        await desk.succeed("brief")
    await trio.sleep(stopped_for)
    for _ in range(2):
        async with desk.open(HOOK):
            await trio.sleep(100)
    assert desk[HOOK].heard() == [FAILED]


async def test_a_dead_target_gets_the_released_alert_before_its_recovery(desk, autojump_clock):
    desk[HOOK].down = True
    async with desk.open(HOOK):
        await desk.put("job")
        await desk.silence(10, watch="job")
        await desk.fail("job")
        await trio.sleep(20)
        await desk.succeed("job")
    desk[HOOK].down = False
    async with desk.open(HOOK):
        assert await desk.heard_in(5) == [FAILED, RECOVERED]
    assert len({each.id for _, each in desk[HOOK].attempts}) == 2


async def test_a_recovery_closes_what_was_alerted_before_the_silence(desk, autojump_clock):
    async with desk.open(HOOK, PAGER):
        await desk.put("job", remind=10)
        await desk.fail("job")
        await trio.sleep(5)
        await desk.silence(1_000, watch="job")
        await trio.sleep(50)
        await desk.succeed("job")
        await desk.fail("job")
        assert await desk.heard_in(50) == [FAILED, RECOVERED]
        assert desk[PAGER].heard() == [FAILED, ("recovery",)]


@pytest.mark.parametrize("remind", [None, 30])
async def test_known_trouble_that_outlasts_a_silence_gets_one_reminder(
    desk, autojump_clock, remind
):
    async with desk.open(HOOK):
        await desk.put("job", remind=remind)
        await desk.fail("job")
        await desk.silence(100, watch="job")
        assert await desk.heard_in(99) == [FAILED]
        assert await desk.heard_in(15) == [REMINDER]


async def test_reminders_that_fell_in_the_silence_do_not_follow_the_alert(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job", remind=30)
        await desk.silence(100, watch="job")
        await desk.fail("job")
        assert await desk.heard_in(115) == [FAILED]
        assert await desk.heard_in(10) == [REMINDER]


@pytest.mark.parametrize("how", ["deleted", "untagged"])
async def test_an_alert_goes_out_when_the_last_silence_stops_applying(desk, autojump_clock, how):
    async with desk.open(HOOK):
        await desk.put("job", tags=("db",))
        await desk.silence(10, watch="job")
        long = await desk.silence(1_000, tag="db")
        await desk.fail("job")
        assert await desk.heard_in(100) == []
        await (desk.unsilence(long) if how == "deleted" else desk.put("job"))
        assert await desk.heard_in(1) == [FAILED]


async def test_a_watch_that_is_paused_at_the_end_is_alerted_when_resumed(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job")
        await desk.silence(10, watch="job")
        await desk.fail("job")
        await desk.tell("job", Pause())
        assert await desk.heard_in(100) == []
        await desk.tell("job", Resume())
        assert await desk.heard_in(1) == [FAILED]


async def test_a_recurring_silence_opens_each_time_and_not_between(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job", expire=100, on_demand=True)
        await desk.silence(None, watch="job", recurrence=Recurrence("*/10 * * * *", "UTC", 300_000))
        for _ in range(2):
            await desk.tell("job", Beat(2**60))
            assert await desk.heard_in(299) == []
            assert await desk.heard_in(2) == [("trouble", "job expired")]
            await desk.succeed("job")
            await desk.fail("job")
            await desk.succeed("job")
            assert await desk.heard_in(299) == [RECOVERED, FAILED, RECOVERED]


@pytest.mark.parametrize(
    ("now", "window"),
    [
        ("2030-03-29T23:59", ("2030-03-29T21:00", "2030-03-30T01:00")),
        ("2030-03-30T01:00", ("2030-03-30T21:00", "2030-03-31T01:00")),
        ("2030-03-31T12:00", ("2030-03-31T20:00", "2030-03-31T22:00")),  # summer time, and the end
        ("2030-03-31T22:00", None),
    ],
)
def test_windows_follow_the_zones_clocks_and_the_bounds(now, window):
    nightly = Recurrence("0 23 * * *", "Europe/Helsinki", 4 * 3_600_000)
    terms = SilenceTerms("db", None, None, parse_rfc_3339("2030-03-31T22:00:00Z"), nightly, "")
    found = terms.window(parse_rfc_3339(f"{now}:00Z"))
    assert (found and tuple(format_time(each)[:16] for each in found)) == window


async def test_the_end_of_a_wide_silence_is_one_message_and_one_page(desk, autojump_clock):
    async with desk.open(MAIL, PAGER):
        await desk.put(jobs(300), tags=("db",))
        await desk.silence(100, tag="db")
        await desk.fail(jobs(300))
        await trio.sleep(150)
    for each in (MAIL, PAGER):
        assert [notice.counts for notice in desk[each].notices] == [{"failed": 300}]


async def test_a_new_target_hears_of_silenced_trouble_only_at_the_end(desk, autojump_clock):
    async with desk.open():
        await desk.put("job")
        await desk.silence(100, watch="job")
        await desk.fail("job")
        await desk.adopt(HOOK)
        assert await desk.heard_in(90) == []
        assert await desk.heard_in(20) == [FAILED]


async def test_an_end_that_the_disk_refuses_is_tried_again(desk, autojump_clock):
    disk = FillingDisk(desk.folder)
    async with desk.open(HOOK, disk=disk):
        await desk.put("job")
        await desk.silence(10, watch="job")
        await desk.fail("job")
        await trio.sleep(5)
        disk.full = True
        assert await desk.heard_in(15) == []
        disk.full = False
        assert await desk.heard_in(10) == [FAILED]


async def test_silences_are_limited_and_those_that_are_over_make_room(
    desk, autojump_clock, monkeypatch
):
    monkeypatch.setattr(silences, "MOST_SILENCES", 2)
    async with desk.open():
        await desk.silence(10, tag="a")
        await desk.silence(100, tag="b")
        with pytest.raises(TooMany):
            await desk.silence(100, tag="c")
        await trio.sleep(11)
        await desk.silence(100, tag="c")
        assert desk.actors.silences.count() == 2
