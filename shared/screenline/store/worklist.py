"""Reads a district's open flags. A page costs the same however deep it lies, and however much is stored."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from screenline.errors import Refused
from screenline.store.dialects import Among
from screenline.store.flags import tally
from screenline.store.results import LATEST
from screenline.store.tables import flags, records, results, tallies
from screenline.studies.rules import FLAGS, NONE, REVIEW

MOST_BESIDE = 4
"""How many of a person's other flags stand on her line. The rest are counted."""

Flag = dict[str, Any]


@dataclass(frozen=True)
class Wanted:
    """Which flags to list. Without a level: all that ask for action, so not those that only lack a score."""

    district: str
    study: str | None = None
    level: str | None = None
    since: date | None = None
    until: date | None = None

    def among(self, table: sa.FromClause) -> sa.Select:
        query = _not_closed(table, self.district)
        query = query.where(
            table.c.level == FLAGS.index(self.level) if self.level else table.c.level >= REVIEW
        )
        if self.study:
            query = query.where(table.c.study == self.study)
        if self.since:
            query = query.where(table.c.day >= self.since.isoformat())
        if self.until:
            query = query.where(table.c.day <= self.until.isoformat())
        return query


def open_flags(
    connection: sa.Connection, wanted: Wanted, cursor: str | None, limit: int
) -> tuple[list[Flag], str | None]:
    """A page of flags, worst and then newest first, and the cursor of the next page."""
    rows, following = _page(connection, wanted.among(flags), cursor, limit)
    return [_shown(row) for row in rows], following


def people(
    connection: sa.Connection, wanted: Wanted, cursor: str | None, limit: int
) -> tuple[list[Flag], str | None]:
    """Likewise, but only each person's leading flag, with her `others` that are open, wanted or not."""
    rival = flags.alias("rival")
    outranking = wanted.among(rival).where(rival.c.person == flags.c.person, _rank(rival) > _rank(flags))
    # As a subquery with a limit, this stays a look-up for each flag: no planner can make it a join of all.
    leader = outranking.with_only_columns(rival.c.id).limit(1).scalar_subquery().is_(None)
    leading, following = _page(connection, wanted.among(flags).where(leader), cursor, limit)

    lines = {row.person: _shown(row) | {"others": [], "more": 0} for row in leading}
    theirs = _not_closed(flags, wanted.district).where(Among(flags.c.person, "people"))
    theirs = theirs.with_only_columns(*flags.c["id", "person", "visit", "study", "outcome", "level", "day"])
    rows = connection.execute(theirs, {"people": lines}).all()
    for row in sorted(rows, key=lambda row: (row.level, row.id), reverse=True):
        line = lines[row.person]
        if row.id == line["id"]:
            continue
        if len(line["others"]) < MOST_BESIDE:
            line["others"].append(_shown(row))
        else:
            line["more"] += 1
    return list(lines.values()), following


def counts(connection: sa.Connection, district: str, study: str | None) -> Counter[str]:
    """How many flags are not closed, by level."""
    names = [tally(NONE, state)[0] for state in ("open", "acknowledged")]
    query = sa.select(tallies).where(tallies.c.name.in_(names), tallies.c.district == district)
    found: Counter[str] = Counter()
    for row in connection.execute(query.filter_by(study=study) if study else query):
        found[row.label] += round(row.value)
    return found


def _not_closed(table: sa.FromClause, district: str) -> sa.Select:
    """Spelt as the partial indexes spell it, so that both engines use them."""
    return sa.select(table).where(
        table.c.state != sa.literal_column("'closed'"), table.c.district == district
    )


def _rank(table: sa.FromClause) -> sa.Tuple:
    return sa.tuple_(table.c.level, table.c.id)


def _page(
    connection: sa.Connection, query: sa.Select, cursor: str | None, limit: int
) -> tuple[list[sa.Row], str | None]:
    if cursor:
        query = query.where(_rank(flags) < _position(cursor))
    found = query.order_by(flags.c.level.desc(), flags.c.id.desc()).limit(limit + 1).subquery()
    detailed = sa.select(
        *found.c["id", "person", "visit", "study", "outcome", "level", "state", "changed", "edition", "day"],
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
    rows = connection.execute(detailed.order_by(found.c.level.desc(), found.c.id.desc())).all()
    following = f"{rows[limit - 1].level}-{rows[limit - 1].id}" if len(rows) > limit else None
    return list(rows[:limit]), following


def _shown(row: sa.Row) -> Flag:
    flag = row._asdict()
    del flag["person"]
    return {"flag": FLAGS[flag.pop("level")]} | flag


def _position(cursor: str) -> tuple[int, int]:
    level, _, flag = cursor.partition("-")
    if not (level in ("1", "2", "3") and flag.isdecimal() and len(flag) < 19):
        raise Refused("the cursor is not one that a page of flags gave")
    return int(level), int(flag)
