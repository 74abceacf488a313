"""The examples that need more than their page's terminal."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest
import trio

from tests.docs.pages import Block, example, shows_value
from tests.docs.terminal import Terminal
from tests.support.processes import ROOT, Broker, unused_port, wait_until
from tests.support.provider import running_provider
from tests.support.receivers import HttpReceiver, Mailbox
from tocsin import __version__
from tocsin.client import Client, WatchRules, resource


@pytest.fixture
def client(terminal):
    with Client(terminal.url, terminal.token, "default") as client:
        yield client


def ticket_of(client):
    names = {"client": client, "resource": resource}
    exec(example("ticket"), names)
    return names["ticket"]


def test_make_has_the_targets_that_the_pages_name():
    """Only a dry run: they would install packages, and run this test again."""
    commands = (example("make") + example("develop")).replace("make ", "make --dry-run ")
    planned = subprocess.check_output(["sh", "-ec", commands], cwd=ROOT, text=True)
    assert re.search(r"(?s)tocsin serve.*pytest.*ruff.*pytest.*-k keys", planned)


@pytest.mark.parametrize("log", ["embedded", "jetstream"])
def test_the_readmes_curl_lines_give_the_statuses_in_their_comments(log, bare_terminal, tmp_path):
    script = example("try-a-key") + example("try-an-event")
    (tmp_path / ".curlrc").unlink()
    with ExitStack() as stack:
        nats = f"--nats {stack.enter_context(Broker(tmp_path)).url}" if log == "jetstream" else ""
        bare_terminal.type(f"tocsin serve {nats}")
        printed = bare_terminal.type(script)
    promised = re.findall(r"# (\d{3}):", script)
    assert len(promised) == 10
    assert re.findall(r" -> (\d{3})$", printed, re.MULTILINE) == promised
    assert '"type":"store.renamed"' in printed


def test_the_node_loop_is_the_one_in_the_example_that_is_run():
    assert example("node-loop") in (ROOT / "examples/cache.mjs").read_text()


def test_a_stream_gives_a_reset_and_then_the_events(client):
    products, orders = (client.scope("shop", resource(kind)) for kind in ("products", "orders"))
    with client.stream(ticket=ticket_of(client)) as messages:
        assert next(iter(messages)).reason == "new"

    def read_everything():
        client.publish(orders, "order.paid", resource("order", 42), revision=1)

    def read_again(name):
        raise LookupError(name)  # the loop has no other end

    with pytest.raises(LookupError, match=resource("order", 42)):
        exec(example("stream"), locals())


def test_a_failure_sends_the_mail_and_the_webhook_that_are_shown(terminal, client):
    terminal.type("tocsin serve --public-url https://tocsin.example.org")
    with Mailbox() as mailbox, HttpReceiver() as receiver:
        terminal.type(f"tocsin alert add --org default mail '{mailbox.url}'")
        added = terminal.type(f"tocsin alert add --org default hook {receiver.url}")
        about = "Copies the orders to the second site."
        watch = client.set_watch("backup", WatchRules(every="1d", tags=("db",), description=about))
        terminal.type(
            f"curl {terminal.url}/ping/{watch.key}\n"
            f"curl -d 'pg_dump: error: No space left on device' {terminal.url}/ping/{watch.key}/3"
        )
        [mail], [request] = mailbox.taken(1), receiver.taken(1)
    (terminal.folder / "mail").write_text(f"Subject: {mail['subject']}\n{mail.get_content()}")
    terminal.type("cat mail")
    terminal.expect(Block("text", "", example("mail")))
    names = {"request_body": request.body, "request_headers": request.headers}
    names["secret"] = re.search(r"whsec_\S+", added)[0]
    exec(example("verify"), names)
    assert shows_value(json.loads(terminal.localize(example("webhook"))), names["payload"])


async def test_a_jwt_with_the_claims_that_are_shown_may_publish(bare_terminal):
    async with running_provider() as provider:
        claims = json.loads(example("claims")) | {"iss": provider.issuer, "exp": 2**32}
        assert claims.keys() == provider.claims().keys()
        token = provider.token(**claims)
        for commands in (
            f"tocsin serve --oidc-issuer {provider.issuer} --oidc-audience tocsin",
            f"tocsin publish --token {token} --org acme shop orders order.paid",
        ):
            printed = await trio.to_thread.run_sync(bare_terminal.type, commands)
    assert "evt_" in printed


def test_the_set_up_lets_a_command_call_the_server_with_the_settings_shown(bare_terminal):
    settings = " ".join(example("settings").split())
    assert '"level": "info"' in bare_terminal.type(f"{settings} tocsin serve")
    bare_terminal.type("unset TOCSIN_URL\n" + example("set-up"))
    assert "evt_" in bare_terminal.type("tocsin publish --url $TOCSIN_URL shop orders order.paid")


@pytest.mark.browser
def test_the_event_source_reads_everything_and_then_what_changed(terminal, client):
    from tests.browser.chromium import chromium

    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{terminal.url}/status/none")  # any page of the server's origin
        page.evaluate(
            f"""ticket => {{
                window.seen = [];
                const readEverything = () => seen.push("all"), readAgain = (it) => seen.push(it);
                {terminal.localize(example("event-source"))}
            }}""",
            ticket_of(client),
        )
        wait_until(lambda: page.evaluate("seen"))
        client.publish(client.scope("shop", resource("products")), "a.b", resource("product", 7), 1)
        wait_until(lambda: page.evaluate("seen") == ["all", resource("product", 7)])


@pytest.mark.deploy
def test_prometheus_takes_both_configurations_and_their_paths_answer(terminal, tmp_path):
    shutil.copy(ROOT / "deploy/tocsin.rules.yml", tmp_path)
    terminal.type("mkdir etc/prometheus; touch etc/prometheus/{tocsin,watches}.token")
    for config in (example("prometheus"), example("prometheus-watches")):
        (tmp_path / "prometheus.yml").write_text(terminal.localize(config))
        checked = terminal.type("promtool check config prometheus.yml")
        assert ("rules found" in checked) == ("rule_files" in config)
        [path] = re.findall(r"metrics_path: (\S+)", config) or ["/metrics"]
        scrape = f'curl -H "Authorization: Bearer $TOCSIN_TOKEN" $TOCSIN_URL{path}'
        assert "# TYPE tocsin_" in terminal.type(scrape)


@pytest.mark.deploy
def test_three_brokers_with_the_configuration_carry_a_server(bare_terminal, tmp_path):
    terminal, hosts = bare_terminal, ["n1", "n2", "n3"]
    for host in hosts:
        for port in (4222, 6222):
            terminal.stand_ins[f"{host}:{port}"] = f"127.0.0.1:{unused_port()}"
    config = example("broker-config")
    if " v2.9." in terminal.type("nats-server --version"):
        config = re.sub(r".*sync_interval.*\n", "", config)  # as its comment says
    for host in hosts:
        own = re.sub(r'(?<=[ "])n1\b', host, config).replace("/var/lib/nats", str(tmp_path / host))
        (tmp_path / f"{host}.conf").write_text(terminal.localize(own))
        terminal.type(f"nats-server --config {host}.conf &\n")
    terminal.type(example("three-brokers"))
    publish = "TOCSIN_TOKEN=$(cat tocsin-data/admin.token) tocsin publish shop orders order.paid"
    assert "evt_" in terminal.type(publish)


@pytest.mark.deploy
def test_two_members_form_a_cluster_and_show_it(tmp_path, forker):
    with ExitStack() as stack:
        broker, terminals = stack.enter_context(Broker(tmp_path)), []
        for host in ("n1", "n2"):
            (tmp_path / host).mkdir()
            (tmp_path / host / "cluster.secret").write_text("a secret that both members have")
            terminal = stack.enter_context(closing(Terminal(tmp_path / host, forker)))
            terminal.stand_ins["nats://n1,nats://n2,nats://n3"] = broker.url
            terminal.stand_ins["http://n1:8470"] = terminal.url
            terminal.type(example("member"))
            terminals.append(terminal)
        first, second = terminals
        first.stand_ins |= {"http://n2:8470": second.url, "0.2.0": __version__}
        first.type(f"export TOCSIN_TOKEN={first.token}")
        wait_until(lambda: re.search("standby +0", first.type(example("cluster-status"))))
        for line in example("members").splitlines():  # they are sorted by address
            first.expect(Block("text", "", line))


@pytest.mark.deploy
def test_the_systemd_steps_install_a_server_that_the_unit_starts(bare_terminal, tmp_path):
    """The user is not made, and the unit's command is run without systemd."""
    terminal = bare_terminal
    terminal.stand_ins["/opt/tocsin"] = str(tmp_path / "installed")
    del terminal.stand_ins[" /opt/"]
    for program in ("useradd", "systemctl"):
        terminal.install(program, "#!/bin/sh\n")
    (tmp_path / "etc/systemd/system").mkdir(parents=True)
    terminal.type(f"unset PYTHONPATH; cd {ROOT}\n" + example("systemd") + f"cd {tmp_path}")
    unit = (tmp_path / "etc/systemd/system/tocsin.service").read_text()
    assert "User=tocsin" in unit
    terminal.type(re.search("^ExecStart=(.*)", unit, re.M)[1] + " &\n")
    wait_until(lambda: f"serving {terminal.url}" in terminal.printed())


def test_the_docker_lines_fit_the_dockerfile_and_give_a_token_that_works(bare_terminal):
    """There is no engine here; tests/deploy/ replays the Dockerfile's steps."""
    terminal, dockerfile = bare_terminal, (ROOT / "Dockerfile").read_text()
    port, volume = (re.search(rf"^{it} (.*)", dockerfile, re.M)[1] for it in ("EXPOSE", "VOLUME"))
    assert re.search(rf"--publish \S+:{port} --volume \w+:{volume} ", example("docker"))
    terminal.install("docker", "#!/bin/sh\n")
    terminal.type(example("docker"))
    terminal.type("tocsin serve")
    terminal.type('curl -H "Authorization: Bearer $TOCSIN_ADMIN_TOKEN" $TOCSIN_URL/v1/admin/tokens')
