"""Puts results into words. Every sentence about a result is made here, and no code reads one back."""

import numpy as np
import pyarrow as pa

from screenline.formats.chunks import TEXT, repeated
from screenline.models.model import RISKS
from screenline.scoring.results import STATUSES, Results
from screenline.scoring.wording.of_findings import Alert, alert, alerts, alerts_and_notes, notes
from screenline.scoring.wording.of_problems import problem, problem_column, problems
from screenline.scoring.wording.of_reasons import phrases, reasons
from screenline.scoring.wording.of_values import readings, value
from screenline.studies.columns import Column
from screenline.studies.definition import Study
from screenline.studies.findings import FLAGS

__all__ = [
    "RESULT",
    "Alert",
    "alert",
    "alerts",
    "in_words",
    "notes",
    "phrases",
    "problem",
    "problem_column",
    "problems",
    "readings",
    "reasons",
    "value",
    "with_facility",
]
RESULT = pa.schema(
    {
        "outcome": pa.string(),
        "flag": pa.string(),
        "status": pa.string(),
        "risk": pa.string(),
        "probability": pa.float64(),
        "alerts": pa.string(),
        "reasons": pa.string(),
        "problem": pa.string(),
        "model_version": pa.string(),
        "study_version": pa.string(),
        "notes": pa.string(),
        "baseline": pa.float64(),
        "contributions": pa.map_(pa.string(), pa.float64()),
        "findings": pa.string(),
    }
)
"""The columns of a result as users get it. `findings` is JSON."""


def in_words(
    study: Study,
    results: Results,
    columns: dict[str, Column],
    keys: pa.RecordBatch,
    explained: bool = True,
) -> pa.RecordBatch:
    """`keys` followed by `RESULT`. `columns` are the same records' values, as `study` reads them.

    Unless `explained`, the columns end at `notes`.
    """
    size, scored = len(results.level), results.scored
    unscored = None if np.count_nonzero(scored) == size else ~scored
    inputs = {name: columns[name] for name in results.inputs}
    alert_texts, note_texts = alerts_and_notes(study, results.findings)
    worded = {
        "outcome": repeated(results.outcome or None, TEXT, size),
        "flag": _named(FLAGS, results.level),
        "status": _named(STATUSES, results.status),
        "risk": _named((*RISKS, None), np.where(scored, results.risk, len(RISKS))),
        "probability": pa.array(results.probability, mask=unscored),
        "alerts": alert_texts,
        "reasons": reasons(study, inputs, scored, results.contributions, columns),
        "problem": problem_column(study, results.problems),
        "model_version": repeated(results.model_version, TEXT, size),
        "study_version": repeated(results.study_version, TEXT, size),
        "notes": note_texts,
    }
    if explained:
        worded |= {
            "baseline": pa.array(results.baseline, mask=unscored),
            "contributions": _named_contributions(results),
            "findings": results.findings.json,
        }
    return pa.RecordBatch.from_arrays([*keys.columns, *worded.values()], [*keys.schema.names, *worded])


def with_facility(words: pa.RecordBatch, names: pa.Array) -> pa.RecordBatch:
    """After `notes`, so that the columns of a file without facilities keep their places."""
    return words.add_column(words.schema.get_field_index("notes") + 1, "facility", names)


def _named(names: tuple[str | None, ...], indices: np.ndarray) -> pa.Array:
    if len(indices) == 1:
        return repeated(names[indices[0]], TEXT, 1)
    return pa.array(names, TEXT).take(indices)


def _named_contributions(results: Results) -> pa.MapArray:
    scored, width = results.scored, len(results.inputs)
    names = pa.array(results.inputs, pa.string()).take(
        np.tile(np.arange(width, dtype=np.int32), scored.sum())
    )
    offsets = np.concatenate(([0], scored.cumsum() * width)).astype(np.int32)
    numbers = results.contributions if scored.all() else results.contributions[scored]
    return pa.MapArray.from_arrays(offsets, names, numbers.ravel(), mask=pa.array(~scored))
