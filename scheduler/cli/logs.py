"""Log lines on stderr, as text or JSON."""

import json
import logging
import sys
import time

from scheduler.cli.output import printable
from scheduler.units import format_time


class _Text(logging.Formatter):
    """Formats a log record as a line for people."""

    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return f"{moment} {level}{printable(record.getMessage())}"


class _Json(logging.Formatter):
    """Formats a log record as a line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": format_time(record.created),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        return json.dumps(line | getattr(record, "fields", {}))


class _Stderr(logging.Handler):
    """Writes log lines to whatever standard error is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a live display swaps it to print above itself.
        print(self.format(record), file=sys.stderr, flush=True)


def start_logging(log_format: str) -> None:
    handler = _Stderr()
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    log = logging.getLogger("recrawl")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
