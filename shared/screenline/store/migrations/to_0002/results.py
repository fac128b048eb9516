"""Narrows each result to its data."""

import struct

import pyarrow as pa
import sqlalchemy as sa

from screenline.store.engine import bulk
from screenline.store.engine.encoding import unpack_answers
from screenline.store.migrations.to_0002 import schema, sentences
from screenline.store.migrations.to_0002.work import Work
from screenline.studies.checks import check
from screenline.studies.definition import Study
from screenline.studies.loading import parse_study
from screenline.studies.rules import fire

LEVELS = {"none": 0, "unknown": 1, "review": 2, "urgent": 3}
STATUSES = {"scored": 0, "not_scored": 2, "not_eligible": 3, "invalid": 4}
RISKS = {"low": 0, "mid": 1, "high": 2, None: None}
OLD = (
    "SELECT record, outcome, release, flag, status, risk, probability, alerts, problem, model_version, study_version, "
    "baseline, contributions, CASE WHEN alerts IS NULL THEN '{}' ELSE answers END AS answers "
    "FROM old_results JOIN old_records ON id = record WHERE record > :after AND record <= :last"
)


def copy(work: Work) -> None:
    studies = {version: parse_study(text) for version, text in work.run("SELECT version, text FROM studies")}
    for bounds in work.ranges("old_results", "record", "results"):
        old = work.run(OLD, **bounds).all()
        for version in {row.study_version for row in old}:
            rows = _narrowed(studies[version], [row for row in old if row.study_version == version])
            bulk.insert(work.connection, schema.results, rows)


def _narrowed(study: Study, old: list[sa.Row]) -> pa.RecordBatch:
    records = unpack_answers(pa.array([row.answers for row in old]))
    fired_today = fire(study, check(study, records).columns, records)[1].to_pylist()
    rows = [
        {
            "revision": row.record,
            "outcome": row.outcome,
            "deployment": row.release,
            "with_model": row.model_version is not None,
            "level": LEVELS[row.flag],
            "opens_work": row.flag != "none",
            "status": STATUSES[row.status],
            "risk": RISKS[row.risk],
            "probability": row.probability,
            "findings": sentences.findings(study, row.alerts, fired),
            "problems": sentences.problems(study, row.problem),
            "explanation": None
            if row.contributions is None
            else struct.pack("<d", row.baseline) + row.contributions,
        }
        for row, fired in zip(old, fired_today, strict=True)
    ]
    return pa.RecordBatch.from_pylist(rows)
