"""A backup, over HTTP."""

import logging

from tocsin.actors.refusals import Unavailable
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import Download, Response
from tocsin.http.routing import Routes
from tocsin.persistence.archives import archive_of

log = logging.getLogger(__name__)

ROUTES = Routes()

_TAR = "application/octet-stream"  # generated clients would drop a reply of application/x-tar


@ROUTES.add(
    "GET /v1/admin/backup",
    "getBackup",
    ADMIN,
    replies={200: doc.Reply("The files of a data directory, as a tar archive.", {_TAR: bytes})},
)
async def backup(api: Api, request: Request, operator: Principal) -> Response:
    """Download a backup.

    It has every write that was acknowledged before the request, so also every key and every alert
    target's URL. `tocsin restore` takes it as it is.
    """
    runtime, author = api.actors.runtime, operator.author
    try:
        await runtime.ask(*api.actors.audit.entry(author, "backup.taken", "", ""))
    except Unavailable:  # the disk takes no writes, and then a backup is needed most
        log.warning("%r takes a backup, which the audit trail cannot record", author.subject)
    return Download(_TAR, archive_of(runtime.store)), b""
