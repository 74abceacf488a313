"""The admin routes, which are also all that a command can reach through `--data`."""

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

ROUTES = [
    *tokens.ROUTES,
    *grants.ROUTES,
    *targets.ROUTES,
    *organizations.ROUTES,
    *subscriptions.ROUTES,
    *prune.ROUTES,
    *backup.ROUTES,
    *audit.ROUTES,
    *apply.ROUTES,
    *cluster.ROUTES,
]
