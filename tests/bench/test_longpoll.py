import pytest
from click.testing import CliRunner

from bench.longpoll import main
from tests.support.processes import Server


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("longpoll")) as server:
        yield server.account()


def longpoll(account, token):
    who = ["--url", str(account.http.base_url), "--token", token, "--org", account.org]
    return CliRunner().invoke(main, [*who, "--seconds", "0.1", "--rate", "100"])


def test_it_times_both_phases_and_leaves_no_subscription(account):
    result = longpoll(account, account.token)
    assert result.exit_code == 0, result.output
    _, idle, steady = result.output.splitlines()
    assert idle.startswith("at idle")
    assert steady.split()[:2] == ["100/s", "10"]
    channels = account.expect(200, "GET", "/v1/inspection")["channels"]
    assert [channel["listeners"] for channel in channels] == [[]]


def test_a_refusal_is_reported_in_the_server_s_words(account):
    result = longpoll(account, "mistyped")
    assert result.exit_code == 1
    assert "got 401" in result.output and "token_invalid" in result.output
