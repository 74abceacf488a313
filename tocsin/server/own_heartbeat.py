"""Pings another monitor while this server is healthy, so that its own death is noticed."""

import logging

import trio

from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import SECOND
from tocsin.http.api.server.health import check_ready
from tocsin.http.exchange import Api
from tocsin.senders.notices import NotDelivered

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5


async def ping_while_ready(api: Api, url: str | None, every: int) -> None:
    """A POST, since a GET of another Tocsin's key would succeed and be no beat."""
    if url is None:
        return
    from tocsin.senders.endpoint import Endpoint  # loads httpx

    monitor, complaint = Endpoint(url), None
    while True:
        began, pause = trio.current_time(), min(every / SECOND, _RETRY_SECONDS)
        try:
            check_ready(api, keys_only=False)
            await monitor.post(b"")
        except Unavailable:
            pass  # not ready, so the monitor is meant to hear nothing
        except NotDelivered as error:
            if complaint != str(error):
                log.warning("the ping to --heartbeat-url failed: %s", error)
            complaint = str(error)
        else:
            complaint, pause = None, every / SECOND
        await trio.sleep_until(began + pause)
