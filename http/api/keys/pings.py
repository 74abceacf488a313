"""A request as the ping that a watch takes."""

from typing import Literal

from tocsin.actors.keys import NO_ID, Ping
from tocsin.http.api.keys.origin import origin_of
from tocsin.http.api.keys.output import output_of
from tocsin.http.exchange import Api, Request


def ping_message(
    api: Api,
    request: Request,
    kind: Literal["start", "success", "failure", "log"],
    exit_code: int | None = None,
    run: str = NO_ID,
) -> Ping:
    """For a route that reads its body with an `output_tail`."""
    output, cut = output_of(api, request)
    text = request.body.decode() if request.body else ""
    return Ping(kind, origin_of(api, request), run, exit_code, output, cut, text)
