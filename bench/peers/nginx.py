"""nginx as one process, with no access log."""

from bench.connection import Address
from bench.harness import Bench
from bench.processes import Process, free_port, is_listening, program
from bench.product import certify

_CONFIGURATION = """
{modules}
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 12000; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    {servers}
}}
"""
_TLS_PROXY = """
upstream behind {{ server {behind}; keepalive 128; keepalive_requests 1000000000; }}
server {{
    listen {authority} ssl backlog=4096;
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate {certificate};
    ssl_certificate_key {key};
    location / {{
        proxy_pass http://behind;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
    }}
}}
"""


def start_nginx(bench: Bench, address: Address, servers: str, modules: str = "") -> Process:
    folder = bench.folder("nginx")
    (folder / "nginx.conf").write_text(_CONFIGURATION.format(modules=modules, servers=servers))
    command = [program("nginx"), "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    process = bench.spawn("nginx", command)
    process.wait_until(lambda: is_listening(address.port))
    return process


def with_tls(bench: Bench, behind: Address) -> Address:
    """Where the same server answers through an nginx that ends TLS."""
    trust, (_, certificate, _, key) = certify(bench.folder("certificate"))
    address = Address(f"nginx and {behind.name}", free_port(), tls=trust)
    servers = _TLS_PROXY.format(
        behind=behind.authority, authority=address.authority, certificate=certificate, key=key
    )
    start_nginx(bench, address, servers)
    return address
