"""A real server that alerts a real Alertmanager."""

import httpx
import pytest

from tests.support.processes import Server, _Process, tocsin, unused_port, wait_until
from tests.support.receivers import HttpReceiver

pytestmark = pytest.mark.deploy

CONFIGURATION = """\
route: {receiver: hook, group_by: ['...'], group_wait: 0s, group_interval: 1s}
receivers: [{name: hook, webhook_configs: [{url: '%s'}]}]
"""


class Alertmanager(_Process):
    def __init__(self, folder, hook):
        self.folder, self.address = folder, f"127.0.0.1:{unused_port()}"
        self.log_path = folder / "alertmanager.log"
        (folder / "alertmanager.yml").write_text(CONFIGURATION % hook.url)

    def start(self):
        self._spawn(
            [
                "prometheus-alertmanager",
                f"--config.file={self.folder / 'alertmanager.yml'}",
                f"--storage.path={self.folder / 'alertmanager'}",
                f"--web.listen-address={self.address}",
                "--web.route-prefix=/am",
                "--cluster.listen-address=",
            ]
        )
        self._wait_for(lambda: self.firing() is not None)

    def firing(self):
        try:
            return httpx.get(f"http://{self.address}/am/api/v2/alerts", trust_env=False).json()
        except httpx.TransportError:
            return None


def test_an_alert_fires_outlives_a_rename_and_restarts_and_is_resolved(tmp_path):
    server = Server(tmp_path, "--public-url", "https://tocsin.example.org/")
    account, where = server.account(), ["--data", server.data, "--org", "acme", "am"]
    with HttpReceiver() as hook, Alertmanager(tmp_path, hook) as manager, server:
        assert tocsin("alert", "add", *where, f"alertmanager://{manager.address}/am").stdout == ""
        rules = {"every": "1d", "tags": ["db"], "description": "Copies the orders"}
        watch = account.expect(201, "PUT", "/v1/watches/backup", rules)
        server.http.post(f"/ping/{watch['key']}/3", content="disk full")
        [alert] = wait_until(manager.firing)
        assert alert["labels"] == {
            "alertname": "TocsinWatch",
            "organization": "acme",
            "watch": "backup",
            "watch_id": watch["id"],
            "tags": ",db,",
        }
        place = f"#watch/acme/{watch['id'].removeprefix('watch_')}"
        assert alert["generatorURL"] == f"https://tocsin.example.org/ui/{place}"
        assert alert["annotations"]["summary"] == "[acme] backup has failed"
        for words in ("Copies the orders", "Every 1d", "127.0.0.1", "disk full"):
            assert words in alert["annotations"]["description"]
        assert hook.taken(1)[0].json["status"] == "firing"

        account.expect(200, "PATCH", "/v1/watches/backup", {"name": "copy"})
        for process in (manager, server):
            process.kill()
            process.start()
        wait_until(lambda: [it["annotations"]["name"] for it in manager.firing()] == ["copy"])
        assert manager.firing()[0]["fingerprint"] == alert["fingerprint"]
        hook.taken(2)

        server.http.post(f"/ping/{watch['key']}")
        wait_until(lambda: hook.requests[-1].json["status"] == "resolved")
        assert manager.firing() == []
        assert tocsin("alert", "test", *where).stdout == "Delivered.\n"
        assert [each["labels"]["alertname"] for each in manager.firing()] == ["TocsinTest"]
