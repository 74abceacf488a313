"""Every route."""

from tocsin.http.dashboard import files, identity
from tocsin.http.exchange import Route
from tocsin.http.metrics import route as metrics
from tocsin.http.openapi import document as openapi
from tocsin.http.operations import alerts, delivery, events, health, inspection, keys, subscriptions
from tocsin.http.watches import bulk, listing, pings, public, single

ROUTES: tuple[Route, ...] = (
    *keys.ROUTES,
    *events.ROUTES,
    *delivery.ROUTES,
    *subscriptions.ROUTES,
    *inspection.ROUTES,
    *single.ROUTES,
    *listing.ROUTES,
    *bulk.ROUTES,
    *pings.ROUTES,
    *public.ROUTES,
    *alerts.ROUTES,
    *health.ROUTES,
    *metrics.ROUTES,
    *openapi.ROUTES,
    *identity.ROUTES,
    *files.ROUTES,
)
