"""Reads a district's open flags."""

from datetime import date
from typing import Any

import sqlalchemy as sa

from screenline.errors import Refused
from screenline.store.results import LATEST
from screenline.store.tables import flags, records, results
from screenline.studies.rules import FLAGS, REVIEW

NOT_CLOSED = sa.text("flags.state <> 'closed'")
"""Spelt as the partial indexes spell it, so that both engines use them."""


def open_flags(
    connection: sa.Connection,
    district: str,
    *,
    study: str | None = None,
    level: str | None = None,
    since: date | None = None,
    until: date | None = None,
    cursor: str | None = None,
    limit: int = 100,
) -> tuple[list[dict[str, Any]], str | None]:
    """A page of flags, worst and then newest first, and the cursor of the next page."""
    page = sa.select(flags).where(NOT_CLOSED, flags.c.district == district)
    page = page.where(flags.c.level == FLAGS.index(level) if level else flags.c.level >= REVIEW)
    if study:
        page = page.where(flags.c.study == study)
    if since:
        page = page.where(flags.c.day >= since.isoformat())
    if until:
        page = page.where(flags.c.day <= until.isoformat())
    if cursor:
        page = page.where(sa.tuple_(flags.c.level, flags.c.id) < _position(cursor))
    found = page.order_by(flags.c.level.desc(), flags.c.id.desc()).limit(limit + 1).subquery()
    query = sa.select(
        *found.c["id", "visit", "study", "outcome", "level", "state", "changed", "edition", "day"],
        *records.c["record_id", "subject_id", "observed_at", "source"],
        *results.c[
            "status", "risk", "probability", "alerts", "reasons", "problem", "model_version", "study_version"
        ],
        results.c.flag.label("latest_flag"),
    ).where(
        records.c.id == found.c.record,
        results.c.record == found.c.record,
        results.c.outcome == found.c.outcome,
        LATEST,
    )
    rows = connection.execute(query.order_by(found.c.level.desc(), found.c.id.desc())).all()
    following = f"{rows[limit - 1].level}-{rows[limit - 1].id}" if len(rows) > limit else None
    return [_shown(row._asdict()) for row in rows[:limit]], following


def _shown(flag: dict[str, Any]) -> dict[str, Any]:
    return {"flag": FLAGS[flag.pop("level")]} | flag


def _position(cursor: str) -> tuple[int, int]:
    level, _, flag = cursor.partition("-")
    if not (level in ("1", "2", "3") and flag.isdecimal() and len(flag) < 19):
        raise Refused("the cursor is not one that a page of flags gave")
    return int(level), int(flag)
