"""The routes of the dashboard."""

from tocsin.http.api.server.identity import Identity
from tocsin.http.openapi.model import Operation, Parameter, Reply, error, json, text

_UNCHANGED = Reply("It is the one that If-None-Match names.")
_TO_THE_PAGE = text("On to `ui/`.")
_FILES = dict.fromkeys(("text/html", "text/css", "text/javascript", "image/svg+xml"), str)

DASHBOARD = (
    Operation(
        "land",
        "GET /",
        "Lead a browser to the dashboard",
        {302: _TO_THE_PAGE, 404: error("The caller does not accept text/html.")},
    ),
    Operation("addSlash", "GET /ui", "Lead to the dashboard", {302: _TO_THE_PAGE}),
    Operation(
        "getDashboard",
        "GET /ui/",
        "The dashboard",
        {200: Reply("Its page.", {"text/html": str}), 304: _UNCHANGED},
    ),
    Operation(
        "getDashboardFile",
        "GET /ui/<file>",
        "A file of the dashboard",
        {200: Reply("The file.", _FILES), 304: _UNCHANGED, 404: text("There is no such file.")},
        parameters=[Parameter("file", "path", str, "As the page names it.")],
        refuses_in_text=True,
    ),
    Operation(
        "whoAmI",
        "GET /v1/whoami",
        "Tell a token's holder what it allows",
        {200: json(Identity, "Its subject, and its permissions in each organization.")},
        permissions=(),
        in_organization=False,
    ),
)
