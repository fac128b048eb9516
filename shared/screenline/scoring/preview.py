"""The dry run that the command, HTTP and the upload page share. It stores nothing."""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from screenline.formats.reading import Reading, Summary
from screenline.formats.summary import MOST_UNREAD, counted
from screenline.scoring import wording
from screenline.scoring.offline import BATCH
from screenline.scoring.results import STATUSES, Results
from screenline.scoring.scorer import Scorer
from screenline.studies.definition import Study
from screenline.studies.findings import FLAGS, Problem, problems_in
from screenline.studies.row_lists import Items

FIRST = 10


class ProblemRow(msgspec.Struct):
    row: int
    record_id: str
    status: str
    problem: str
    causes: tuple[Problem, ...] = ()
    """`problem` as data, which a page words for staff."""


class Preview(msgspec.Struct):
    """`counts` and `flags` are of records, by their worst result. Each adds up to `received`."""

    summary: Summary
    received: int = 0
    counts: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(STATUSES, 0))
    flags: dict[str, int] = msgspec.field(default_factory=lambda: dict.fromkeys(FLAGS[::-1], 0))
    opening_work: int = 0
    """How many records would be on the worklist."""
    to_correct: int = 0
    """How many are problem rows."""
    problems: list[ProblemRow] = []
    """The first few. They quote values, so unlike the summary they are only for the sender's eyes."""

    def add(self, study: Study, records: pa.RecordBatch, results: list[Results]) -> None:
        self.received += len(records)
        _tally(self.counts, STATUSES, [one.status for one in results])
        _tally(self.flags, FLAGS, [one.level for one in results])
        self.opening_work += int(np.any([one.opens_work for one in results], axis=0).sum())
        rows, statuses, problems = _first_to_correct(results)
        self.to_correct += len(rows)
        for place, row in enumerate(rows[: FIRST - len(self.problems)]):
            causes = problems_in(problems[place].as_py())
            number, record_id = records["row"][row].as_py(), records["record_id"][row].as_py()
            said = wording.problems(study, causes)
            self.problems.append(ProblemRow(number, record_id, STATUSES[statuses[place]], said, causes))

    def lines(self, most_unread: int = MOST_UNREAD) -> Iterator[str]:
        """The warnings, the counts and the notes, for a terminal."""
        yield from self.summary.warnings
        yield f"{counted(self.received, 'record')}: {_spell(self.counts)}."
        yield f"Flags: {_spell(self.flags)}."
        if self.received:
            yield f"For a worklist: {self.opening_work:,}. To correct: {self.to_correct:,}."
        yield from self.summary.notes
        yield from self.summary.unread_lines(most_unread)


def preview(reading: Reading, scorer: Scorer) -> Preview:
    report = Preview(reading.summary)
    for records in reading.batches(BATCH, narrow=True):
        report.add(scorer.study, records, scorer.results(records))
    return report


def problem_rows(study: Study, records: pa.RecordBatch, results: list[Results]) -> pa.RecordBatch:
    """The records that someone can correct, each with the problem of its first such result."""
    rows, _, problems = _first_to_correct(results)
    return records.take(rows).append_column(
        "problem", wording.problem_column(study, Items.from_json(problems))
    )


def _first_to_correct(results: list[Results]) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """The indices of the problem rows, and the status and the problems of each one's first such result."""
    to_correct = np.array([one.to_correct for one in results])
    rows = np.flatnonzero(to_correct.any(axis=0))
    places = to_correct.argmax(axis=0)[rows] * to_correct.shape[1] + rows
    statuses = np.concatenate([one.status for one in results])
    return rows, statuses[places], pa.concat_arrays([one.problems.json for one in results]).take(places)


def _tally(counts: dict[str, int], names: tuple[str, ...], ranks: list[np.ndarray]) -> None:
    for rank, count in enumerate(np.bincount(np.max(ranks, axis=0))):
        counts[names[rank]] += int(count)


def _spell(counts: dict[str, int]) -> str:
    return (
        ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count) or "none"
    )
