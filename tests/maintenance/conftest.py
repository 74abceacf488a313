import pytest
import trio
import trio.testing
from click.testing import CliRunner

from tests.support.damage import twin_of
from tests.support.driving import Driver, scope_of
from tests.support.in_process import running_actors
from tocsin.actors.watches.rules import Rules
from tocsin.cli import tocsin


def _serve(folder, work):
    async def run():
        async with running_actors(folder) as actors:
            return await work(Driver(actors))

    return trio.run(run, clock=trio.testing.MockClock(autojump_threshold=0))


@pytest.fixture(scope="session")
def _original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")

    async def early(driver):
        await driver.beat(*range(20))
        await driver.put_watch("nightly", 0, Rules(expire_ms=3_600_000))
        for number in range(8):
            await driver.subscribe(number, scope_of(number // 2))
            await driver.publish(scope_of(number // 2), number % 2)

    async def late(driver):
        await driver.beat(*range(20, 30))
        await driver.actors.runtime.snapshot()
        await driver.beat(*range(30, 40))
        for number in range(4):
            await driver.publish(scope_of(number), 2)

    _serve(folder, early)
    _serve(folder, late)
    return folder


@pytest.fixture
def data(_original, tmp_path):
    """Keys 0 to 39, of which 0 is watched, and subscriptions 0 to 7, two to a scope.

    Keys below 20 and the subscriptions are in the snapshots only; those from 30 in the log only.
    """
    return twin_of(_original, tmp_path / "data")


@pytest.fixture
def serve():
    return _serve


@pytest.fixture
def run(data):
    def run(command, *arguments, status=0, folder=data):
        words = [command, "--data", str(folder), *map(str, arguments)]
        result = CliRunner().invoke(tocsin, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
