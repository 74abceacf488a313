"""JSON for programs, signed as Standard Webhooks."""

import hmac
import os
from base64 import b64decode, b64encode

import msgspec

from tocsin.actors.alerts.notices import Notice
from tocsin.actors.alerts.outbound import Endpoint
from tocsin.actors.alerts.targets import Target
from tocsin.actors.alerts.wording import title_of
from tocsin.wire.alerts import WEBHOOK_TYPE_PREFIX, Webhook, WebhookData

_PREFIX = "whsec_"


def new_secret() -> str:
    return _PREFIX + b64encode(os.urandom(32)).decode()


def signing_key(secret: str) -> bytes:
    try:
        key = b64decode(secret.removeprefix(_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not 24 <= len(key) <= 64:
        raise ValueError(f"write it as {_PREFIX} and 24 to 64 bytes in base64")
    return key


class WebhookSender:
    def __init__(self, target: Target) -> None:
        self._target, self._endpoint = target, Endpoint(target.url)

    async def send(self, notice: Notice, now: int) -> None:
        organization = self._target.organization
        title = title_of(notice, organization)
        data = WebhookData(organization, title, list(notice.alerts), notice.omitted, notice.counts)
        body = msgspec.json.encode(
            Webhook(WEBHOOK_TYPE_PREFIX + notice.occasion, notice.time, data)
        )
        timestamp = str(now // 1000)
        signed = f"{notice.id}.{timestamp}.".encode() + body
        signature = hmac.digest(signing_key(self._target.secret or ""), signed, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": notice.id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        await self._endpoint.call("POST", body, headers)

    async def aclose(self) -> None:
        await self._endpoint.aclose()
