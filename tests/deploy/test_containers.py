"""The container files, as far as they can be checked with no engine; and `make cluster`."""

import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
import kubernetes_validate
import pytest
import yaml

from tests.deploy.test_files import output
from tests.support.processes import ROOT, Broker, environment, unused_port, wait_until

pytestmark = pytest.mark.deploy

MANIFESTS = [
    manifest
    for path in sorted((ROOT / "deploy/kubernetes").iterdir())
    for manifest in yaml.safe_load_all(path.read_text())
]
USER = 8470


def status(url, method="GET"):
    try:
        return httpx.request(method, url, content=b"", trust_env=False, timeout=15).status_code
    except httpx.TransportError:
        return None


@contextmanager
def running(command, **details):
    with subprocess.Popen(command, **details) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda each: each["kind"])
def test_each_manifest_fits_the_schema_of_kubernetes(manifest):
    kubernetes_validate.validate(manifest, "1.34", strict=True)


def test_compose_reads_its_file():
    given = environment(TOCSIN_CLUSTER_SECRET="s" * 64, TOCSIN_ADMIN_TOKEN="t" * 64)
    read = output("docker-compose", "--file", ROOT / "deploy/compose.yaml", "config", env=given)
    assert read.count(f"TOCSIN_CLUSTER_SECRET: {'s' * 64}") >= 3


@pytest.fixture
def image():
    """The Dockerfile's steps, run under a new root folder. Gives that, and the variables."""
    with tempfile.TemporaryDirectory() as folder:
        root, variables = Path(folder), {}
        root.chmod(0o755)
        for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
            (root / "src").mkdir(exist_ok=True)
            subprocess.run(["cp", "-a", ROOT / name, root / "src"], check=True)
        steps = re.sub(r"(?<=[ =])/(?=opt|src|var)", f"{root}/", (ROOT / "Dockerfile").read_text())
        for step, words in re.findall(r"^(RUN|ENV) (.*)", steps, re.M):
            if step == "RUN":  # with the system's Python, which another user can read
                output(*shlex.split(words), env=os.environ | {"PATH": "/usr/bin:/bin"})
            else:
                variables |= (each.replace("$PATH", "/bin").split("=") for each in words.split())
        shutil.rmtree(root / "src")
        yield root, variables


def container_of(kind):
    [spec] = [it["spec"] for it in MANIFESTS if it["kind"] == kind and "TOCSIN" in json.dumps(it)]
    return spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.skipif(os.geteuid() != 0, reason="becomes another user, as a container engine does")
def test_the_image_serves_as_a_pod_would_and_the_cron_job_reports(image, tmp_path):
    (root, variables), token, key = image, secrets.token_hex(32), str(uuid.uuid4())
    assert f"USER {USER}:{USER}" in (ROOT / "Dockerfile").read_text()
    os.chown(variables["TOCSIN_DATA"], 0, USER)  # as Kubernetes mounts a volume
    os.chmod(variables["TOCSIN_DATA"], 0o2775)
    address = f"127.0.0.1:{unused_port()}"
    url, member = f"http://{address}", container_of("StatefulSet")
    arguments = [each.replace("$(POD_IP):8470", address) for each in member["args"]]
    as_user = {"user": USER, "group": USER, "extra_groups": [], "cwd": root}
    with Broker(tmp_path) as broker:
        serving = variables | {
            "TOCSIN_BIND": address,
            "TOCSIN_CLUSTER": broker.url,
            "TOCSIN_CLUSTER_SECRET": secrets.token_hex(32),
            "TOCSIN_ADMIN_TOKEN": token,
        }
        with running(["tocsin", *arguments], env=serving, **as_user) as process:
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                path = member[probe]["httpGet"]["path"]
                wait_until(lambda path=path: status(url + path) == 204)
            calling = variables | {"TOCSIN_URL": url, "TOCSIN_TOKEN": token, "TOCSIN_KEY": key}
            output("tocsin", "watch", "set", "job", "--every", "1d", "--key", key, env=calling)
            output(*container_of("CronJob")["command"], env=calling, **as_user)
            assert "idle" in output("tocsin", "watch", "show", "job", env=calling)
        assert process.returncode == 0


def test_the_trial_cluster_outlives_its_leader_and_ends_with_its_script(tmp_path):
    port, key, log = 20_000 + os.getpid() % 400 * 30, uuid.uuid4(), tmp_path / "printed"
    urls = [f"http://127.0.0.1:{port + number}" for number in range(3)]
    script = [ROOT / "scripts/cluster", tmp_path, str(port)]
    with log.open("w") as file, running(script, env=environment(), stdout=file):
        wait_until(lambda: all(status(f"{url}/health/ready") == 204 for url in urls), 90)
        [leader] = [url for url in urls if status(f"{url}/health/ready?for=leader") == 204]
        assert status(f"{leader}/{key}", "POST") == 200
        os.kill(int(re.search(rf"{leader} is process (\d+)", log.read_text())[1]), signal.SIGKILL)
        assert [status(f"{url}/{key}") for url in urls if url != leader] == [200, 200]
    pids = re.findall(r"is process (\d+)", log.read_text())
    assert len(pids) >= 6 and not any(Path("/proc", pid).exists() for pid in pids)
