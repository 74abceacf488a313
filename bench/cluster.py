"""Three members and three brokers, all on the servers' core."""

import json
import secrets
import time
from urllib.request import ProxyHandler, build_opener

from bench.api import Api
from bench.connection import Address
from bench.harness import Bench
from bench.processes import HOST, Process, free_port, is_listening, program
from bench.product import TOCSIN
from bench.workload import make_keys


class Brokers:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._folder = bench, bench.folder("brokers")
        # For clients, for each other and for monitoring.
        self._ports = {f"n{n}": (free_port(), free_port(), free_port()) for n in range(3)}
        self.urls = ",".join(f"nats://{HOST}:{ports[0]}" for ports in self._ports.values())
        self.processes: dict[str, Process] = {}
        for name in self._ports:
            self.launch(name)

    def launch(self, name: str) -> None:
        client, route, monitor = self._ports[name]
        settings = {
            "name": name,
            "addr": HOST,
            "port": client,
            "http_port": monitor,
            "store_dir": self._folder / name,
            "cluster_name": "bench",
            "cluster": f"nats://{HOST}:{route}",
            "routes": ",".join(f"nats://{HOST}:{ports[1]}" for ports in self._ports.values()),
        }
        flags = [f"--{option}={value}" for option, value in settings.items()]
        process = self._bench.spawn("nats", [program("nats-server"), "--jetstream", *flags])
        process.wait_until(lambda: is_listening(monitor))
        self.processes[name] = process

    def stream_leader(self) -> str | None:
        """The running broker that takes itself to lead the cluster's log."""
        for name, (_, _, monitor) in self._ports.items():
            if self.processes[name].running:
                url = f"http://{HOST}:{monitor}/jsz?streams=true"
                with build_opener(ProxyHandler({})).open(url, timeout=5) as reply:
                    accounts = json.load(reply).get("account_details", [])
                for stream in (it for each in accounts for it in each.get("stream_detail", [])):
                    is_log = stream["name"] == "TOCSIN_CLUSTER_main"
                    if is_log and stream["cluster"].get("leader") == name:
                        return name
        return None


class Cluster:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._folder, self.brokers = bench, bench.folder("members"), Brokers(bench)
        self._secret, self._token = secrets.token_hex(32), secrets.token_hex(32)
        self.addresses = [Address("Tocsin", free_port()) for _ in range(3)]
        self.processes: dict[Address, Process] = {}
        for address in self.addresses:
            self.launch(address)
        for address in self.addresses:
            self.wait(address)

    def launch(self, address: Address) -> None:
        command = [
            *(program("env"), f"TOCSIN_CLUSTER_SECRET={self._secret}", *TOCSIN, "serve"),
            *("--data", str(self._folder / str(address.port)), "--bind", address.authority),
            *("--cluster", self.brokers.urls, "--advertise", address.url),
            *("--admin-token", self._token),
        ]
        self.processes[address] = self._bench.spawn("member", command)

    def wait(self, address: Address) -> None:
        self.processes[address].wait_until(lambda: _is_ready(address))

    def leader(self) -> Address:
        while True:
            for address in self.addresses:
                if _is_ready(address, "?for=leader"):
                    return address
            time.sleep(0.05)

    def write(self, address: Address) -> bytes:
        return address.request("POST", f"/{make_keys(1)[0]}", b"")

    def api(self) -> Api:
        return Api(self.leader(), self._token, "default")


def _is_ready(address: Address, query: str = "") -> bool:
    probe = address.request("GET", f"/health/ready{query}")
    return is_listening(address.port) and address.ask(probe).status == 204
