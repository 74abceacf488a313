"""Webdis in front of a Redis that syncs before it replies: the fastest durable peer."""

import json
import subprocess
import time
from collections.abc import Sequence

from bench import wrk
from bench.connection import Address, Response
from bench.delivery import Received
from bench.errors import require
from bench.harness import Bench
from bench.processes import HOST, free_port, is_listening, program
from bench.workload import peer_message, revision_of

_KEY_SECONDS = 3600
_QUEUES = 100


class Webdis:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._redis_port = free_port()
        settings = {
            "bind": HOST,
            "port": str(self._redis_port),
            "dir": str(bench.folder("redis")),
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            # In Redis' favour: it never compacts its log during a run, while Tocsin does.
            "auto-aof-rewrite-percentage": "0",
        }
        flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
        self.redis = bench.spawn("redis", [program("redis-server"), *flags])
        self.redis.wait_until(lambda: is_listening(self._redis_port))
        self.address = self.start_front_end()

    def start_front_end(self) -> Address:
        """Another Webdis on the same Redis; a blocking read stalls the one that it goes through."""
        address, folder = Address("Webdis", free_port()), self._bench.folder("webdis")
        settings = {
            "redis_host": HOST,
            "redis_port": self._redis_port,
            "http_host": HOST,
            "http_port": address.port,
            "threads": 1,
            "pool_size": 2,
            "daemonize": False,
            "verbosity": 0,
            "logfile": str(folder / "webdis.log"),
        }
        (folder / "webdis.json").write_text(json.dumps(settings))
        process = self._bench.spawn("webdis", [program("webdis"), folder / "webdis.json"])
        ping = address.request("GET", "/PING")
        process.wait_until(lambda: is_listening(address.port) and address.ask(ping).status == 200)
        return address

    def command(self, *words: str | bytes, headers: dict[str, str] | None = None) -> bytes:
        body = b"/".join(word.encode() if isinstance(word, str) else word for word in words)
        return self.address.request("POST", "/", body, headers)

    def store_keys(self, keys: Sequence[str]) -> None:
        now = int(time.time())
        commands = "".join(f"SET {key} {now} EX {_KEY_SECONDS}\r\n" for key in keys)
        client = [program("redis-cli"), "-h", HOST, "-p", str(self._redis_port), "--pipe"]
        done = subprocess.run(client, input=commands, capture_output=True, text=True)
        stored = f"errors: 0, replies: {len(keys)}" in done.stdout
        require(stored, f"Redis refused keys: {done.stdout[-300:]}{done.stderr[-300:]}")

    def heartbeats(
        self, keys: Sequence[str], headers: dict[str, str] | None = None, *, varied: bool = True
    ) -> wrk.Load:
        value = f"{wrk.NUMBER if varied else int(time.time())}/EX/{_KEY_SECONDS}"
        request = self.command("SET", wrk.KEY, value, headers=headers)
        # Webdis answers 200 to a command that failed, so the body is checked too.
        return wrk.Load(self.address, [request], keys, containing=b'{"SET":[true', varied=varied)

    def reads(self, keys: Sequence[str], *, varied: bool = True) -> wrk.Load:
        request = self.address.request("GET", f"/GET/{wrk.KEY}")
        return wrk.Load(self.address, [request], keys, containing=b'{"GET":"', varied=varied)

    def publish_rate(self) -> float:
        queues = [f"queue{number}" for number in range(_QUEUES)]
        requests = [self.command("LPUSH", queue, peer_message(1)) for queue in queues]
        outcome = wrk.run(self._bench, wrk.Load(self.address, requests, containing=b'{"LPUSH":'))
        self._bench.settle()  # or Webdis may give a closed connection's last reply to a new one
        lengths = (self.address.ask(self.command("LLEN", queue)).expect(200) for queue in queues)
        held = sum(json.loads(length)["LLEN"] for length in lengths)
        require(held >= outcome.replies, f"{outcome.replies} messages pushed, {held} held")
        self.address.ask(self.command("DEL", *queues)).expect(200)
        return outcome.per_second


class WebdisChannel:
    """Redis' reliable queue: a reader moves a message to a second list, and removes it to ack."""

    published = (200,)

    def __init__(self, webdis: Webdis) -> None:
        self._webdis = webdis
        self.publish_address = webdis.address
        self.poll_address = webdis.start_front_end()

    def publish(self, revision: int) -> bytes:
        return self._webdis.command("LPUSH", "queue", peer_message(revision))

    def poll(self) -> bytes:
        return self.poll_address.request("GET", "/BLMOVE/queue/work/RIGHT/LEFT/20")

    def receive(self, response: Response) -> Received:
        message = json.loads(response.expect(200))["BLMOVE"]
        require(isinstance(message, str), f"BLMOVE gave {message}")
        return Received([revision_of(message)], [self._webdis.command("LREM", "work/1", message)])

    def check_ack(self, response: Response) -> None:
        require(response.expect(200) == b'{"LREM":1}', f"LREM gave {response.body!r}")
