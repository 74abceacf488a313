"""The admin routes, which are also all that a command can reach through `--data`."""

from dataclasses import replace

from tocsin.actors.refusals import Invalid
from tocsin.http.api.admin import (
    apply,
    audit,
    backup,
    cluster,
    grants,
    organizations,
    prune,
    subscriptions,
    targets,
    tokens,
)
from tocsin.http.decoding import parameters
from tocsin.http.exchange import Api, Outcome, Request, Route


def _with_strict_query(route: Route) -> Route:
    """Refuses unknown parameters: with a misspelt `dry_run` ignored, the run would be real."""
    known = route.description.query_names

    def operate(api: Api, request: Request) -> Outcome:
        for name, _ in parameters(request.query):
            if name not in known and name != "_":  # the usual cache buster
                route.access.admit(api.gate, request.headers)  # 401 and 403 come first
                advice = f"this route takes {', '.join(known) or 'none'}"
                raise Invalid("parameter_invalid", f"unknown parameter {name[:40]!r}; {advice}")
        return route.operation(api, request)

    return replace(route, operation=operate)


_PARTS = tokens, grants, targets, organizations, subscriptions, prune, backup, audit, apply, cluster
ROUTES = [_with_strict_query(route) for part in _PARTS for route in part.ROUTES]
