"""The option that lets other sites' pages call the server."""

from collections.abc import Sequence

import click

from tocsin.cli.options import option


def _origins(
    _context: click.Context, _option: click.Parameter, given: Sequence[str]
) -> tuple[str, ...]:
    return tuple(_origin(text) for each in given for text in each.replace(",", " ").split())


def _origin(text: str) -> str:
    """As a browser sends it: in lower case and ASCII, with no default port and no final slash."""
    import httpx  # which --help can do without

    if text == "*":
        return text
    try:
        url = httpx.URL(text.lower())
        origin = f"{url.scheme}://{url.netloc.decode()}"
        bare = url.raw_path == b"/" and not (url.userinfo or url.fragment)
        if url.scheme and url.host and bare and "*" not in text:
            return origin
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise click.BadParameter(
        f"{text!r} is not an origin: give a scheme, a whole host name and maybe a port,"
        " as in https://app.example.org"
    )


cors_option = option(
    "--cors-origin",
    "cors_origins",
    multiple=True,
    callback=_origins,
    metavar="ORIGIN",
    help="Let pages of this origin call the API, or of any with '*'. Repeatable.",
)
