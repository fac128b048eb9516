"""Results as flags need them: with whose they are, of when, and whether that is recent enough to open one."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.care.flag_policy import Evidence
from screenline.care.visit_dates import AHEAD, first_day
from screenline.formats.chunks import mask
from screenline.store.care import visits
from screenline.store.pipeline import results
from screenline.studies.findings import NONE, findings_in
from screenline.usecases.context import Context

COLUMNS = (
    "visit",
    "outcome",
    "revision",
    "deployment",
    "level",
    "opens_work",
    "findings",
    "problems",
    "rescored",
)
"""`rescored` is set where the values are not new."""


def of_visits(connection: sa.Connection, ids: Iterable[int]) -> pa.RecordBatch:
    return of_revisions(connection, results.scored_revisions(connection, np.fromiter(set(ids), np.int64)))


def of_revisions(connection: sa.Connection, scored: pa.RecordBatch) -> pa.RecordBatch:
    """`scored` has a `visit` and a `revision`."""
    rows = results.in_brief(connection, scored["revision"].to_numpy())
    added = {
        "visit": scored["visit"].take(pc.index_in(rows["revision"], scored["revision"])),
        "opens_work": rows["opens_work"].cast(pa.bool_()),
        "rescored": pa.repeat(False, len(rows)),
    }
    return pa.record_batch({name: added[name] if name in added else rows[name] for name in COLUMNS})


def with_dates(context: Context, connection: sa.Connection, rows: pa.RecordBatch) -> pa.RecordBatch:
    """Adds each result's person, facility and local time, and what that time allows."""
    settings, now, ids = context.settings, context.local_now(), rows["visit"].to_numpy()
    known = visits.who_and_when(connection, rows["revision"].to_numpy())
    known = known.take(pc.index_in(rows["revision"], known["revision"]))
    times = known["local_time"].to_numpy()
    too_old = times < np.datetime64(first_day(now, settings.worklist_days))
    may_open = ~too_old
    # The past must not flood the present: a rescoring opens flags only on a person's latest visit, if recent.
    if (rescored := mask(rows["rescored"])).any():
        may_open &= ~rescored | (times >= np.datetime64(first_day(now, settings.rescore_days)))
        superseded = visits.superseded(connection, ids[rescored & may_open], now + AHEAD)
        may_open &= ~(rescored & np.isin(ids, superseded))
    added = {"too_old": too_old, "may_open": may_open, "ahead": times > np.datetime64(now + AHEAD)}
    columns = {name: rows[name] for name in COLUMNS} | {
        name: known[name] for name in ("person", "local_time", "facility")
    }
    return pa.record_batch(columns | added)


def as_evidence(result: dict[str, Any]) -> Evidence:
    """Of a row that has its dates."""
    level = result["level"] if result["opens_work"] else NONE
    found = findings_in(result["findings"]), result["problems"]
    return Evidence(result["revision"], result["deployment"], result["person"], level, *found)
