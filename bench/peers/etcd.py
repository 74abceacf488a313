"""Three etcd nodes, through their HTTP gateway: a replicated store that syncs before it replies."""

import json

from bench import wrk
from bench.connection import Address
from bench.harness import Bench
from bench.processes import Process, free_port, is_listening, program


class Etcd:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._folder = bench, bench.folder("etcd")
        self._peers = {Address("etcd", free_port()): Address("", free_port()) for _ in range(3)}
        self.addresses = list(self._peers)
        self.processes: dict[Address, Process] = {}
        for address in self.addresses:
            self.launch(address)
        for address in self.addresses:
            self.wait(address)

    def launch(self, address: Address) -> None:
        name, peer = f"n{address.port}", self._peers[address].url
        settings = {
            "name": name,
            "data-dir": str(self._folder / name),
            "listen-client-urls": address.url,
            "advertise-client-urls": address.url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": ",".join(f"n{a.port}={p.url}" for a, p in self._peers.items()),
        }
        flags = [f"--{option}={value}" for option, value in settings.items()]
        self.processes[address] = self._bench.spawn("etcd", [program("etcd"), *flags])

    def wait(self, address: Address) -> None:
        put = self.write(address)
        self.processes[address].wait_until(
            lambda: is_listening(address.port) and address.ask(put).status == 200
        )

    def leader(self) -> Address:
        def leads(address: Address) -> bool:
            asked = address.request("POST", "/v3/maintenance/status", b"{}")
            status = json.loads(address.ask(asked).expect(200))
            return bool(status["leader"] == status["header"]["member_id"])

        return next(filter(leads, self.addresses))

    def write(self, address: Address, number: str = "0" * 10) -> bytes:
        body = json.dumps({"key": f"a2{number}", "value": "MTcwMDAwMDAwMA=="})  # both in base64
        return address.request("POST", "/v3/kv/put", body.encode())

    def puts(self) -> wrk.Load:
        leader = self.leader()
        return wrk.Load(leader, [self.write(leader, wrk.NUMBER)], containing=b'"revision"')
