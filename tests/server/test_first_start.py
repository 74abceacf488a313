"""The first admin token: written to a file once, or taken from the settings."""

import pytest
from click.testing import CliRunner

from tests.support.accounts import Account
from tests.support.calls import body
from tests.support.in_process import running_server
from tocsin.cli import tocsin

FIRST, SECOND = "1" * 32, "2" * 32


async def status(server, token):
    reply = await Account(server.http, token, "default").request("GET", "/v1/admin/tokens")
    return reply.status_code


async def revoke_itself(server, token):
    holder = Account(server.http, token, "default")
    [own] = body(await holder.request("GET", "/v1/admin/tokens"))["tokens"]
    assert (await holder.request("DELETE", f"/v1/admin/tokens/{own['id']}")).status_code == 204


async def test_the_file_is_written_once_so_that_revoking_its_token_lasts(tmp_path):
    async with running_server(tmp_path) as server:
        await revoke_itself(server, token := (tmp_path / "admin.token").read_text().strip())
    async with running_server(tmp_path) as server:
        assert (tmp_path / "admin.token").read_text().strip() == token
        assert await status(server, token) == 401


async def test_a_given_token_replaces_the_one_before_and_a_revoked_one_stays_out(tmp_path):
    for given, expected in [
        (FIRST, (200, 401)),
        (None, (200, 401)),
        (SECOND, (401, 200)),
        (FIRST, (401, 200)),
    ]:
        async with running_server(tmp_path, admin_token=given) as server:
            assert (await status(server, FIRST), await status(server, SECOND)) == expected
    assert not (tmp_path / "admin.token").exists()


async def test_an_existing_token_gains_nothing_by_being_given(tmp_path):
    async with running_server(tmp_path) as server:
        token = server.account().token
    async with running_server(tmp_path, admin_token=token) as server:
        assert await status(server, token) == 403


@pytest.mark.parametrize("text", ["hunter2", "hunter2 " * 5, "/var/lib/hunter2/admin.token"])
def test_a_weak_or_mistaken_token_is_refused_unquoted(tmp_path, text):
    words = ["serve", "--data", str(tmp_path / "data"), "--bind", "127.0.0.1:0"]
    result = CliRunner().invoke(tocsin, words, env={"TOCSIN_ADMIN_TOKEN": text})
    assert (result.exit_code, "hunter2" in result.output) == (2, False)
    assert not (tmp_path / "data").exists()
