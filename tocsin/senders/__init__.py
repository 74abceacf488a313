"""Takes a notice to a webhook or a service. It knows nothing of actors, and needs no disk.

httpx and Apprise are loaded on first use, since many servers can do without one or both.
"""

from tocsin.senders.alertmanager import AlertmanagerSender, http_url
from tocsin.senders.connections import Connections
from tocsin.senders.notices import ALERTMANAGER, WEBHOOK, Destination, Sender, kind_of
from tocsin.senders.service_urls import check_service_url
from tocsin.senders.services import ServiceSender

MOST_URL_CHARACTERS = 4_096


def check_url(url: str) -> None:
    """Raise a ValueError, which does not quote the URL, unless a sender could use it."""
    if not url.isprintable() or len(url) > MOST_URL_CHARACTERS:
        raise ValueError(f"it must be one line of at most {MOST_URL_CHARACTERS:,} characters")
    if "://" not in url or not kind_of(url).isalnum():
        raise ValueError("it must begin with a scheme, such as https://, mailtos:// or slack://")
    if kind_of(url) in (WEBHOOK, *ALERTMANAGER):
        from tocsin.senders.endpoint import check_http_url

        check_http_url(url if kind_of(url) == WEBHOOK else http_url(url))
    else:
        check_service_url(url)


def sender_for(connections: Connections, destination: Destination) -> Sender:
    if kind_of(destination.url) in ALERTMANAGER:
        return AlertmanagerSender(destination, connections)
    if kind_of(destination.url) != WEBHOOK:
        return ServiceSender(destination, connections)
    from tocsin.senders.webhooks import WebhookSender

    return WebhookSender(destination, connections)
