"""The watch among the other actors, with real files, on a mock clock."""

import random
import uuid

import pytest
import trio
import trio.testing

from tests.support.driving import Driver, key_of
from tests.support.in_process import NEW_YEAR, FillingDisk, running_actors, trio_clock
from tocsin.actors.keys import MISSING, Beat, Check, Delete, IfWatched, Origin, Ping
from tocsin.actors.refusals import TooMany, Unavailable
from tocsin.actors.runtime.clock import DAY, Clock
from tocsin.actors.runtime.kind import AfterCommit, Sweep
from tocsin.actors.watches.messages import Describe, Identity, Put, Remove
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import address

KEY = uuid.uuid4().bytes
BACKUP = address("acme", "backup")
MINUTE_OF_SILENCE = Rules(expire_ms=60_000, tags=("db",))


async def create(actors, rules=MINUTE_OF_SILENCE):
    put = Put("acme", "backup", rules, KEY, Identity.random())
    return (await actors.runtime.ask(actors.watches, BACKUP, put))[1]


async def signal(actors, message):
    return await actors.runtime.ask(actors.keys, KEY, message)


async def describe(actors):
    return await actors.runtime.ask(actors.watches, BACKUP, Describe())


async def events_after(actors, seconds):
    await trio.sleep(seconds)
    entries = (await describe(actors)).history.entries()
    return [entry.event for entry, _ in entries if entry.event][::-1]


@pytest.mark.parametrize("snapshot", [False, True])
async def test_a_restart_finds_the_watch_its_lookups_and_its_runs(
    tmp_path, autojump_clock, snapshot
):
    async with running_actors(tmp_path) as actors:
        await create(actors, Rules(cron="@daily"))
        await signal(actors, Delete(True, 2, b"disk full"))
        await create(actors)
        await signal(actors, Delete(run="a"))
        for _ in range(2):
            await signal(actors, Beat(run="b"))
            await trio.sleep(20)
        before = await describe(actors)
        if snapshot:
            await actors.runtime.snapshot()
    await trio.sleep(10)
    async with running_actors(tmp_path) as actors:
        assert await describe(actors) == before
        assert actors.watches.with_id(before.id).name == "backup"
        assert actors.watches.directory("acme").counts("db")["running"] == 1
        assert await events_after(actors, 59.9) == ["failed", "recovered", "started"]
        assert (await events_after(actors, 0.2))[3:] == ["expired"]


async def test_restarts_delay_an_alarm_for_a_while_and_never_repeat_it(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        await create(actors)
    await trio.sleep(3600)
    for seconds, events in (25, []), (25, []), (40, ["expired"]), (90, ["expired"]):
        async with running_actors(tmp_path) as actors:
            assert await events_after(actors, seconds) == events


async def test_a_signal_during_the_wait_prevents_the_alarm(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        await create(actors)
        await signal(actors, Beat())
    await trio.sleep(3600)
    async with running_actors(tmp_path) as actors:
        await trio.sleep(59)
        await signal(actors, Beat())
        assert await events_after(actors, 59) == ["started"]


async def test_an_alarm_waits_after_writes_were_refused(tmp_path, autojump_clock):
    disk = FillingDisk(tmp_path)
    async with running_actors(tmp_path, disk=disk) as actors:
        await create(actors)
        disk.full = True
        with pytest.raises(Unavailable):
            await signal(actors, Delete(True, 1))
        assert await events_after(actors, 200) == []
        assert actors.watches.directory("acme").counts()["new"] == 1
        disk.full = False
        assert await events_after(actors, 58) == []
        assert await events_after(actors, 4) == ["expired"]


async def test_a_creation_that_was_not_stored_leaves_no_trace(tmp_path, autojump_clock):
    disk = FillingDisk(tmp_path)
    async with running_actors(tmp_path, disk=disk) as actors:
        disk.full = True
        with pytest.raises(Unavailable):
            await create(actors)
        assert (actors.keys.watchers, actors.watches.directories) == ({}, {})


async def test_a_signal_is_one_frame_and_a_plain_beat_leaves_the_watch_alone(
    tmp_path, autojump_clock
):
    async with running_actors(tmp_path) as actors:
        await create(actors)
        frame = actors.runtime.store.next_frame
        await signal(actors, Beat())
        assert (actors.runtime.store.next_frame, actors.channels.count()) == (frame + 1, 1)
        stored = actors.watches.get(BACKUP)
        await trio.sleep(1)
        await signal(actors, Beat())
        assert actors.watches.get(BACKUP) is stored


async def test_silence_counts_from_a_beat_that_is_past_the_keys_retention(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        await create(actors, Rules(expire_ms=60 * DAY))
        await signal(actors, Beat())
        await trio.sleep(30)
        await signal(actors, Beat())
        last_beat = actors.runtime.clock.now()
    await trio.sleep(40 * 86_400)
    async with running_actors(tmp_path) as actors:
        await signal(actors, Sweep(actors.runtime.clock.now()))
        assert (await signal(actors, Check()))[0] == MISSING
        assert (await describe(actors)).status.signal_ms == last_beat


@pytest.mark.parametrize(
    ("rules", "trouble"),
    [(MINUTE_OF_SILENCE, "expired"), (Rules(cron="* * * * *", grace_ms=1_000), "missed")],
)
async def test_a_clock_that_was_a_year_ahead_does_not_hide_a_dead_job(
    tmp_path, autojump_clock, rules, trouble
):
    async with running_actors(tmp_path, clock=trio_clock(365 * 86_400)) as actors:
        await create(actors, rules)
        await signal(actors, Beat())
    async with running_actors(tmp_path) as actors:
        assert trouble not in await events_after(actors, 59)
        assert trouble in await events_after(actors, 65)


async def test_restarts_do_not_renew_a_beat_from_a_clock_that_was_ahead(tmp_path, autojump_clock):
    async with running_actors(tmp_path, clock=trio_clock(365 * 86_400)) as actors:
        await create(actors)
        await signal(actors, Beat())
    for _ in range(4):
        async with running_actors(tmp_path) as actors:
            await create(actors)
            events = await events_after(actors, 45)
    assert events == ["started", "expired"]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_start_under_a_wrong_clock_leaves_nothing_behind(tmp_path, autojump_clock, restart):
    async with running_actors(tmp_path) as actors:
        await create(actors, Rules(cron="@monthly"))
        await signal(actors, Delete(run="a"))
        before = await describe(actors)
    error = 365 * 86_400

    def clock():
        return Clock(lambda: NEW_YEAR + error + trio.current_time(), trio.current_time)

    async with running_actors(tmp_path, clock=clock()) as actors:
        assert await events_after(actors, 301) == ["finished", "missed"]
        if not restart:
            error = 0
            await trio.sleep(2)
    error = 0
    async with running_actors(tmp_path, clock=clock()) as actors:
        assert await events_after(actors, 400) == ["finished", "missed", "recovered"]
        watch = await describe(actors)
        assert watch.status.slot_ms == pytest.approx(before.status.slot_ms, abs=1)
        times = [entry.time_ms for entry, _ in watch.history.entries()]
        assert actors.runtime.clock.now() > times[0] >= times[1] > times[2]
        assert watch.history.flips.uptime(0, actors.runtime.clock.now()) == 1


@pytest.mark.parametrize("failed", [False, True])
async def test_only_a_miss_that_is_withdrawn_costs_no_uptime(tmp_path, autojump_clock, failed):
    error = 0
    clock = Clock(lambda: NEW_YEAR + error + trio.current_time(), trio.current_time)
    async with running_actors(tmp_path, clock=clock) as actors:
        await create(actors, Rules(cron="@monthly"))
        await signal(actors, Delete(failed, run="a"))
        error = 365 * 86_400
        await trio.sleep(400)
        error = 0
        events = await events_after(actors, 100)
        assert events == (["failed"] if failed else ["finished", "missed", "recovered"])
        _, down_ms = (await describe(actors)).history.flips.spent(0, clock.now())
        assert down_ms == pytest.approx(500_000 if failed else 0, abs=1_000)


@pytest.mark.parametrize(
    ("rules", "restarted"),
    [
        (Rules(cron="@monthly"), False),
        (Rules(cron="@monthly"), True),
        (Rules(every_ms=DAY), True),
        (Rules(expire_ms=DAY), True),
        (Rules(retire_ms=DAY), True),
    ],
)
async def test_an_outage_by_a_wrong_clock_costs_nothing_though_a_ping_has_ended_it(
    tmp_path, autojump_clock, rules, restarted
):
    error = 0

    def clock():
        return Clock(lambda: NEW_YEAR + error + trio.current_time(), trio.current_time)

    async def live_under_the_wrong_clock(actors):
        nonlocal error
        assert (await events_after(actors, 400))[-1] in ("missed", "expired", "overdue")
        await signal(actors, Delete())
        await signal(actors, Delete(True, 1))  # this outage is real
        await trio.sleep(20)
        await signal(actors, Delete())
        error = 0
        await trio.sleep(100)
        now = actors.runtime.clock.now()
        up_ms, down_ms = (await describe(actors)).history.flips.spent(0, now)
        assert down_ms == pytest.approx(20_000, abs=10)
        assert up_ms == pytest.approx(500_000, abs=5_000)

    async with running_actors(tmp_path, clock=clock()) as actors:
        await create(actors, rules)
        await signal(actors, Beat(2**50))
        if rules.scheduled:
            await signal(actors, Delete())
        if not restarted:
            error = 365 * 86_400
            await live_under_the_wrong_clock(actors)
    if restarted:
        error = 365 * 86_400
        async with running_actors(tmp_path, clock=clock()) as actors:
            await live_under_the_wrong_clock(actors)


async def test_a_fast_clock_costs_only_the_time_by_which_a_real_miss_came_early(
    tmp_path, autojump_clock
):
    error = 0
    clock = Clock(lambda: NEW_YEAR + error + trio.current_time(), trio.current_time)
    async with running_actors(tmp_path, clock=clock) as actors:
        await create(actors, Rules(cron="5 0 * * *", grace_ms=10_000))
        error = 200
        assert await events_after(actors, 350) == ["missed"]
        await signal(actors, Delete())
        error = 0
        await trio.sleep(5)
        _, down_ms = (await describe(actors)).history.flips.spent(0, clock.now())
        assert down_ms == pytest.approx(40_000, abs=10)


async def test_out_of_memory_the_largest_organization_keeps_less_and_misses_nothing(
    tmp_path, autojump_clock
):
    async def put(organization, name, rules=MINUTE_OF_SILENCE):
        message = Put(organization, name, rules, None, Identity.random())
        await actors.runtime.ask(actors.watches, address(organization, name), message)

    async with running_actors(tmp_path, max_watch_bytes=100_000) as actors:
        await create(actors, Rules(retire_ms=DAY))
        await put("other", "small")
        await put("acme", "wordy", Rules(expire_ms=DAY, description="🔔" * 5_000))
        with pytest.raises(TooMany, match="max-watch-bytes"):
            await put("acme", "one more")
        with pytest.raises(TooMany, match="max-watch-bytes"):
            await create(actors, Rules(retire_ms=DAY, description="longer"))
        await put("other", "one more")

        for number in range(50):
            await signal(actors, Beat(2**50, run=f"open{number}"))
            for failed in True, False:
                await signal(actors, Delete(failed))
                await trio.sleep(0.25)
        watch, now = await describe(actors), actors.runtime.clock.now()
        assert (len(watch.status.runs), watch.status.revision) == (10, 150)
        assert 10 <= len(list(watch.history.failures())) <= 21
        assert watch.history.flips.count() <= 42
        assert watch.history.flips.spent(0, now) == (12_500, 12_500)

        await actors.runtime.ask(actors.watches, address("acme", "wordy"), Remove())
        await put("acme", "one more")
    async with running_actors(tmp_path) as actors:
        assert (await describe(actors)).history == watch.history


async def test_long_run_ids_and_many_user_agents_count_and_are_cut_too(tmp_path, autojump_clock):
    async with running_actors(tmp_path, max_watch_bytes=20_000) as actors:
        await create(actors, Rules(every_ms=DAY))
        for number in range(100):
            origin = Origin("2001:db8::1", "GET", f"agent {number}", "https")
            await signal(actors, IfWatched(Ping("success", origin, f"{number:064}")))
            assert actors.watches.memory_bytes < 23_000
        entries = [entry for entry, _ in (await describe(actors)).history.entries()]
        assert 30 < len(entries) < 100
        assert (entries[0].number, entries[0].origin) == (100, origin)


@pytest.mark.parametrize(
    "again", [Delete(), Delete(True, 1), Beat(), Delete(run="a"), Delete(True, 1, run="a")]
)
async def test_a_run_that_was_too_short_counts_once_whatever_it_sends_next(
    tmp_path, autojump_clock, again
):
    async with running_actors(tmp_path) as actors:
        await create(actors, Rules(every_ms=DAY, min_duration_ms=5_000, tolerate=1))
        for failures, state in (1, "idle"), (2, "failed"):
            for message in Beat(2**50, run=again.run), Delete(run=again.run), again:
                await signal(actors, message)
                await trio.sleep(1)
            status = (await describe(actors)).status
            assert (status.failures, status.state) == (failures, state)
            await trio.sleep(30)
        await signal(actors, Delete())
        assert (await describe(actors)).status.state == "idle"


async def test_past_the_limit_the_oldest_failures_lose_their_output(tmp_path, autojump_clock):
    def kept(actors):
        watches = (it for table in actors.watches.tables for it in table.values())
        return sorted(it.name for it in watches if it.history.output_bytes)

    async def fail(actors, number, size=9_000):
        await trio.sleep(1)
        await Driver(actors).key(number, Delete(True, 1, "🔔".encode() * (size // 4)))

    async with running_actors(tmp_path, max_output_bytes=30_000) as actors:
        await actors.runtime.ask(
            actors.watches,
            address("other", "theirs"),
            Put("other", "theirs", MINUTE_OF_SILENCE, key_of(9), Identity.random()),
        )
        await fail(actors, 9)
        for number in range(5):
            await Driver(actors).put_watch(f"job{number}", number, MINUTE_OF_SILENCE)
            await fail(actors, number)
        assert kept(actors) == ["job2", "job3", "job4", "theirs"]
    async with running_actors(tmp_path, max_output_bytes=30_000) as actors:
        await fail(actors, 2)
        await fail(actors, 0, size=100)
        assert kept(actors) == ["job0", "job2", "job3", "job4", "theirs"]  # job2's first went
        assert actors.watches.directory("acme").output_bytes == 3 * 9_200 + 300
        assert actors.watches.directory("acme").counts()["failed"] == 5


async def test_only_durable_changes_are_reported(tmp_path, autojump_clock):
    disk, reports = FillingDisk(tmp_path), []
    async with running_actors(tmp_path, disk=disk) as actors:
        actors.watches.on_change = lambda *both: [
            AfterCommit(lambda: reports.append([it and it.status.state for it in both]))
        ]
        await create(actors)
        await signal(actors, Beat())
        await signal(actors, Delete(True, 1))
        disk.full = True
        with pytest.raises(Unavailable):
            await signal(actors, Delete())
    assert reports == [[None, "new"], ["running", "failed"]]


@pytest.mark.parametrize(
    "rules",
    [
        Rules(every_ms=60_000, grace_ms=30_000, tolerate=1),
        Rules(cron="*/3 * * * *", grace_ms=200_000, wait_for_first_signal=True),
        Rules(oncalendar="*:*:0/40", grace_ms=100_000, from_finish=True),
    ],
)
async def test_a_routine_ping_takes_a_shorter_way_to_the_same_state(tmp_path, mock_clock, rules):
    chance = random.Random(0)
    async with running_actors(tmp_path) as actors:
        driver = Driver(actors)
        for number in range(2):
            await driver.put_watch(str(number), number, rules)
        for _ in range(60):
            mock_clock.jump(chance.choice([0, 1, 40, 100, 170, 400]))
            await trio.testing.wait_all_tasks_blocked()
            origin = Origin("::1", "GET", chance.choice("aab"), "http")
            failed = chance.random() < 0.1
            ping = Ping("failure" if failed else "success", origin, exit_code=0)
            await driver.key(0, IfWatched(ping))
            await driver.key(1, Delete(failed, 0, origin=origin))
            short, long = [await driver.watch(name, Describe()) for name in "01"]
            assert (short.status, short.history) == (long.status, long.history)
            assert actors.watches.directory("acme").counts()[long.status.state] == 2
