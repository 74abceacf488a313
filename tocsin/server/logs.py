"""The log: one line for each record, as text or JSON, on standard error."""

import json
import logging
import re
import sys
import threading
from types import TracebackType

from tocsin.wire.notifications import RANDOM_UUID_FORM
from tocsin.wire.output import MASK, mask_credentials
from tocsin.wire.times import format_time

FORMATS = ("text", "json")
LEVELS = ("debug", "info", "warning", "error")

# Tocsin logs no secret on purpose, but an exception's text may quote anything.
_KEY = re.compile(RANDOM_UUID_FORM, re.IGNORECASE)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self._fields(record))

    def _fields(self, record: logging.LogRecord) -> dict[str, str]:
        fields = {
            "time": format_time(int(record.created * 1000)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _masked(record.getMessage()),
        }
        if record.exc_info:
            fields["exception"] = _masked(self.formatException(record.exc_info))
        return fields


class _Text(_Json):
    def format(self, record: logging.LogRecord) -> str:
        time, level, logger, *texts = self._fields(record).values()
        return f"{time} {level.upper()} {logger}: {_escape(' | '.join(texts))}"


def _masked(text: str) -> str:
    return mask_credentials(_KEY.sub(MASK, text) if text.count("-") >= 4 else text)


def _escape(text: str) -> str:
    """Nothing in it can end the line, steer a terminal or pass for an escape."""
    if text.isprintable() and "\\" not in text:
        return text
    return "".join(
        each if each.isprintable() and each != "\\" else each.encode("unicode_escape").decode()
        for each in text
    )


def configure_logging(format: str = "text", level: str = "info") -> None:
    """Libraries stay at warnings or above: some of them log URLs, and ours hold secrets."""
    # No line shows its source, thread or process, and finding them is much of a record's cost.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if format == "json" else _Text())
    threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(handlers=[handler], level=max(threshold, logging.WARNING))
    logging.getLogger("tocsin").setLevel(threshold)
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda it: _log_uncaught(it.exc_type, it.exc_value, it.exc_traceback)


def _log_uncaught(
    type: type[BaseException], error: BaseException | None, traceback: TracebackType | None
) -> None:
    logging.getLogger("tocsin").critical("uncaught %s", type.__name__, exc_info=error)
