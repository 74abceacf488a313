"""The routes of the pings, and those of the management API."""

from tocsin.http.api.healthchecks import badges, checks, ping_key, pings, records

PINGS = pings.ROUTES + ping_key.ROUTES
MANAGEMENT = checks.ROUTES + records.ROUTES + badges.ROUTES
