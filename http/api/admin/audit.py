"""Reading the audit trail."""

from itertools import islice

from msgspec.structs import astuple

from tocsin.actors.access.audit import Noted
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN, ORGANIZATION, PAGING, page, page_size
from tocsin.http.decoding import query_of, whole_number
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import admin as wire
from tocsin.wire.times import format_time

ROUTES = Routes()


@ROUTES.add(
    "GET /v1/admin/audit",
    "readAudit",
    ADMIN,
    parameters=[
        ORGANIZATION,
        doc.query("action", str, "Only actions that begin so, such as `token` or `watch.deleted`."),
        *PAGING,
    ],
    replies={200: doc.json(wire.AuditPage, "The newest first. `next` is null on the last page.")},
)
async def read(api: Api, request: Request, operator: Principal) -> Response:
    """Read who changed what, and when."""
    query = query_of(request)
    size, action, wanted = page_size(query), query.get("action", ""), query.get("organization")
    before = whole_number("after", query["after"], 0, 2**63) if query.get("after") else None
    entries = await api.actors.runtime.read(lambda: api.actors.audit.newest_first(before))
    chosen = (
        entry
        for entry in entries
        if wanted in (None, entry.note.organization) and entry.note.action.startswith(action)
    )
    found = [_view(entry) for entry in islice(chosen, size + 1)]
    return JSON_OK, encode_json(wire.AuditPage(*page(found, size, lambda it: str(it.number))))


def _view(entry: Noted) -> wire.AuditEntry:
    note, time = entry.note, format_time(entry.at)
    by = wire.Author(*astuple(note.by))
    return wire.AuditEntry(
        note.action, note.organization, note.name, note.detail, entry.number, time, by
    )
