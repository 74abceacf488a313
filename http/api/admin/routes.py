"""The admin routes, which are also all that a command can reach through `--data`."""

from tocsin.http.api.admin import audit, grants, organizations, subscriptions, tokens

ROUTES = [
    *tokens.ROUTES,
    *grants.ROUTES,
    *organizations.ROUTES,
    *subscriptions.ROUTES,
    *audit.ROUTES,
]
