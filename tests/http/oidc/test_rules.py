"""Least privilege: the sources claim, rules for tokens with no permissions, and `admin`."""

import click
import pytest
from click.testing import CliRunner

from tests.support.accounts import any_scope
from tests.support.calls import body, refusal
from tocsin.actors.refusals import Unauthenticated
from tocsin.cli.serve.oidc import oidc_options, take_oidc
from tocsin.http.access.oidc.claims import check_use, read_rights
from tocsin.http.access.oidc.rules import read_rule
from tocsin.http.access.oidc.settings import OidcSettings

POD = "system:serviceaccount:shop:orders"
OWN = {"org": "acme", "permissions": "access publish"}


def rights(claims, *rules, **details):
    read = tuple(map(read_rule, rules))
    settings = OidcSettings("https://127.0.0.1", "tocsin", rules=read, **details)
    return read_rights({"sub": POD, **claims}, settings)


@pytest.mark.parametrize("claim", [["a", "b"], "a b", "a,b"])
def test_a_claim_limits_sources(claim):
    assert rights({**OWN, "sources": claim})[1] == {"a", "b"}
    assert rights({**OWN, "app": {"in": claim}}, sources_claim="app.in")[1] == {"a", "b"}


@pytest.mark.parametrize("claim", [[], "", {}, {"a": 1}, False, 7])
def test_a_sources_claim_that_names_none_does_not_mean_all(claim):
    with pytest.raises(Unauthenticated, match="no source"):
        rights({**OWN, "app": {"in": claim}}, sources_claim="app.in")


@pytest.mark.parametrize(
    ("who", "fits"),
    [
        (f"subject={POD}", True),
        ("subject=system:serviceaccount:shop:*", True),
        ("group='Night Shift'", True),
        ("subject=system:serviceaccount:shop", False),
        ("subject=system:serviceaccount:sho:*", False),
        ("subject='Night Shift'", False),
        (f"group={POD}", False),
        ("group=Night*", False),
    ],
)
def test_a_rule_is_for_its_subject_or_group(who, fits):
    permissions, _ = rights({"groups": ["Night Shift"]}, f"{who} org=acme allow=watch")
    assert permissions == ({"acme": {"watch"}} if fits else {})


def test_only_the_first_rule_counts_and_only_for_a_token_with_no_permissions():
    rules = "subject=* org=a allow=subscribe sources=x,y", "subject=* org=a allow=watch"
    assert rights({}, *rules) == ({"a": {"subscribe"}}, {"x", "y"})
    assert rights({"sources": "y z"}, *rules) == ({"a": {"subscribe"}}, {"y"})
    assert rights(OWN, *rules) == ({"acme": {"publish"}}, set())
    with pytest.raises(Unauthenticated):
        rights({"sources": "z"}, *rules)


@pytest.mark.parametrize("held", ["access admin", ["access", "eventcanon.admin"]])
def test_no_claim_gives_admin_but_a_rule_does(held):
    claims = {"org": "acme", "permissions": held, "groups": "ops"}
    assert rights(claims)[0] == {"acme": set()}
    rules = "group=ops org=acme allow=admin", "group=ops org=acme allow=inspect"
    assert rights(claims, *rules)[0] == {"acme": {"admin", "inspect"}}
    assert rights({**claims, **OWN}, *rules)[0] == {"acme": {"admin", "publish"}}


@pytest.mark.parametrize(
    "text",
    [
        "org=a allow=publish",
        "subject=a group=b org=a allow=publish",
        "subject= org=a allow=publish",
        "subject=a allow=publish",
        "subject=a org=a allow=everything",
        "subject=a org=a allow=publish source=shop",
        "subject=a org=a allow=publish sources=",
        "subject=a org=a org=b allow=publish",
        "subject=system:* org=a allow=admin",
        "subject='a org=a allow=publish",
    ],
)
def test_a_bad_rule_is_refused(text):
    with pytest.raises(ValueError):
        read_rule(text)


def test_rules_come_from_the_environment_a_line_or_semicolon_apart():
    @click.command()
    @click.option("--issuer")
    @oidc_options
    def show(**options):
        print([rule.organization for rule in take_oidc(options).rules])

    rules = "group=x org=a allow=watch; group=x org=b allow=watch\ngroup=x org=c allow=watch\n"
    words = ["--oidc-issuer", "https://127.0.0.1", "--oidc-audience", "a"]
    assert CliRunner().invoke(show, words, env={"TOCSIN_OIDC_RULE": rules}).output == (
        "['a', 'b', 'c']\n"
    )


@pytest.mark.parametrize(
    ("typ", "claims"),
    [
        ("JWT", {"typ": "ID"}),
        ("ID", {}),
        ("id_token+jwt", {}),
        ("application/logout+jwt", {}),
        ("at+jwt", {"typ": "Refresh"}),
        (None, {"typ": "Offline"}),
        (None, {"token_use": "id"}),
        (None, {"token_type": "refresh"}),
        (None, {"tokenName": "id_token"}),
        ("JWT", {"at_hash": "x"}),
        ("JWT", {"nonce": "x"}),
    ],
)
def test_other_sorts_of_token_are_refused(typ, claims):
    with pytest.raises(Unauthenticated, match="send an access token"):
        check_use({"typ": typ}, claims)


async def test_access_tokens_pass_where_an_id_token_does_not(site, provider, mock_clock):
    for claims in (
        {"typ": "Bearer", "nonce": "x"},
        {"token_use": "access", "type": ["odd"]},
        {"scp": "a", "nonce": "x", "type": "identity-provider"},
        {"header": {"typ": "at+jwt"}, "nonce": "x"},
    ):
        assert await site.outcome(provider.token(**claims)) == 200
    assert await site.outcome(provider.token(typ="ID")) == (401, "token_invalid")


async def test_a_service_account_publishes_and_an_operator_is_named_in_the_audit(
    serve, provider, mock_clock
):
    rules = f"subject={POD} org=acme allow=publish sources=shop", "group=ops org=acme allow=admin"
    async with serve(rules=tuple(map(read_rule, rules))) as site:
        pod = site.user(provider.token(sub=POD, org=None, permissions=None))
        body(await pod.publish(any_scope()), 201)
        assert refusal(await pod.publish(any_scope(source="bank"))) == (403, "source_forbidden")
        assert refusal(await pod.request("GET", "/v1/admin/audit")) == (403, "permission_missing")
        operator = site.user(provider.token(sub="kim", groups=["ops"]))
        body(await operator.request("PUT", "/v1/admin/organizations/acme", {"max_watches": 1}))
        newest = body(await operator.request("GET", "/v1/admin/audit"))["entries"][0]
        assert newest["by"] == {"issuer": provider.issuer, "subject": "kim", "token": None}
