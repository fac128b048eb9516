"""The worklist's flags. Results open, raise and mark them; only a person closes one."""

import re
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.store import bulk
from screenline.store.bulk import Among
from screenline.store.keys import person
from screenline.store.tables import flags, records, results
from screenline.studies.rules import FLAGS, NONE, REVIEW, UNKNOWN

Changes = Counter[tuple[str, str]]

_ALERTS = sa.select(results.c.alerts).filter_by(record=flags.c.record, outcome=flags.c.outcome)
_EXISTING = sa.select(
    *flags.c["id", "visit", "outcome", "record", "day", "level", "latest", "state", "changed", "opened_at"],
    _ALERTS.order_by(results.c.release.desc()).limit(1).scalar_subquery().label("alerts"),
).where(Among(flags.c.visit, "visits"))
_PEOPLE = sa.select(*records.c["id", "source", "record_id", "subject_id", "observed_at", "arrived_at"]).where(
    Among(records.c.id, "ids")
)
_UPDATE = flags.update().filter_by(id=sa.bindparam("flag")).values(edition=flags.c.edition + 1)


def tally(level: int, state: str) -> tuple[str, str]:
    """The running total that counts a flag in this state."""
    return f"flags {state}", FLAGS[level]


def levels(flag: pa.Array) -> np.ndarray:
    return pc.index_in(flag, pa.array(FLAGS)).to_numpy()


def apply(
    connection: sa.Connection, district: str, study: str, fresh: pa.RecordBatch, days: int
) -> tuple[Changes, np.ndarray]:
    """Bring flags in line with results that are about to become current, each given with its `visit`.

    Returns the changes to the running totals, and the records that were too old to open a flag.
    """
    since = (datetime.now(UTC) - timedelta(days)).date().isoformat()
    level, visits = levels(fresh["flag"]), fresh["visit"].to_numpy()
    existing = {(row.visit, row.outcome): row for row in connection.execute(_EXISTING, {"visits": visits})}
    changes: Changes = Counter()
    opening = level > NONE
    updates = []
    places = np.flatnonzero(np.isin(visits, [visit for visit, _ in existing]))
    touched = fresh.select(["visit", "outcome", "record", "alerts"]).take(places).to_pylist()
    for place, result in zip(places, touched, strict=True):
        if flag := existing.get((result["visit"], result["outcome"])):
            opening[place] = False
            if after := _follow(flag, int(level[place]), result, recent=flag.day >= since):
                updates.append(after | {"flag": flag.id})
                changes[tally(flag.level, flag.state)] -= 1
                changes[tally(after["level"], after["state"])] += 1
    _update(connection, updates)
    if not opening.any():
        return changes, np.zeros(0, np.int64)

    new = _describe(
        connection, study, fresh.select(["visit", "outcome", "record"]).filter(opening), level[opening]
    )
    recent = pc.greater_equal(new["day"], since)
    opened = new.filter(recent)
    bulk.insert(connection, flags, opened, district=district, study=study, opened_at=time.time())
    changes.update({tally(at, "open"): int(count) for at, count in enumerate(np.bincount(opened["level"]))})
    return changes, new.filter(pc.and_not(pc.greater_equal(new["level"], REVIEW), recent))[
        "record"
    ].to_numpy()


def _follow(flag: sa.Row, level: int, result: dict[str, Any], recent: bool) -> dict[str, Any] | None:
    """What a flag becomes under a new result; None if that leaves it as it is."""
    raised = level > flag.latest or bool(_rules(result["alerts"]) - _rules(flag.alerts))
    if not raised and level == flag.latest and result["record"] == flag.record:
        return None
    after = {
        "record": result["record"],
        "latest": level,
        "level": flag.level,
        "state": flag.state,
        "changed": True,
        "opened_at": flag.opened_at,
    }
    if flag.state != "closed":
        after["level"] = max(level, flag.level)
    elif raised and recent:
        after["level"] = level
    else:
        return after
    if raised:
        after["state"] = "open"
        if (flag.state, flag.level) != ("open", after["level"]):
            after["opened_at"] = time.time()  # From now it waits for someone at this level.
    elif after["level"] == UNKNOWN and level == NONE:
        after["state"] = "closed"  # It was listed only for having no score, and now has one.
    return after


def _update(connection: sa.Connection, updates: list[dict[str, Any]]) -> None:
    if updates:
        connection.execute(_UPDATE, updates)


def _rules(alerts: str | None) -> set[str]:
    """The names of the rules that fired, without their values."""
    return set(re.sub(r" \(.*?\)(?=; |$)", "", alerts).split("; ")) if alerts else set()


def _describe(
    connection: sa.Connection, study: str, new: pa.RecordBatch, level: np.ndarray
) -> pa.RecordBatch:
    """New flags, with whom and which day each concerns. An undated visit counts from its arrival."""
    found = bulk.fetch(connection, _PEOPLE, ids=new["record"].to_numpy())
    found = found.take(pc.index_in(new["record"], found["id"]))
    keys = zip(*(found[name].to_pylist() for name in ("source", "record_id", "subject_id")), strict=True)
    arrival = pa.array((found["arrived_at"].to_numpy() // 86_400).astype(np.int32)).cast(pa.date32())
    day = pc.coalesce(pc.utf8_slice_codeunits(found["observed_at"], 0, 10), arrival.cast(pa.string()))
    added = {
        "person": pa.array([person(study, *key) for key in keys]),
        "day": day,
        "level": level,
        "latest": level,
    }
    return pa.record_batch({name: new[name] for name in new.schema.names} | added)
