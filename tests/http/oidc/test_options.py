"""`tocsin serve --oidc-…`."""

import json
import time

import click
import pytest
import trio
from click.testing import CliRunner

from tests.support.accounts import Account, any_scope
from tests.support.processes import Server
from tocsin.cli.serve.oidc import oidc_options, take_oidc


@click.command()
@click.option("--issuer", default="tocsin")
@oidc_options
def show_issuer(**options):
    take_oidc(options)
    print(options["issuer"])


def run(issuer, *more):
    return CliRunner().invoke(show_issuer, ["--oidc-issuer", issuer, *more])


@pytest.mark.parametrize(
    "issuer", ["https://id.example/a/", "http://localhost:1", "http://127.0.0.2", "http://[::1]:1"]
)
def test_the_provider_is_the_default_issuer_of_events(issuer):
    assert run(f"{issuer}\n", "--oidc-audience", "a").output == f"{issuer}\n"
    assert run(issuer, "--oidc-audience", "a", "--issuer", "tocsin").output == "tocsin\n"


@pytest.mark.parametrize(
    ("issuer", "cause"),
    [
        ("local", "https://"),
        ("(server)", "https://"),
        ("http://id.example", "only for loopback"),
        ("http://127.0.0.1.example", "only for loopback"),
        ("https://", "host"),
        ("https://id.example:port", "Port"),
        ("https://user:hunter2@id.example", "no user"),
        ("https://id.example/.well-known/openid-configuration", "issuer itself"),
        (" ", "empty"),
    ],
)
def test_a_bad_issuer_is_refused(issuer, cause):
    result = run(issuer, "--oidc-audience", "a")
    assert result.exit_code == 2 and cause in result.output and "hunter2" not in result.output


def test_options_that_do_not_fit_together_are_refused():
    assert "needs --oidc-audience" in run("https://id.example").output
    assert "needs --oidc-issuer" in CliRunner().invoke(show_issuer, "--oidc-org a").output
    both = "--oidc-audience", "a", "--oidc-org", "a", "--oidc-org-claim", "b"
    assert "not both" in run("https://id.example", *both).output


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--oidc-scope openid", "needs --oidc-client-id"),
        ("--oidc-client-id c --oidc-parameter audience", "NAME=VALUE"),
        ("--oidc-client-id c --oidc-parameter code_challenge_method=plain", "itself"),
    ],
)
def test_bad_options_for_signing_in_are_refused(more, cause):
    assert cause in run("https://id.example", "--oidc-audience", "a", *more.split()).output


async def test_a_real_process_accepts_a_jwt_and_logs_json(tmp_path, provider):
    token = provider.token(exp=time.time() + 600, org=None, scope="access publish subscribe")
    options = ["--oidc-issuer", provider.issuer, "--oidc-audience", "tocsin", "--oidc-org", "acme"]
    options += ["--oidc-permissions-claim", "scope", "--log-format", "json", "--log-level", "debug"]

    def use():
        with Server(tmp_path, *options) as server:
            account, scope = Account(server.http, token, "acme"), any_scope()
            subscription = account.subscribe(scope)
            account.publish(scope)
            events = account.take_all(subscription)
            assert server.stop() == 0
            return events, server.log()

    [event], log = await trio.to_thread.run_sync(use)
    assert event["ownerissuer"] == provider.issuer
    messages = [json.loads(line)["message"] for line in log.splitlines() if line.startswith("{")]
    assert f"usable signing keys of {provider.issuer}: 1" in messages
    assert token.rpartition(".")[2] not in log
