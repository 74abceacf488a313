import trio
from click.testing import CliRunner

import tocsin.cli
from tests.support.in_process import running_server
from tests.support.receivers import HttpReceiver


def test_a_bad_url_is_refused_without_being_shown(tmp_path):
    words = ["serve", "--data", str(tmp_path / "data"), "--heartbeat-url", "127.0.0.1/hunter2"]
    result = CliRunner().invoke(tocsin.cli.tocsin, words)
    assert (result.exit_code, "hunter2" in result.output) == (2, False)
    assert "http(s)://HOST" in result.output
    assert not (tmp_path / "data").exists()


async def test_a_failing_monitor_is_logged_once_and_pinged_on(tmp_path, caplog):
    with HttpReceiver() as monitor:
        monitor.status = 500
        async with running_server(
            tmp_path, heartbeat_url=f"{monitor.url}/hunter2", heartbeat_every=10
        ):
            with trio.fail_after(30):
                while len(monitor.requests) < 3:
                    await trio.sleep(0.01)
    assert monitor.requests[0].headers["content-length"] == "0"  # a key's POST requires it
    assert caplog.text.count("the ping to --heartbeat-url failed: it answered 500") == 1
    assert "hunter2" not in caplog.text
