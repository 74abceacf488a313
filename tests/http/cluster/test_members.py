"""Real members, with TLS, on a real broker."""

import json
import re
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import httpx
import trustme

from tests.support.accounts import any_scope
from tests.support.cluster import Cluster
from tests.support.processes import ROOT, Broker, Server, tocsin, wait_until


def named(text):
    return set(re.findall(r"\btocsin_cluster_\w+", text))


def test_a_handover_between_members_with_tls_fails_no_request(tmp_path):
    pem = tmp_path / "server.pem"
    trustme.CA().issue_cert("clients.example").private_key_and_cert_chain_pem.write_to_path(pem)
    options = "--certfile", pem, "--keyfile", pem, "--drain", "10m"
    with (
        Broker(tmp_path / "broker") as broker,
        Cluster(tmp_path, [broker], *options) as cluster,
        ThreadPoolExecutor() as threads,
    ):
        for member in cluster.member(), cluster.member():
            member.advertise = member.url = member.url.replace("http:", "https:")
            member.http = httpx.Client(base_url=member.url, verify=False, timeout=30)
            member.launch()
        for member in cluster.members:
            member.wait()
        leader, [standby] = cluster.leader(), cluster.standbys()
        scope, done = any_scope(), Event()
        users = [standby.account("one"), leader.account("two")]
        subscriptions = [user.subscribe(scope) for user in users]
        scraped = users[0].request("GET", "/metrics").text
        assert "tocsin_cluster_leading 0" in scraped
        assert named(scraped) == named((ROOT / "docs/cluster.md").read_text())
        assert named(scraped) >= named((ROOT / "deploy/tocsin.rules.yml").read_text())

        # What the leader has only just stored counts at the standby, which reads the bodies.
        newcomer, key = replace(leader.account("new"), http=standby.http), str(uuid.uuid4())
        newcomer.expect(200, "POST", "/v1/batch/beats", {"keys": [key.ljust(80)] * 1000})
        users[1].expect(201, "PUT", "/v1/watches/job", {"expire": 60, "key": key})
        standby.http.post(f"/ping/{key}/fail", content=b"disk full").raise_for_status()
        assert "disk full" in users[0].request("GET", "/v1/watches/job/history").text
        backup = tocsin("backup", "--data", standby.data, tmp_path / "copy")
        assert backup.returncode == 0, backup.stderr

        def make_watches(user):
            made = 0
            while not done.is_set():
                user.expect(201, "PUT", f"/v1/watches/{uuid.uuid4().hex[:20]}", {"expire": 60})
                made += 1
            return made

        def poll(user, subscription):
            with httpx.Client(base_url=user.http.base_url, verify=False, http2=True) as http:
                http.timeout = 30
                return replace(user, http=http).poll(subscription, wait=20)

        polls = [threads.submit(poll, *pair) for pair in zip(users, subscriptions, strict=True)]
        makers = [threads.submit(make_watches, user) for user in users]
        try:
            wait_until(lambda: "tocsin_parked_polls 2" in users[1].request("GET", "/metrics").text)
            leader.signal(signal.SIGTERM)
            wait_until(lambda: standby.leads and leader.status("/health/ready") == 503)
        finally:
            done.set()
        id = users[1].publish(scope)
        assert [[it["event"]["id"] for it in each.result()] for each in polls] == [[id], [id]]
        made = 1 + sum(maker.result() for maker in makers)
        assert f'tocsin_actors{{kind="watch"}} {made}.0' in users[0].request("GET", "/metrics").text

        status = json.loads(tocsin("cluster", "status", "--json", "--data", leader.data).stdout)
        assert (status["seen_by"], status["leader"]) == (leader.url, standby.url)
        assert leader.stop() == 0
        assert (
            f"{standby.url}  leader" in tocsin("cluster", "status", "--data", standby.data).stdout
        )
        assert "ERROR" not in leader.log() + standby.log()


def test_a_server_that_runs_alone_drains_too_and_has_no_members(tmp_path):
    with Server(tmp_path, "--drain", "10m") as server:
        assert server.status("/health/ready?for=leader") == 204
        server.signal(signal.SIGTERM)
        wait_until(lambda: server.status("/health/ready") == 503)
        beat = server.http.post(f"/{uuid.uuid4()}", content=b"")
        assert (beat.status_code, beat.headers["connection"]) == (200, "close")
        assert "no_cluster" in tocsin("cluster", "status", "--data", server.data).stderr
        assert server.stop() == 0
