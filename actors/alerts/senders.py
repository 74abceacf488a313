"""Which sender a URL gets. A server with no webhook never loads httpx."""

from tocsin.actors.alerts.notices import Sender
from tocsin.actors.alerts.services import ServiceSender, check_service_url
from tocsin.actors.alerts.targets import WEBHOOK, Target, kind_of

MOST_URL_CHARACTERS = 4_096


def check_url(url: str) -> None:
    """Raise a ValueError, which does not quote the URL, unless a sender could use it."""
    if not url.isprintable() or len(url) > MOST_URL_CHARACTERS:
        raise ValueError(f"it must be one line of at most {MOST_URL_CHARACTERS:,} characters")
    if "://" not in url or not kind_of(url).isalnum():
        raise ValueError("it must begin with a scheme, such as https://, mailtos:// or slack://")
    if kind_of(url) == WEBHOOK:
        from tocsin.actors.alerts.outbound import check_http_url

        check_http_url(url)
    else:
        check_service_url(url)


def sender_for(target: Target) -> Sender:
    if target.kind != WEBHOOK:
        return ServiceSender(target)
    from tocsin.actors.alerts.webhooks import WebhookSender

    return WebhookSender(target)
