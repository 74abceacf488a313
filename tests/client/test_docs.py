"""The examples of docs/client.md and docs/cli.md."""

import re
import shlex
import subprocess
import sys

from tests.support.processes import ROOT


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
