"""A reader's terminal, in a folder of its own, with a server running beside it."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx

from tests.docs.pages import shows
from tests.support.processes import ROOT, environment, unused_port, wait_until

_TOCSIN = """\
#!{python} -IS
import sys
sys.path.append({here!r})
import forking
forking.call({address!r}, sys.argv)
"""
# A reply of 400 or more fails the example, and each reply ends its line.
_CURLRC = 'silent\nshow-error\nfail-with-body\nnoproxy = "*"\nwrite-out = "\\n"\n'
_SERVE = re.compile(r"^(\w+=\S+ )*tocsin serve\b", re.M)
_STOP = "# Stop the server first"  # in an example, this comment does what it says


class Terminal:
    """`stand_ins` maps the addresses and paths in examples to this test's own."""

    def __init__(self, folder, forker):
        self.folder, self._output, self._serving = folder, folder / "printed", False
        self._server_log, self._mark = folder / "server.log", 0
        address = f"127.0.0.1:{unused_port()}"
        self.url = f"http://{address}"
        self.stand_ins = {
            "127.0.0.1:8470": address,
            "0.0.0.0:8470": address,
            "https://tocsin.example.org": self.url,
            "/var/lib/tocsin": f"{folder}/tocsin-data",
            "/usr/local/bin": f"{folder}/bin",
        }
        for name in ("backups", "bin", "etc", "opt"):
            (folder / name).mkdir()
            self.stand_ins[f" /{name}/"] = f" {folder}/{name}/"
        (folder / ".venv/bin").mkdir(parents=True)
        (folder / ".venv/bin/activate").touch()
        (folder / "examples").symlink_to(ROOT / "examples")
        (folder / ".curlrc").write_text(_CURLRC)
        here = str(Path(__file__).parent)
        self.install("tocsin", _TOCSIN.format(python=sys.executable, here=here, address=forker))
        path = f"{folder}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"
        with self._output.open("ab") as output:
            self._shell = subprocess.Popen(
                ["bash", "-eu", "-o", "pipefail"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=environment(
                    PATH=path, CURL_HOME=str(folder), TOCSIN_BIND=address, TOCSIN_URL=self.url
                ),
                process_group=0,
            )

    def install(self, name, script):
        (self.folder / "bin" / name).write_text(script)
        (self.folder / "bin" / name).chmod(0o700)

    def localize(self, text):
        """Nothing that a page names may be reached: every address must have a stand-in."""
        shown = "|".join(map(re.escape, self.stand_ins))
        # In one pass, and never within a number: a free port may have any digits.
        text = re.sub(
            rf"(?!(?<=\d)\d)({shown})(?!(?<=\d)\d)", lambda it: self.stand_ins[it[0]], text
        )
        assert not re.search(r"://(?!([^\s/]*@)?127\.0\.0\.1:\d{5})", text), text
        return text

    @property
    def token(self):
        return (self.folder / "tocsin-data/admin.token").read_text().strip()

    def printed(self):
        """Since the last block began."""
        return self._output.read_bytes()[self._mark :].decode()

    def type(self, commands):
        """A `tocsin serve`, which must end its block, takes the place of the running server."""
        commands = self.localize(commands)
        serves = _SERVE.search(commands)
        if serves or _STOP in commands:
            self.stop_server()
        self._mark = self._output.stat().st_size
        *started, rest = re.split(r"(?<= &\n)", commands)
        for each in started:
            before = self.printed()
            self._run(each)
            self._wait(lambda before=before: self.printed() != before)  # as a person would
        if serves:
            self._server_log.write_text("")
            self._run(f"{rest.rstrip()} >{self._server_log} 2>&1 &\nserver=$!")
            self._serving = True
            self._wait(self._is_ready)
            self._run(f"cat {self._server_log}")
        else:
            self._run(rest)
        return self.printed()

    def python(self, program):
        return self.type(f"python -W error -c {shlex.quote(program)}")

    def expect(self, block):
        block = replace(block, text=self.localize(block.text))
        self._wait(lambda: shows(block, self.printed()), f"not printed:\n{block.text}")

    def stop_server(self):
        if self._serving:
            self._run("kill $server; wait $server")
            self._serving = False

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()

    def _is_ready(self):
        found = re.search(r"serving (https?://\S+) ", self._server_log.read_text())
        ready = found and httpx.get(f"{found[1]}/health/ready", verify=False, trust_env=False)
        return ready and ready.status_code == 204

    def _run(self, commands):
        done = self.folder / "done"
        done.unlink(missing_ok=True)
        self._shell.stdin.write(f"{{ :\n{commands}\n}} </dev/null\n: >{done}\n".encode())
        self._shell.stdin.flush()
        self._wait(done.exists, commands, seconds=280)

    def _wait(self, condition, what="", seconds=30):
        try:
            wait_until(lambda: self._shell.poll() is not None or condition(), seconds)
            assert self._shell.poll() is None, "a command failed"
        except AssertionError as error:
            log = self._server_log.read_text() if self._serving else ""
            report = f"{error}\n{what}\n--- printed:\n{self.printed()}\n--- server:\n{log}"
            raise AssertionError(report) from None
