"""Every route."""

from tocsin.http.exchange import Route
from tocsin.http.operations import delivery, events, health, inspection, keys, subscriptions

ROUTES: tuple[Route, ...] = (
    *keys.ROUTES,
    *events.ROUTES,
    *delivery.ROUTES,
    *subscriptions.ROUTES,
    *inspection.ROUTES,
    *health.ROUTES,
)
