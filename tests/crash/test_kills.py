import random
import shutil
import time
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from tests.crash.load import Load
from tests.support.damage import manifest_of
from tests.support.processes import Broker, Server, wait_until
from tocsin.cli import tocsin

OFTEN = "--snapshot-after", 200_000


class Doomed(Server):
    def kill_while_it_starts(self, seconds):
        self._wait_for = lambda _: time.sleep(seconds)
        self.start()
        self.kill()
        del self._wait_for


def run(*words):
    result = CliRunner().invoke(tocsin, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("rounds", [3, pytest.param(200, marks=pytest.mark.soak)])
@pytest.mark.parametrize("log", ["embedded", "jetstream"])
def test_sigkill_under_load_loses_nothing_that_was_acknowledged(tmp_path, log, rounds):
    chance = random.Random(rounds)
    with ExitStack() as stack:
        nats = ("--nats", stack.enter_context(Broker(tmp_path)).url) if log == "jetstream" else ()
        server = Doomed(tmp_path, *OFTEN, *nats, fresh=True)
        account, began = server.account(), time.monotonic()
        stack.enter_context(server)
        start_seconds, load = time.monotonic() - began, Load(account)
        for round in range(rounds):
            with load.running():
                if round == 0:
                    wait_until(lambda: all(client.writes for client in load.clients))
                time.sleep(chance.uniform(0.01, 0.4))
                server.kill()
            if round % 5 == 1:
                server.kill_while_it_starts(start_seconds * chance.uniform(0.6, 1))
            server.start()
            load.check()
        assert server.stop() == 0
    assert manifest_of(server.data).snapshots
    assert "Traceback" not in server.log()
    print(f"\n{rounds} kills, {sum(client.writes for client in load.clients):,} confirmed steps")


def test_backups_taken_under_load_and_compaction_open_whole(tmp_path):
    server, restored = Server(tmp_path, *OFTEN), Server(tmp_path / "restored")
    account = server.account()
    with server:
        load = Load(account)
        with load.running():
            wait_until(lambda: load.publisher.writes)
            for _ in range(3):
                shutil.rmtree(restored.data, ignore_errors=True)
                confirmed = dict(load.publisher.ids)
                run("backup", "--data", server.data, restored.data)
                run("verify", "--data", restored.data)
                run("verify", "--data", server.data)
        load.check()
    with restored:
        account.http = restored.http
        newest = max(confirmed)
        assert load.publisher.publish(newest) == confirmed[newest]
        assert account.describe(load.subscriber.subscription)["reset_required"]
        assert "revoked or removed since may be back" in restored.log()
