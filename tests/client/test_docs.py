"""The examples of docs/client.md, docs/cli.md and docs/watches.md."""

import re
import shlex
import subprocess
import sys

from tests.support.processes import ROOT, TOCSIN
from tocsin.client import Client


def examples(page, language):
    blocks = re.findall(
        rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S
    )
    assert blocks
    return "".join(blocks)


def run(command, server, folder):
    env = server.environment()
    return subprocess.check_output(command, env=env, cwd=folder, text=True, timeout=60)


def test_the_python_examples_run_as_one_program(server, tmp_path):
    printed = run(
        [sys.executable, "-W", "error", "-c", examples("client.md", "python")], server, tmp_path
    )
    assert "reading every order\nreading order 42\n" in printed
    assert "worker-2" in printed


def test_the_node_loop_is_the_one_in_the_example():
    assert examples("client.md", "js") in (ROOT / "examples/cache.mjs").read_text()


def test_the_shell_examples_run_as_one_script(server, tmp_path):
    command = f'tocsin() {{ {shlex.quote(sys.executable)} -m tocsin "$@"; }}\n'
    printed = run(["sh", "-ec", command + examples("cli.md", "sh")], server, tmp_path)
    assert "backing up\n" in printed
    assert "OK: the key is normal" in printed
    assert re.search("^mail.queue +created +0b9f6c1e-", printed, re.M)


def test_the_watches_quick_start_installs_a_line_that_cron_can_run(own_server, tmp_path):
    programs = {
        "tocsin": f'PYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.join(TOCSIN)} "$@"',
        "crontab": "case $1 in -l) cat table;; -) cat > new && mv new table;; *) exit 1;; esac",
        "backup": "echo no room; exit 3",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    (tmp_path / "table").write_text("@daily true\n")
    commands = examples("watches.md", "sh").replace("/usr/local/bin", str(tmp_path))
    run(["sh", "-ec", f'PATH="$PWD:$PATH"\n{commands}'], own_server, tmp_path)

    kept, added = (tmp_path / "table").read_text().splitlines()
    *schedule, command = added.split(" ", 5)
    as_cron = {"PATH": "/usr/bin:/bin", "TOCSIN_URL": own_server.url}
    assert subprocess.run(command, shell=True, env=as_cron, timeout=60).returncode == 3
    with Client(own_server.url, own_server.token) as client:
        watch, [failure] = client.get_watch("backup"), client.watch_history("backup").runs
    assert (kept, watch.cron.split(), watch.state) == ("@daily true", schedule, "failed")
    assert failure.output == "no room\n"
