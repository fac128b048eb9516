"""Every metric's name, type, labels and meaning. The reference in docs/monitoring.md is held equal to this."""

from enum import Enum
from typing import NamedTuple

OWNER = ("district", "study")
MODEL = (*OWNER, "outcome", "version")


class Metric(Enum):
    """A member's name, in lower case after `screenline_`, is the metric's."""

    SOURCE_UP = "gauge", ("source",), "1 if `database` or `kafka` answered this scrape in time, else 0."

    RECORDS_TOTAL = "counter", (*OWNER, "status"), "Records of uploads, by the status of their first result."
    RECORDS_FLAGGED_TOTAL = "counter", (*OWNER, "level"), "The same records, by their flag."
    UPLOAD_TO_FLAG_SECONDS = "histogram", ("study",), "Time from a record's arrival to its stored result."
    FLAGS = "gauge", (*OWNER, "level", "state"), "Flags on the worklist, and closed ones."
    UNACKNOWLEDGED_URGENT_AGE_SECONDS = (
        "gauge",
        OWNER,
        "Age of the oldest urgent flag that no one has acknowledged; 0 without one.",
    )
    LAST_UPLOAD_TIMESTAMP_SECONDS = "gauge", ("district",), "When the district last sent a new file."

    BACKLOG_UPLOADS = "gauge", ("study",), "Accepted uploads that still lack results."
    BACKLOG_AGE_SECONDS = "gauge", ("study",), "Age of the oldest of them; 0 without one."
    BACKLOG_BATCHES = "gauge", ("study",), "Stored batches, of uploads or a rescoring, that wait for results."
    CONSUMER_LAG_MESSAGES = "gauge", ("group", "topic"), "Kafka messages that a group has yet to commit."
    FAILED_BATCHES = "gauge", ("study",), "Batches that were set aside and have not been retried."
    DEAD_LETTERS_TOTAL = "counter", (), "Kafka messages that could not be read."
    LAST_RESCORING_TIMESTAMP_SECONDS = "gauge", ("study",), "When a rescoring last ended; 0 if none has."
    MODEL_INFO = (
        "gauge",
        ("study", "outcome", "version", "origin", "role"),
        "1 for each model whose role is `serving` or `shadow`.",
    )

    def __init__(self, kind: str, labels: tuple[str, ...], meaning: str) -> None:
        self.kind, self.labels, self.meaning = kind, labels, meaning
        self.exposed = f"screenline_{self.name.lower()}"


class Buckets(NamedTuple):
    """A histogram's value."""

    cumulative: list[tuple[str, float]]
    total: float


Sample = tuple[Metric, tuple[str, ...], float | Buckets]
"""A metric, its labels' values, and its value."""
