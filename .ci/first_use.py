"""Uses an installed Tocsin as a newcomer would, with every warning of Python's as an error.

PATH_OF_ITS_PYTHON first_use.py
"""

import os
import pkgutil
import queue
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx

import tocsin
from tocsin.client import Client, resource

CHECKOUT = Path(__file__).resolve().parents[1]
TOCSIN = Path(sys.executable).with_name("tocsin")
ALERTS = queue.Queue()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        ALERTS.put((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def run(words, *more, status=0):
    done = subprocess.run(
        [TOCSIN, *words.split(), *more], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == status and "Warning" not in done.stderr, done
    return done.stdout.strip()


def import_every_module():
    """A plain server leaves many unloaded, and their libraries with them."""
    modules = [each.name for each in pkgutil.walk_packages(tocsin.__path__, "tocsin.")]
    modules.remove("tocsin.__main__")
    subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], check=True)


def use_a_key():
    key = run("key new")
    run("key check", key, status=2)
    run("key beat", key)
    run("key check --expire 1h", key)


def follow_an_event():
    with Client() as client:
        client.subscribe(client.scope("shop", resource("orders")), "reader")
    published = run("publish shop orders order.paid")
    assert published in run("tail shop orders --name reader --count 1 --json")


def fail_a_watch():
    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever).start()
        try:
            address, key = f"127.0.0.1:{receiver.server_port}", run("key new")
            run(f"alert add --org default hook http://{address}/hook")
            run(f"alert add --org default apprise json://{address}/apprise")
            run("watch set nightly --timezone Europe/Helsinki --key", key, "--cron", "0 2 * * *")
            run(f"run --key {key} -- sh -c", "echo disk full; exit 3", status=3)
            assert "disk full" in run("watch show nightly")
            alerts = dict(ALERTS.get(timeout=60) for _ in range(2))
            assert b"nightly" in alerts["/hook"] and b"nightly" in alerts["/apprise"]
        finally:
            receiver.shutdown()


def load_the_dashboard(url):
    with httpx.Client(base_url=url, follow_redirects=True, trust_env=False) as http:
        folder = CHECKOUT / "http/dashboard/static"
        page = http.get("/", headers={"Accept": "text/html"})
        assert page.content == (folder / "index.html").read_bytes()
        for file in folder.iterdir():
            assert http.get(f"/ui/{file.name}").content == file.read_bytes(), file.name
        for path in ("/openapi.json", "/metrics"):
            authorization = {"Authorization": f"Bearer {os.environ['TOCSIN_TOKEN']}"}
            http.get(path, headers=authorization).raise_for_status()


def main():
    assert Path(tocsin.__file__).is_relative_to(sys.prefix), "this is no installed copy"
    # Apprise imports imghdr where it still exists, and does without it elsewhere.
    os.environ["PYTHONWARNINGS"] = "error,ignore:'imghdr' is deprecated"
    import_every_module()
    serve = [TOCSIN, "serve", "--bind", "127.0.0.1:0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as server:
        try:
            log = b""
            while not (serving := re.search(rb"serving (http\S+)", log)):
                log += (line := server.stderr.readline())
                assert line, log.decode()
            os.environ["TOCSIN_URL"] = url = serving[1].decode()
            os.environ["TOCSIN_TOKEN"] = Path("tocsin-data/admin.token").read_text().strip()
            use_a_key()
            follow_an_event()
            fail_a_watch()
            load_the_dashboard(url)
        finally:
            server.terminate()
            log += server.communicate()[1]
            print(log.decode())
    assert server.returncode == 0 and not re.search(b"Warning|Traceback", log)
    print(f"Tocsin {tocsin.__version__} works on Python {sys.version}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
