"""The admin routes, which are also all that a command can reach through `--data`."""

from tocsin.http.api.admin import audit, grants, organizations, subscriptions, targets, tokens

ROUTES = [
    *tokens.ROUTES,
    *grants.ROUTES,
    *targets.ROUTES,
    *organizations.ROUTES,
    *subscriptions.ROUTES,
    *audit.ROUTES,
]
