import pytest
import trio
import trio.testing
from click.testing import CliRunner

from tests.support.damage import twin_of
from tests.support.driving import Driver, epoch_of, scope_of
from tests.support.in_process import running_actors, trio_clock
from tocsin.actors.access.audit import Author
from tocsin.actors.access.credentials import Revoke
from tocsin.actors.access.grants import Give, Grant, new_grant_id
from tocsin.actors.access.tokens import Issue, Terms, hash_token
from tocsin.actors.alerts import targets
from tocsin.actors.notifications.names import random_digits
from tocsin.actors.watches.rules import Rules
from tocsin.cli import tocsin
from tocsin.server.first_start import provide_admin_token


def _serve(folder, work):
    async def run():
        async with running_actors(folder) as actors:
            return await work(Driver(actors))

    return trio.run(run, clock=trio.testing.MockClock(autojump_threshold=0))


@pytest.fixture(scope="session")
def _original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")

    async def early(driver):
        await provide_admin_token(driver.actors)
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


@pytest.fixture(autouse=True)
def _the_commands_clock(monkeypatch):
    """A command opens the log at the time at which the tests wrote it."""
    monkeypatch.setattr("tocsin.server.control.Clock", lambda: trio_clock(-trio.current_time()))


@pytest.fixture
def door(data):
    """Makes a token, a grant and a target; gives their names, and a function to end them."""
    by = Author("local", "tests")

    def door(name):
        hash, grant, target = hash_token(name.encode()), new_grant_id(), random_digits()

        async def open(driver):
            actors, ask = driver.actors, driver.actors.runtime.ask
            await ask(actors.grants, grant, Give(by, Grant("acme", name, "shop", None, ())))
            wanted = targets.Target(target.decode(), "acme", name, "https://a.invalid/", None, 0)
            put = targets.Put(by, wanted, False, epoch_of(name), "whsec_" + "A" * 32)
            await ask(actors.targets, target, put)
            return await ask(actors.tokens, hash, Issue(by, Terms(name, "acme", ()), 0))

        async def close(driver):
            actors, ask = driver.actors, driver.actors.runtime.ask
            await ask(actors.tokens, hash, Revoke(by))
            await ask(actors.grants, grant, Revoke(by))
            await ask(actors.targets, target, targets.Remove(by))

        return {_serve(data, open).id, grant.decode(), f"target {name}"}, lambda: _serve(
            data, close
        )

    return door


@pytest.fixture
def run(data):
    def run(command, *arguments, status=0, folder=data):
        words = [*command.split(), "--data", str(folder), *map(str, arguments)]
        result = CliRunner().invoke(tocsin, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
