def test_a_backup_is_not_put_inside_what_it_is_to_outlast(cli, server):
    inside = server.data / "backups" / "monday"
    assert "outside it" in cli("backup", "--data", server.data, inside, expect=1).stderr
    assert not inside.parent.exists()
