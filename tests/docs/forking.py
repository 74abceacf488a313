"""A quick `tocsin` command: one process imports the code, and forks for each call.

The manual has many commands, and each would otherwise spend most of its time on imports.
"""

import json
import os
import signal
import socket
import socketserver
import sys


def call(address, arguments):
    """Have a fork run the command with this process's files, folder and environment."""
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(address)
        socket.send_fds(link, [b"."], [0, 1, 2])
        request = [arguments, dict(os.environ), os.getcwd(), os.getpgrp()]
        link.sendall(json.dumps(request).encode() + b"\n")
        replies = link.makefile()
        fork = int(replies.readline())
        signal.signal(signal.SIGTERM, lambda number, _: os.kill(fork, number))
        sys.exit(int(replies.readline()))


class _Forking(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    pass


class _Command(socketserver.StreamRequestHandler):
    def handle(self):
        from tocsin.cli import main

        _, files, *_ = socket.recv_fds(self.request, 1, 3)
        for number, file in enumerate(files):
            os.dup2(file, number)
        sys.argv, variables, folder, group = json.loads(self.rfile.readline())
        os.environ.clear()
        os.environ.update(variables)
        os.chdir(folder)
        os.setpgid(0, group)  # so that it ends with its terminal
        self.wfile.write(b"%d\n" % os.getpid())
        try:
            main()
        except SystemExit as end:
            sys.stdout.flush()
            self.wfile.write(b"%d\n" % (end.code or 0))


def serve(address):
    import gc

    import httpcore  # noqa: F401  (httpx loads it only on use)

    import tocsin.cli
    import tocsin.server.serving

    for name in tocsin.cli.tocsin.list_commands(None):
        tocsin.cli.tocsin.get_command(None, name)
    gc.freeze()
    with _Forking(address, _Command) as server:
        print("listening", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    serve(sys.argv[1])
