"""Nchan, nginx's publish and subscribe module, in memory: fast, and nothing survives a restart."""

from bench import wrk
from bench.connection import Address, Response
from bench.delivery import Received
from bench.harness import Bench
from bench.peers.nginx import start_nginx
from bench.processes import free_port
from bench.workload import peer_message, revision_of

# 201 with a subscriber waiting, 202 without.
PUBLISHED = (201, 202)
_CHANNELS = 100
_MODULE = "load_module /usr/lib/nginx/modules/ngx_nchan_module.so;"
_SERVER = """
server {{
    listen {authority} backlog=4096;
    nchan_channel_id $arg_channel;
    location = /publish {{ nchan_publisher; nchan_message_buffer_length 1000; }}
    location = /poll {{ nchan_subscriber longpoll; }}
    location = /stream {{ nchan_subscriber eventsource; }}
}}
"""


class Nchan:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.address = Address("Nchan", free_port())
        server = _SERVER.format(authority=self.address.authority)
        self.process = start_nginx(bench, self.address, server, _MODULE)

    def publish(self, channel: int, revision: int) -> bytes:
        return self.address.request("POST", f"/publish?channel={channel}", peer_message(revision))

    def poll(self, channel: int, headers: dict[str, str] | None = None) -> bytes:
        return self.address.request("GET", f"/poll?channel={channel}", None, headers)

    def stream(self, channel: int) -> bytes:
        accept = {"Accept": "text/event-stream"}
        return self.address.request("GET", f"/stream?channel={channel}", None, accept)

    def publish_rate(self) -> float:
        requests = [self.publish(channel, 1) for channel in range(_CHANNELS)]
        return wrk.rate(self._bench, wrk.Load(self.address, requests, statuses=PUBLISHED))


class NchanChannel:
    """A reader says where it is by the last reply's Etag and date; there is nothing to ack."""

    published = PUBLISHED

    def __init__(self, nchan: Nchan, number: int = 0) -> None:
        self._nchan, self._number = nchan, number
        self._position: dict[str, str] = {}
        self.publish_address = self.poll_address = nchan.address

    def publish(self, revision: int) -> bytes:
        return self._nchan.publish(self._number, revision)

    def poll(self) -> bytes:
        return self._nchan.poll(self._number, self._position)

    def receive(self, response: Response) -> Received:
        revision = revision_of(response.expect(200))
        self._position = {
            "If-Modified-Since": response.headers[b"last-modified"].decode(),
            "If-None-Match": response.headers[b"etag"].decode(),
        }
        return Received([revision], [])

    def check_ack(self, response: Response) -> None:
        raise AssertionError("Nchan asks for no acks")
