from tests.support.damage import contents_of, flip, manifest_of
from tests.support.processes import Server, tocsin


def test_a_damaged_directory_is_refused_untouched_until_it_is_repaired(tmp_path):
    key = "/6ba7b810-9dad-41d1-80b4-00c04fd430c8"
    with Server(tmp_path) as server:
        server.http.post(key).raise_for_status()
        server.kill()
        name = manifest_of(server.data).segments[-1].name
        flip(server.data / name, 30)
        before = contents_of(server.data)

        refused = tocsin("serve", "--data", server.data, "--bind", "127.0.0.1:0")
        [line] = refused.stderr.splitlines()
        assert refused.returncode == 1
        assert f"{name} is damaged at offset 0" in line and "tocsin repair" in line
        assert contents_of(server.data) == before

        assert tocsin("repair", "--data", server.data).returncode == 0
        server.start()
        assert "refresh" in server.http.get(key).json()
