"""Scores a reading with no database, for the command and for Python."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import Refused
from screenline.formats.chunks import each_distinct
from screenline.formats.mapping import Mapping, load_mapping
from screenline.formats.reading import Reading, read
from screenline.formats.writers.results import NESTED
from screenline.models.bundle import load_bundles, shipped_models
from screenline.models.model import Model
from screenline.scoring import frames
from screenline.scoring.results import KEYS, Results
from screenline.scoring.scorer import Scorer
from screenline.scoring.wording import with_facility
from screenline.studies.definition import Study
from screenline.studies.loading import load_study

if TYPE_CHECKING:
    from pandas import DataFrame

BATCH = 16_384
FRAME_BATCH = 65_536
"""A frame is in memory anyway, and a larger batch repeats less of the work on each distinct value."""


def scorer_for(study: Study, models: Iterable[str | Path | Model] = (), demo: bool = False) -> Scorer:
    """With the shipped models, except for the outcomes that these models or bundles are for."""
    given: list[Model] = []
    for source in models:
        given += [source] if isinstance(source, Model) else load_bundles(Path(source))
    chosen = {model.manifest.outcome: model for model in given}
    if len(chosen) < len(given):
        raise Refused("two of the models are for the same outcome: give one for each")
    shipped = shipped_models(study) if set(study.outcomes) - set(chosen) else {}
    return Scorer(study, shipped | chosen, demo)


class Scored(NamedTuple):
    records: pa.RecordBatch
    results: list[Results]
    """For each outcome."""
    words: pa.RecordBatch
    """A row for each record and outcome, with only the keys that the file has."""


def scored(reading: Reading, scorer: Scorer, size: int = BATCH, explained: bool = True) -> Iterator[Scored]:
    """Batch by batch. A file without records gives one empty batch."""
    summary = reading.summary
    batches = (
        reading.batches(size, narrow=True)
        if summary.received
        else [pa.RecordBatch.from_pylist([], reading.schema)]
    )
    keys = [key for key in KEYS if key not in summary.absent_keys]
    for records in batches:
        results, words = scorer.results_and_words(records, keys, explained)
        if summary.has_facilities:
            names = each_distinct(records["_facility"], lambda code: reading.facility_names.get(code, code))
            words = with_facility(words, names.take(np.arange(len(records)).repeat(len(results))))
        yield Scored(records, results, words)


def score_frame(
    study: str | Path | Study,
    frame: "DataFrame",
    mapping: str | Path | Mapping | None,
    models: Iterable[Any],
    demo: bool,
    contributions: bool,
) -> "DataFrame":
    study = study if isinstance(study, Study) else load_study(study)
    scorer = scorer_for(study, models, demo)
    with read(study, frame, load_mapping(mapping) if isinstance(mapping, str | Path) else mapping) as reading:
        batches = [
            (batch.records["row"].to_numpy(), batch.words)
            for batch in scored(reading, scorer, FRAME_BATCH, contributions)
        ]
    table = pa.Table.from_batches([words for _, words in batches])
    positions = np.concatenate([rows for rows, _ in batches]).repeat(len(study.result_outcomes)) - 1
    if contributions:
        inputs = (read.name for model in scorer.models.values() for read in model.manifest.inputs)
        for name in dict.fromkeys(inputs):
            table = table.append_column(
                f"contribution_{name}", pc.map_lookup(table["contributions"], name, "first")
            )
        table = table.drop_columns(NESTED)
    results = frames.with_index_of(frame, frames.as_frame(table), positions)
    summary = reading.summary
    results.attrs |= {"notes": summary.notes + summary.unread_lines(), "warnings": summary.warnings}
    return results
