"""JSON for programs, signed as Standard Webhooks."""

from collections.abc import Callable, Sequence

import msgspec

from tocsin.senders.connections import Connections, Share
from tocsin.senders.endpoint import Endpoint
from tocsin.senders.notices import Destination, Notice
from tocsin.senders.signatures import signed_headers
from tocsin.senders.wording import title_of
from tocsin.wire.alerts import WEBHOOK_TYPE_PREFIX, Webhook, WebhookData


class WebhookSender:
    def __init__(self, to: Destination, connections: Connections) -> None:
        self._to, self._endpoint = to, Endpoint(to.url)
        self._share = Share(connections, to.organization)

    async def send(self, notice: Notice, wall: Callable[[], int]) -> Sequence[str]:
        organization = self._to.organization
        title = title_of(notice, organization)
        alerts, report = list(notice.alerts), notice.report
        data = WebhookData(organization, title, alerts, notice.omitted, notice.counts, report)
        body = msgspec.json.encode(
            Webhook(WEBHOOK_TYPE_PREFIX + notice.occasion, notice.time, data)
        )
        async with self._share.connection():
            headers = signed_headers(self._to.secret or "", notice.id, wall() // 1000, body)
            await self._endpoint.post(body, {"content-type": "application/json", **headers})
        return ()
