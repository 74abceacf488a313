"""The body of a signal, which is the job's output."""

from werkzeug.http import parse_options_header

from tocsin.actors.refusals import Invalid
from tocsin.actors.watches.output import stored_output
from tocsin.http.api.keys.inputs import any_key
from tocsin.http.exchange import Api, Request
from tocsin.wire.output import MASK, OutputTail

# A signal counts whatever its body's size; past this, without its output.
MOST_BODY_BYTES = 64 * 2**20


def output_tail(api: Api, request: Request) -> OutputTail | None:
    """What collects the end of the body. None without a watch, so that the body is dropped."""
    try:
        if any_key(request.values[0]) not in api.actors.keys.watchers:
            return None
    except Invalid:  # the operation says so, once the body has been read
        return None
    return tail_for(request)


def tail_for(request: Request) -> OutputTail:
    content_type, content_encoding = (
        request.headers.get(name, b"").decode("latin-1")
        for name in (b"content-type", b"content-encoding")
    )
    return OutputTail(parse_options_header(content_type)[1].get("charset"), content_encoding)


def output_of(api: Api, request: Request) -> tuple[bytes | None, bool]:
    """What the watch is to store, and whether that lacks anything. The route needs a tail."""
    if not request.body:
        return None, request.body is None
    keys, text = api.actors.keys, request.body.decode()
    for ping_key in _ping_keys(api, request.values[0]):
        text = text.replace(ping_key, MASK)
    return stored_output(text, lambda key: key in keys.watchers or keys.get(key) is not None)


def _ping_keys(api: Api, key: bytes) -> tuple[str, ...]:
    """The ping keys of the organization that `key` belongs to, as a watch's or as a ping key."""
    ping_keys = api.actors.ping_keys
    organization = ping_keys.by_key.get(key)
    if organization is None and ping_keys.by_key:
        watch = api.actors.watches.with_key(any_key(key))
        organization = None if watch is None else watch.organization
    return ping_keys.of(organization).ping_keys if organization else ()
