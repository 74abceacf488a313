"""The options of `tocsin serve` that accept an OpenID Connect provider's tokens."""

import re
from typing import Any

import click
from click.core import ParameterSource

from tocsin.cli.access import ORGANIZATION
from tocsin.cli.options import option, together
from tocsin.http.access.oidc.rules import FORM, Rule, read_rule
from tocsin.http.access.oidc.settings import OidcSettings


class _RuleType(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "rule"

    def split_envvar_value(self, rv: str) -> list[str]:
        return [text for text in re.split("[;\n]", rv) if text.strip()]

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Rule:
        try:
            return read_rule(value)
        except ValueError as error:
            self.fail(f"{value!r}: {error}", param, ctx)


oidc_options = together(
    option("--oidc-issuer", metavar="URL", help="Also accept the JWTs of this OIDC provider."),
    option("--oidc-audience", metavar="TEXT", help="What their aud must include."),
    option(
        "--oidc-org-claim",
        default=OidcSettings.org_claim,
        metavar="CLAIM",
        help="The claim with the holder's organizations; a dot leads into an object.",
    ),
    option("--oidc-org", type=ORGANIZATION, help="Or the one organization of every JWT."),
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
        type=_RuleType(),
        multiple=True,
        help=f"Permissions for a JWT that has none: {FORM}. May be repeated.",
    ),
    option(
        "--oidc-groups-claim",
        default=OidcSettings.groups_claim,
        metavar="CLAIM",
        help="The claim with the holder's groups, for those rules.",
    ),
)


def take_oidc(options: dict[str, Any]) -> OidcSettings | None:
    """Remove these options from a command's. The provider becomes the default of `--issuer`."""
    source_of = click.get_current_context().get_parameter_source
    values = {name: options.pop(name) for name in list(options) if name.startswith("oidc_")}
    given: dict[str, Any] = {
        f"--{name.replace('_', '-')}": value.strip() if isinstance(value, str) else value
        for name, value in values.items()
        if source_of(name) is not ParameterSource.DEFAULT
    }
    if not given:
        return None
    for name, value in given.items():
        if not value:
            raise click.UsageError(f"{name} is empty")
    for needed in ("--oidc-issuer", "--oidc-audience"):
        if needed not in given:
            raise click.UsageError(f"{next(iter(given))} needs {needed}")
    if "--oidc-org" in given and "--oidc-org-claim" in given:
        raise click.UsageError("give --oidc-org or --oidc-org-claim, not both")
    fields = {name.removeprefix("--oidc-").replace("-", "_"): text for name, text in given.items()}
    try:
        settings = OidcSettings(rules=fields.pop("rule", ()), **fields)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--oidc-issuer") from None
    if source_of("issuer") is ParameterSource.DEFAULT:
        options["issuer"] = settings.issuer
    return settings
