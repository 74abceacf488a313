"""`serve`'s options for a machine with no shell, where nobody could read admin.token."""

import re
from typing import Any

import click

from tocsin.cli.options import option, together
from tocsin.cli.text_file import read_text

# The characters of a bearer token, and enough of them that a fast hash is protection.
_FORM = re.compile(r"[!-~]{20,1000}")


admin_token_options = together(
    option(
        "--admin-token",
        help="The first admin token, in place of a new one in admin.token."
        " TOCSIN_ADMIN_TOKEN keeps it out of the process list.",
    ),
    option("--admin-token-file", type=click.File("rb"), help="Or a file that holds it."),
)


def take_admin_token(options: dict[str, Any]) -> str | None:
    """Remove these options from a command's. No error quotes the token."""
    text: str | None = options.pop("admin_token")
    if file := options.pop("admin_token_file"):
        if text is not None:
            raise click.UsageError("give --admin-token or --admin-token-file, not both")
        try:
            text = read_text(file)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--admin-token-file") from None
    if text is None:
        return None
    if not _FORM.fullmatch(text.strip()) or text.strip().endswith(".token"):
        raise click.UsageError(
            "the admin token must be 20 to 1,000 random ASCII characters without spaces,"
            " such as `openssl rand -hex 32` prints"
        )
    return text.strip()
