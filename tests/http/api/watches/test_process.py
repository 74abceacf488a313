from tests.support.processes import Broker, Server, wait_until
from tocsin.wire.watches import ALL_WATCHES

EVERY_WATCH = {"source": "tocsin", "owner_organization": "acme", "resource": ALL_WATCHES}


def test_a_failure_and_a_deadline_outlive_sigkill(tmp_path):
    server = Server(tmp_path)
    team = server.account()
    with server:
        subscription = team.subscribe(EVERY_WATCH)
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


def test_watches_raise_events_while_the_broker_is_down(tmp_path):
    with Broker(tmp_path) as broker:
        server = Server(tmp_path, "--nats", broker.url)
        team = server.account()
        with server:
            subscription = team.subscribe(EVERY_WATCH)
            broker.kill()
            wait_until(lambda: server.status("/health/ready") == 503)
            team.expect(201, "PUT", "/v1/watches/worker", {"expire": 0.1})
            [delivery] = team.poll(subscription, wait=30)
            assert delivery["event"]["type"] == "tocsin.watch.expired"
