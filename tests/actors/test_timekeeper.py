from contextlib import asynccontextmanager

import pytest
import trio

from tests.support.driving import Driver, key_of, revisions_of, scope_of
from tests.support.in_process import NEW_YEAR, FillingDisk, running_actors
from tocsin.actors.keys import EXPIRED, MISSING, NORMAL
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
    """Of the time as it is shown."""
    return clock.to_wall(clock.now()) / 1000 - NEW_YEAR - trio.current_time()


async def age(driver, number):
    assert await driver.finding(number) == NORMAL
    refresh = driver.actors.keys.latest(driver.actors.keys.get(key_of(number)))
    return (driver.actors.runtime.clock.now() - refresh) / 1000


@pytest.mark.parametrize("jump", [YEAR, -YEAR, 3_600, -3_600, 2])
async def test_a_step_while_running_ages_nothing_and_is_shown(machine, autojump_clock, jump):
    async with machine.serving() as driver:
        await driver.beat(0)
        await driver.subscribe(0, scope_of(0))
        await driver.publish(scope_of(0), 1)
        began, clock = trio.current_time(), driver.actors.runtime.clock
        for machine.error in (jump, 0):
            await machine.wait(3_700)
            assert await age(driver, 0) == pytest.approx(trio.current_time() - began, abs=0.01)
            assert error_of(clock) == pytest.approx(machine.error, abs=0.01)
        assert clock.skew == 0
        assert revisions_of(await driver.poll(0)) == [1]


WRONG_STARTS = [[YEAR], [-YEAR], [3_600], [YEAR, YEAR], [-YEAR, -YEAR], [-50 * YEAR, -51 * YEAR]]


@pytest.mark.parametrize("by_restart", [False, True])
@pytest.mark.parametrize("errors", WRONG_STARTS)
async def test_a_start_on_a_wrong_clock_leaves_nothing_behind(
    machine, autojump_clock, errors, by_restart
):
    async with machine.serving() as driver:
        await driver.beat(0)
        await driver.subscribe(0, scope_of(0))
        began = trio.current_time()

    async def check(driver):
        await trio.sleep(2)
        clock = driver.actors.runtime.clock
        assert abs(error_of(clock)) < 0.01 and abs(clock.skew) < 10
        assert await age(driver, 0) == pytest.approx(trio.current_time() - began, abs=0.01)
        assert 0 <= await age(driver, 1) <= trio.current_time() - beaten + 0.01
        await machine.wait(3_700)
        assert await driver.finding(1, expire=3_600_000) == EXPIRED
        assert not any([(await driver.describe(number)).lost for number in (0, 1)])

    for number, error in enumerate(errors, 1):
        autojump_clock.jump(600)
        async with machine.serving(error) as driver:
            await driver.beat(1)
            await driver.subscribe(1, scope_of(1))
            beaten = trio.current_time()
            await machine.wait(100)
            if number == len(errors) and not by_restart:
                machine.error = 0
                await check(driver)
    if by_restart:
        autojump_clock.jump(600)
        async with machine.serving() as driver:
            await check(driver)


@pytest.mark.parametrize("error", [YEAR, -YEAR])
async def test_a_step_that_only_a_restart_puts_right_ages_nothing(machine, autojump_clock, error):
    async with machine.serving() as driver:
        await driver.beat(0)
        began, machine.error = trio.current_time(), error
    async with machine.serving() as driver:
        assert await age(driver, 0) == pytest.approx(trio.current_time() - began, abs=5)
        assert abs(error_of(driver.actors.runtime.clock)) < 0.01


async def test_a_clock_that_is_briefly_fast_after_a_real_stop_ages_nothing(machine, autojump_clock):
    await machine.first_run()
    autojump_clock.jump(7_200)
    async with machine.serving() as driver:
        before = await age(driver, 0)
        assert before > 7_200
        for machine.error in (3_600, 0):
            await trio.sleep(3)
        assert await age(driver, 0) == pytest.approx(before + 6, abs=0.01)


async def test_a_correction_waits_for_a_disk_that_takes_it(machine, autojump_clock):
    await machine.first_run()
    machine.error, disk = YEAR, FillingDisk(machine.folder)
    async with running_actors(machine.folder, disk=disk, clock=machine.clock()) as actors:
        driver = Driver(actors)
        await driver.beat(1)
        disk.full, machine.error = True, 0
        await trio.sleep(5.5)
        assert await age(driver, 1) == pytest.approx(5.5, abs=0.01)
        disk.full = False
        await trio.sleep(3)
        assert await age(driver, 1) == pytest.approx(8.5, abs=0.01)
        assert await driver.finding(0) == NORMAL


async def test_after_a_long_stop_old_keys_read_as_missing_and_go_in_time(machine, autojump_clock):
    await machine.first_run()
    autojump_clock.jump(40 * DAY)
    async with machine.serving() as driver:
        await machine.wait(3_700)
        assert (await driver.finding(0), driver.actors.keys.count()) == (MISSING, 1)
        await machine.wait(20 * DAY)
        await machine.wait(3_700)
        assert driver.actors.keys.count() == driver.actors.subscriptions.count() == 0
