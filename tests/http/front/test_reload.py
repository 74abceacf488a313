"""SIGHUP, sent to a real server."""

import signal
import ssl

import httpx
import trustme

from tests.support.processes import Server, wait_until


def test_it_reloads_the_certificate_and_keeps_it_when_the_next_is_bad(tmp_path):
    certfile, keyfile = tmp_path / "chain.pem", tmp_path / "key.pem"

    def install():
        authority = trustme.CA()
        leaf = authority.issue_cert("127.0.0.1")
        leaf.cert_chain_pems[0].write_to_path(certfile)
        leaf.private_key_pem.write_to_path(keyfile)
        return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())

    def hang_up(expected):
        before = server.log().count(expected)
        server.signal(signal.SIGHUP)
        wait_until(lambda: server.log().count(expected) > before)

    def version(trust):
        with httpx.Client(verify=trust, http2=True, trust_env=False) as http:
            return http.get(f"{server.http.base_url}/health/live").http_version

    first = install()
    server = Server(tmp_path, "--certfile", certfile, "--keyfile", keyfile)
    server.http.base_url = server.url.replace("http", "https")
    with server:
        assert version(first) == "HTTP/2"
        second = install()
        hang_up("reloaded the certificate")
        assert version(second) == "HTTP/2"
        another_key = trustme.CA().private_key_pem.bytes()
        for spoil in (lambda: keyfile.write_bytes(another_key), certfile.unlink):
            spoil()
            hang_up("keeping the present certificate")
            assert version(second) == "HTTP/2"
        assert server.stop() == 0


def test_without_tls_it_changes_nothing_even_during_a_stop(tmp_path):
    with Server(tmp_path) as server:
        server.signal(signal.SIGHUP)
        wait_until(lambda: "no certificate to reload" in server.log())
        assert server.status("/health/ready") == 204
        server.signal(signal.SIGTERM)
        wait_until(lambda: server.signal(signal.SIGHUP) or server.process.poll() is not None)
        assert server.process.returncode == 0
