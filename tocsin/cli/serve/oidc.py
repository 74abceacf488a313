"""The options of `tocsin serve` that accept an OpenID Connect provider's tokens."""

import re
from typing import Any

import click

from tocsin.cli.admin.access import ORGANIZATION
from tocsin.cli.options import Parsed, is_given, option, together
from tocsin.http.access.oidc.rules import FORM, Rule, read_rule
from tocsin.http.access.oidc.settings import OidcSettings

_OWN_PARAMETER = re.compile("client_id|redirect_uri|response_type|scope|state|code_challenge.*")


class _Repeated(Parsed):
    """The values hold spaces, so in a variable they are parted by semicolons or lines."""

    def split_envvar_value(self, rv: str) -> list[str]:
        return [text for text in re.split("[;\n]", rv) if text.strip()]


def _parameter(text: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise ValueError(f"{text!r}: write NAME=VALUE")
    if _OWN_PARAMETER.fullmatch(name):
        raise ValueError(f"the sign-in sets {name} itself")
    return name, value


def _rule(text: str) -> Rule:
    try:
        return read_rule(text)
    except ValueError as error:
        raise ValueError(f"{text!r}: {error}") from None


oidc_options = together(
    option("--oidc-issuer", metavar="URL", help="Also accept the JWTs of this OIDC provider."),
    option("--oidc-audience", metavar="TEXT", help="The audience (aud) that a JWT must have."),
    option(
        "--oidc-org-claim",
        default=OidcSettings.org_claim,
        metavar="CLAIM",
        help="The claim with the holder's organizations; a dot leads into an object.",
    ),
    option(
        "--oidc-org", type=ORGANIZATION, help="The organization of every JWT, in place of a claim."
    ),
    option(
        "--oidc-permissions-claim",
        default=OidcSettings.permissions_claim,
        metavar="CLAIM",
        help="The claim with the holder's permissions, such as scope or roles.",
    ),
    option(
        "--oidc-sources-claim",
        default=OidcSettings.sources_claim,
        metavar="CLAIM",
        help="The claim that limits the holder to some sources.",
    ),
    option(
        "--oidc-rule",
        type=_Repeated("rule", _rule),
        multiple=True,
        help=f"Permissions for a JWT that has none: {FORM}. Repeatable.",
    ),
    option(
        "--oidc-groups-claim",
        default=OidcSettings.groups_claim,
        metavar="CLAIM",
        help="The claim with the holder's groups, for those rules.",
    ),
    option(
        "--oidc-client-id",
        metavar="ID",
        help="Let people sign in to the dashboard at the provider, as this public client.",
    ),
    option(
        "--oidc-scope",
        default=OidcSettings.scope,
        metavar="TEXT",
        help="The scopes that the dashboard asks for.",
    ),
    option(
        "--oidc-parameter",
        type=_Repeated("name=value", _parameter),
        multiple=True,
        help="A further parameter of the sign-in, such as audience=tocsin. Repeatable.",
    ),
)


def take_oidc(options: dict[str, Any]) -> OidcSettings | None:
    """Remove these options from a command's. The provider becomes the default of `--issuer`."""
    values = {name: options.pop(name) for name in list(options) if name.startswith("oidc_")}
    given: dict[str, Any] = {
        f"--{name.replace('_', '-')}": value.strip() if isinstance(value, str) else value
        for name, value in values.items()
        if is_given(name)
    }
    if not given:
        return None
    for name, value in given.items():
        if not value:
            raise click.UsageError(f"{name} is empty")
    for needed in ("--oidc-issuer", "--oidc-audience"):
        if needed not in given:
            raise click.UsageError(f"{next(iter(given))} needs {needed}")
    for name in ("--oidc-scope", "--oidc-parameter"):
        if name in given and "--oidc-client-id" not in given:
            raise click.UsageError(f"{name} needs --oidc-client-id")
    if "--oidc-org" in given and "--oidc-org-claim" in given:
        raise click.UsageError("give --oidc-org or --oidc-org-claim, not both")
    fields = {name.removeprefix("--oidc-").replace("-", "_"): text for name, text in given.items()}
    rules, parameters = fields.pop("rule", ()), fields.pop("parameter", ())
    try:
        settings = OidcSettings(rules=rules, parameters=parameters, **fields)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--oidc-issuer") from None
    if not is_given("issuer"):
        options["issuer"] = settings.issuer
    return settings
