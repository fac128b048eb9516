"""Structured logs: one JSON object a line, with ids and never a person's answers."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

from screenline.errors import ScreenlineError

FIELDS = ("upload", "batch", "rescoring", "study", "district", "records")
"""What `extra=` may add to a line."""


def cause(error: BaseException) -> str:
    """What went wrong, safe to store: a library's own message may quote values, so only its place is given."""
    if isinstance(error, ScreenlineError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" in {_place(frame)}" for frame in frames)


def _place(frame: traceback.FrameSummary) -> str:
    return f"{frame.name} ({Path(frame.filename).name}:{frame.lineno})"


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        } | {name: getattr(record, name) for name in FIELDS if hasattr(record, name)}
        if record.exc_info and (error := record.exc_info[1]):
            line |= {
                "cause": cause(error),
                "trace": list(map(_place, traceback.extract_tb(error.__traceback__))),
            }
        return json.dumps(line)


def start_logging() -> None:
    """Libraries log only warnings: at lower levels some of them print message bodies."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("screenline").setLevel(logging.INFO)
