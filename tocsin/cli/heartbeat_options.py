"""`serve`'s options for being monitored itself."""

import click

from tocsin.cli.options import Duration, option, together


def _url(_context: click.Context, _option: click.Parameter, url: str | None) -> str | None:
    if url is None:
        return None
    from tocsin.senders.endpoint import check_http_url

    try:
        check_http_url(url.strip())
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return url.strip()


heartbeat_options = together(
    option("--heartbeat-url", callback=_url, metavar="URL", help="POST to it while ready."),
    option(
        "--heartbeat-every",
        type=Duration(0.1, 86_400),
        default="1m",
        callback=lambda _context, _option, seconds: round(seconds * 1000),
        help="How often to do that.",
    ),
)
