"""The dry run that the command, HTTP and the upload page share. It stores nothing."""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.formats.chunks import mask, tally
from screenline.formats.reading import Reading, Summary
from screenline.formats.summary import counted
from screenline.scoring.offline import scored
from screenline.scoring.scorer import STATUSES, Scorer
from screenline.studies.rules import FLAGS

FIRST = 10


class Problem(msgspec.Struct):
    row: int
    record_id: str
    status: str
    problem: str


class Preview(msgspec.Struct):
    """`counts` and `flags` each add up to `results`: one for each record received and each outcome."""

    summary: Summary
    results: int = 0
    counts: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(STATUSES, 0))
    flags: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(FLAGS[::-1], 0))
    problems: list[Problem] = []
    """The first few. They quote values, so unlike the summary they are only for the sender's eyes."""

    def add(self, records: pa.RecordBatch, results: pa.RecordBatch) -> None:
        self.results += len(results)
        for counts, name in ((self.counts, "status"), (self.flags, "flag")):
            for value, count in tally(results[name]):
                counts[value] += count
        if room := FIRST - len(self.problems):
            first = problem_rows(records, results).select(Problem.__struct_fields__)[:room]
            self.problems += [Problem(**row) for row in first.to_pylist()]

    def lines(self) -> Iterator[str]:
        """The counts and the notes, for a terminal."""
        records = counted(self.summary.received, "record")
        yield f"{records}, {counted(self.results, 'result')}: {_spell(self.counts)}."
        yield f"Flags: {_spell(self.flags)}."
        yield from self.summary.notes


def preview(reading: Reading, scorer: Scorer) -> Preview:
    report = Preview(reading.summary)
    for records, results in scored(reading, scorer):
        report.add(records, results)
    return report


def problem_rows(records: pa.RecordBatch, results: pa.RecordBatch) -> pa.RecordBatch:
    """The records that are invalid or lack a score, each with the status and problem of its first such result."""
    outcomes = len(results) // max(1, len(records))
    unscored = np.flatnonzero(mask(pc.is_in(results["status"], pa.array(["invalid", "not_scored"]))))
    rows, first = np.unique(unscored // max(1, outcomes), return_index=True)
    why = results.select(["status", "problem"]).take(unscored[first])
    return records.take(rows).append_column("status", why["status"]).append_column("problem", why["problem"])


def _spell(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
