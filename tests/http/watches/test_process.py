from tests.support.processes import Server
from tocsin.watch_wire import ALL_WATCHES


def test_a_failure_and_a_deadline_outlive_sigkill(tmp_path):
    server = Server(tmp_path)
    team = server.account()
    with server:
        scope = {"source": "tocsin", "owner_organization": "acme", "resource": ALL_WATCHES}
        subscription = team.subscribe(scope)
        backup = team.expect(201, "PUT", "/v1/watches/backup", {"every": "1d"})
        worker = team.expect(201, "PUT", "/v1/watches/worker", {"expire": 0.3})
        assert server.http.get(f"/ping/{backup['key']}/fail").status_code == 200
        server.kill()
        server.start()

        events = set()
        while len(events) < 2:
            deliveries = team.poll(subscription, wait=30)
            assert deliveries
            events |= {(it["event"]["type"], *it["event"]["data"].values()) for it in deliveries}
        assert events == {
            ("tocsin.watch.failed", backup["id"], "1", "tocsin"),
            ("tocsin.watch.expired", worker["id"], "1", "tocsin"),
        }
        assert server.status(backup["status_url"]) == 503
        assert backup["key"] not in server.log()
