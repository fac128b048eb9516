"""Stored results in words, each by the version of the study that made it."""

from collections.abc import Iterable

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.formats.writers.results import rows_of
from screenline.scoring import wording
from screenline.scoring.results import KEYS
from screenline.store.catalog import Catalog
from screenline.store.engine.encoding import unpack_answers, unpack_results
from screenline.store.pipeline import results
from screenline.studies.checks import check
from screenline.studies.findings import Finding, Problem, problems_in
from screenline.studies.row_lists import distinct_rows


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """The columns of `wording.RESULT`, and the problems as data."""

    outcome: str | None
    flag: str
    status: str
    risk: str | None
    probability: float | None
    alerts: str | None
    notes: str | None
    reasons: str | None
    problem: str | None
    model_version: str | None
    study_version: str
    baseline: float | None
    contributions: dict[str, float] | None
    findings: tuple[Finding, ...]
    problems: tuple[Problem, ...]


class StoredResult(msgspec.Struct, frozen=True):
    """A result with the revision that it is of."""

    revision: int
    deployment: int
    person: int
    subject_id: str | None
    observed_at: str | None
    result: Result


def in_words(catalog: Catalog, rows: pa.RecordBatch) -> pa.RecordBatch:
    """The keys and `wording.RESULT`, for rows as `results.in_full` gives them, in their order."""
    if not len(rows):
        return pa.RecordBatch.from_pylist([], pa.schema([*rows.select(KEYS).schema, *wording.RESULT]))
    outcomes = pc.dictionary_encode(rows["outcome"]).indices
    kinds = rows["deployment"], outcomes, rows["with_model"].cast(pa.int8())
    examples, which = distinct_rows(column.to_numpy() for column in kinds)
    if len(examples) == 1:
        return _alike_in_words(catalog, rows)
    groups = [np.flatnonzero(which == group) for group in range(len(examples))]
    worded = pa.concat_batches([_alike_in_words(catalog, rows.take(places)) for places in groups])
    return worded.take(np.argsort(np.concatenate(groups)))


def stored_results(
    catalog: Catalog, connection: sa.Connection, revisions: Iterable[int], latest: bool
) -> list[StoredResult]:
    """These revisions' results, the newest first. With `latest`, only the current one for each outcome."""
    rows = results.in_full(connection, set(revisions), latest).sort_by(
        [("deployment", "descending"), ("outcome", "ascending")]
    )
    whose = rows.select(
        ["revision", "deployment", "person", "subject_id", "observed_at", "problems"]
    ).to_pylist()
    found = []
    for stored, worded in zip(whose, rows_of(in_words(catalog, rows)), strict=True):
        result = msgspec.convert(worded | {"problems": problems_in(stored.pop("problems"))}, Result)
        found.append(StoredResult(**stored, result=result))
    return found


def _alike_in_words(catalog: Catalog, rows: pa.RecordBatch) -> pa.RecordBatch:
    """For rows of one outcome, by one deployment."""
    deployment = catalog.deployment(rows["deployment"][0].as_py())
    study, outcome = deployment.study, rows["outcome"][0].as_py()
    version = deployment.models[outcome] if rows["with_model"][0].as_py() else None
    inputs = tuple(read.name for read in catalog.manifest(version).inputs) if version else ()
    columns = check(study, unpack_answers(rows["answers"])).columns
    return wording.in_words(study, unpack_results(rows, study, version, inputs), columns, rows.select(KEYS))
