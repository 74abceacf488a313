import uuid

from tests.support.accounts import any_scope
from tests.support.processes import Server


def test_a_backup_is_not_put_inside_what_it_is_to_outlast(cli, server):
    inside = server.data / "backups" / "monday"
    assert "outside it" in cli("backup", "--data", server.data, inside, expect=1).stderr
    assert not inside.parent.exists()


def test_back_up_prune_and_restore_a_real_server(cli, tmp_path):
    with Server(tmp_path) as server:
        by_url = "--url", server.url, "--token", (server.data / "admin.token").read_text().strip()
        by_data = "--data", server.data
        acme = server.account()
        subscription = acme.subscribe(any_scope())
        for number, way in enumerate((by_url, by_data)):
            server.http.post(f"/{(key := uuid.uuid4())}")
            cli("backup", *way, tmp_path / f"backup{number}")
            assert "keys 1," in cli("verify", "--data", tmp_path / f"backup{number}").stdout
            assert "Would drop 1 key" in cli("prune", *way, "--idle", 0, "--dry-run").stdout
            assert "Dropped 1 key, which leaves 0" in cli("prune", *way, "--idle", 0).stdout
        refused = cli("backup", *by_url[:3], acme.token, tmp_path / "stolen", expect=1)
        assert "admin" in refused.stderr and not list((tmp_path / "stolen").iterdir())
        assert "in use" in cli("restore", *by_data, tmp_path / "backup1", expect=1).stderr

        server.stop()
        server.options = ("--restored",)
        server.start()
        assert acme.describe(subscription)["reset_required"]
        assert "a backup or a copy" in server.log()
        server.kill()
        cli("restore", *by_data, tmp_path / "backup1")
        server.options = ()
        server.start()
        assert server.status(f"/{key}") == 200
