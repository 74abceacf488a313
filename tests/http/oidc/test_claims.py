"""Organizations and permissions, in the shapes that claims take."""

import pytest

from tocsin.http.access.oidc.claims import read_rights
from tocsin.http.access.oidc.settings import OidcSettings

BOTH = ["eventcanon.access", "eventcanon.publish"]


def permissions(claims, **details):
    return read_rights(claims, OidcSettings("https://127.0.0.1", "tocsin", **details))[0]


@pytest.mark.parametrize(
    ("name", "claims"),
    [
        ("permissions", {"permissions": BOTH}),
        ("permissions", {"permissions": ["access", "publish", "billing.watch", 7, None, {}]}),
        (
            "scope",
            {"scope": "openid  eventcanon.access eventcanon.publish", "permissions": "watch"},
        ),
        ("scp", {"scp": "access, publish"}),
        ("resource_access.a.b.roles", {"resource_access": {"a": {}, "a.b": {"roles": BOTH}}}),
        ("https://example.com/roles", {"https://example.com/roles": BOTH}),
        ("https://example.com/app.roles", {"https://example.com/app": {"roles": BOTH}}),
    ],
)
def test_permissions_are_found(name, claims):
    assert permissions({"org": "acme", **claims}, permissions_claim=name) == {"acme": {"publish"}}


@pytest.mark.parametrize(
    ("claim", "names"),
    [
        ("Acme Oy, Ltd", ["Acme Oy, Ltd"]),
        (42, ["42"]),
        (["acme", "globex", None, ["x"]], ["acme", "globex"]),
        ({"acme": {"id": "7"}}, ["acme"]),
        (True, []),
        (None, []),
    ],
)
def test_organizations_are_found(claim, names):
    assert list(permissions({"org": claim, "permissions": BOTH})) == names


def test_each_organization_may_have_its_own_permissions():
    claims = {"permissions": {"a": BOTH, "b": "access watch", "c": ["publish"]}}
    assert permissions(claims) == {"a": {"publish"}, "b": {"watch"}}
    assert permissions(claims, org="b") == {"b": {"watch"}}


def test_a_fixed_organization_overrides_the_claim():
    assert permissions({"org": "globex", "permissions": BOTH}, org="acme") == {"acme": {"publish"}}


@pytest.mark.parametrize("held", [None, [], ["publish"], ["no access"], "other.access", True])
def test_without_access_there_is_nothing(held):
    assert permissions({"org": "acme", "permissions": held}) == {}
