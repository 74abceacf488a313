"""The unit and the metrics, read by the programs that they are for."""

import subprocess

import pytest

from tests.support.processes import ROOT, Server

pytestmark = pytest.mark.deploy


def output(*command, **details):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **details
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_systemd_has_nothing_to_say_of_the_unit(tmp_path):
    unit = (ROOT / "deploy/tocsin.service").read_text()
    # It also checks that the program exists.
    (tmp_path / "tocsin.service").write_text(unit.replace("/opt/tocsin/bin/tocsin", "/bin/true"))
    assert "tocsin" not in output("systemd-analyze", "verify", tmp_path / "tocsin.service")


def test_the_metrics_keep_to_prometheus_conventions(tmp_path):
    with Server(tmp_path) as server:
        scraped = server.account().request("GET", "/metrics").text
    assert "tocsin_requests_total{" in scraped
    assert output("promtool", "check", "metrics", input=scraped) == ""
