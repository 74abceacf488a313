from contextlib import asynccontextmanager

import pytest
import trio

from tests.support.driving import Driver, revisions_of, scope_of
from tests.support.in_process import NEW_YEAR, running_actors
from tocsin.actors.keys import EXPIRED, MISSING, NORMAL, Check
from tocsin.actors.runtime.clock import Clock

DAY, YEAR = 86_400, 365 * 86_400


class Machine:
    """Its wall clock is wrong by `error` seconds."""

    def __init__(self, folder, mock_clock):
        self.error, self.folder, self._mock_clock = 0, folder, mock_clock

    def clock(self):
        return Clock(lambda: NEW_YEAR + trio.current_time() + self.error, trio.current_time)

    @asynccontextmanager
    async def serving(self, error=0):
        """Each run lasts until every sweep has had its turn."""
        self.error = error
        async with running_actors(self.folder, clock=self.clock()) as actors:
            await trio.sleep(1)
            yield Driver(actors)
            await self.wait(3_700)

    async def wait(self, seconds):
        for part in (0.25, 0.75):
            self._mock_clock.jump(seconds * part)
            await trio.sleep(2)

    async def first_run(self, seconds=0):
        async with self.serving() as driver:
            await self.wait(seconds)
            await driver.beat(0)
            await driver.subscribe(0, scope_of(0))


@pytest.fixture
def machine(tmp_path, autojump_clock):
    return Machine(tmp_path, autojump_clock)


def error_of(clock):
    return clock.now() / 1000 - NEW_YEAR - trio.current_time()


async def ages(driver, number):
    found, *times = await driver.key(number, Check())
    assert found == NORMAL
    return [(driver.actors.runtime.clock.now() - time) / 1000 for time in times]


@pytest.mark.parametrize("jump", [YEAR, -YEAR])
async def test_a_jump_while_running_and_back_changes_nothing(machine, autojump_clock, jump, caplog):
    async with machine.serving() as driver:
        await driver.beat(0)
        await driver.subscribe(0, scope_of(0))
        await driver.publish(scope_of(0), 1)
        began = trio.current_time()
        for machine.error in (jump, 0):
            await machine.wait(3_700)
            assert await ages(driver, 0) == pytest.approx([trio.current_time() - began] * 2, abs=1)
        assert revisions_of(await driver.poll(0)) == [1]
    assert caplog.text.count("the system clock jumped") == 1


async def test_small_errors_are_followed_without_going_back(machine, autojump_clock):
    clock, times = machine.clock(), []
    for machine.error in (3_600, 3_590):
        for _ in range(110):
            await trio.sleep(1)
            clock.follow_the_wall()
            times.append(clock.now())
        assert error_of(clock) == pytest.approx(machine.error, abs=0.01)
    assert times == sorted(set(times))


@pytest.mark.parametrize("age", [0, 2 * DAY])
@pytest.mark.parametrize("errors", [[YEAR], [-YEAR], [YEAR, -YEAR, YEAR], [-YEAR, -YEAR]])
async def test_restarts_on_a_wrong_clock_wipe_nothing(machine, autojump_clock, errors, age):
    await machine.first_run(age)
    for error in errors:
        async with machine.serving(error) as driver:
            await driver.beat(1)
            await driver.subscribe(1, scope_of(1))
    async with machine.serving() as driver:
        await machine.wait(3_700)
        assert abs(error_of(driver.actors.runtime.clock)) < 1
        assert min(await ages(driver, 0)) >= 0
        assert driver.actors.keys.count() == 2
        assert [(await driver.describe(number)).lost for number in (0, 1)] == ["", ""]


@pytest.mark.parametrize(("first", "second"), [(0, -YEAR), (YEAR, 0)])
async def test_a_beat_from_the_future_has_no_negative_age_and_still_expires(
    machine, autojump_clock, first, second
):
    async with machine.serving(first) as driver:
        await driver.beat(0)
    async with machine.serving(second) as driver:
        assert await ages(driver, 0) == pytest.approx([1, 1], abs=0.1)
        await trio.sleep(60)
        assert await driver.finding(0, expire=60_000) == EXPIRED


async def test_a_boot_with_a_dead_clock_goes_on_from_the_data(machine, autojump_clock, caplog):
    await machine.first_run(2 * DAY)
    async with running_actors(machine.folder, clock=machine.clock()) as actors:
        await trio.sleep(30)
        await Driver(actors).beat(0)  # later than the calendar knows of
    for _ in range(2):
        async with machine.serving(-50 * YEAR) as driver:
            assert abs(error_of(driver.actors.runtime.clock)) < 2 * 3_600
            await driver.beat(1)
            assert await driver.finding(0) == NORMAL
            machine.error = 0  # NTP has answered
            await trio.sleep(2)
            assert abs(error_of(driver.actors.runtime.clock)) < 1
            assert await driver.finding(1) == NORMAL
    assert "a restart adopts it" in caplog.text


async def test_a_second_start_adopts_a_clock_that_stays_behind(machine, autojump_clock):
    await machine.first_run(2 * DAY)
    for adopted in (False, True):
        async with machine.serving(-YEAR) as driver:
            assert (abs(error_of(driver.actors.runtime.clock) + YEAR) < 1) == adopted


async def test_after_a_long_stop_old_keys_read_as_missing_and_go_in_time(machine, autojump_clock):
    await machine.first_run()
    autojump_clock.jump(40 * DAY)
    async with machine.serving() as driver:
        assert await driver.finding(0) == MISSING
        await machine.wait(20 * DAY)
        assert driver.actors.keys.count() == driver.actors.subscriptions.count() == 0
