"""Where the log goes, and in what form."""

import logging


def configure_logging() -> None:
    """Libraries stay at warnings: some of them log URLs, and ours hold secrets."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("tocsin").setLevel(logging.INFO)
