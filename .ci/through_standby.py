"""Stands in for the `tocsin` command, so that black-box checks talk to a cluster's standby.

    through_standby.py PATH_OF_TOCSIN serve --data DIR --bind HOST:PORT ...

starts a broker, and a leader on DIR, and then becomes a standby at that address. The other two die
with it, so a check that kills its server kills the whole cluster. Other commands run unchanged.
"""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from http.client import HTTPConnection

PR_SET_PDEATHSIG = 1


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start(*command):
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(command, preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL))


def wait_until_it_leads(process, port):
    while process.poll() is None:
        with suppress(OSError):
            connection = HTTPConnection("127.0.0.1", port, timeout=5)
            connection.request("GET", "/health/ready?for=leader")
            if connection.getresponse().status == 204:
                return
        time.sleep(0.05)
    sys.exit("the leader has exited")


def take(arguments, option):
    at = arguments.index(option)
    _, value = arguments.pop(at), arguments.pop(at)
    return value


def serve(tocsin, arguments):
    data, bind = take(arguments, "--data"), take(arguments, "--bind")
    broker, leader = str(unused_port()), unused_port()
    os.environ["TOCSIN_CLUSTER_SECRET"] = "a secret for these checks alone"

    def member(data, bind):
        joining = "--cluster", f"nats://127.0.0.1:{broker}", "--advertise", f"http://{bind}"
        return [tocsin, "serve", "--data", data, "--bind", bind, *joining, *arguments]

    start("nats-server", "-js", "-a", "127.0.0.1", "-p", broker, "-sd", f"{data}.broker")
    wait_until_it_leads(start(*member(data, f"127.0.0.1:{leader}")), leader)
    os.execv(tocsin, member(f"{data}.standby", bind))


if __name__ == "__main__":
    program, command, *rest = sys.argv[1:]
    if command == "serve":
        serve(program, rest)
    os.execv(program, [program, command, *rest])
