"""Every route."""

from tocsin.http.api.healthchecks import pings
from tocsin.http.api.keys import signals
from tocsin.http.api.notifications import delivery, events, inspection, subscriptions
from tocsin.http.api.server import health, identity, metrics
from tocsin.http.api.watches import alerts, bulk, listing, public, single
from tocsin.http.dashboard import files
from tocsin.http.exchange import Route
from tocsin.http.openapi import document as openapi

ROUTES: tuple[Route, ...] = (
    *signals.ROUTES,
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
