"""The routes that are about the server itself."""

from typing import Any, Literal

from tocsin.http.openapi.model import Operation, Reply, json, query, text

SERVER = (
    Operation("live", "GET /health/live", "Whether the process answers", {204: Reply("It does.")}),
    Operation(
        "ready",
        "GET /health/ready",
        "Whether the server can do its work",
        about="503 while it is stopping, the disk refuses writes, or the broker is out of reach.",
        parameters=[query("for", Literal["keys"], "Leave the broker out of it.")],
        replies={204: Reply("It can.")},
    ),
    Operation(
        "getMetrics",
        "GET /metrics",
        "Metrics for Prometheus",
        permissions=["metrics"],
        in_organization=False,
        replies={200: text("Those of the whole process, in the text exposition format.")},
    ),
    Operation(
        "getOpenApi",
        "GET /openapi.json",
        "This document",
        {200: json(dict[str, Any], "In OpenAPI 3.1.")},
    ),
)
