"""Stores flags. What they do next is `care.flag_policy`, and each change is written with its event."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import starmap
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from screenline.care.access import Caller
from screenline.care.flag_policy import Event, Evidence, Flag, Step, reopened
from screenline.errors import NotFound
from screenline.store.care import events
from screenline.store.care.events import Cause, FlagRow, Happened
from screenline.store.engine import bulk
from screenline.store.engine.dialects import Among
from screenline.store.tables import actions, facilities, flags, results, revisions
from screenline.studies.findings import NONE, URGENT, findings_in

WITHDRAWN = "withdrawn"
NOT_CLOSED = flags.c.state != sa.literal_column("'closed'")
"""Spelt as the partial indexes spell it, so that both engines use them."""

OF_VISITS = sa.select(flags).where(Among(flags.c.visit, "ids"))
BY_ID = sa.select(flags).where(Among(flags.c.id, "ids"))
_EVIDENCE = (
    sa.select(
        *results.c["revision", "outcome", "deployment", "level", "opens_work", "findings", "problems"],
        revisions.c.person,
    )
    .where(Among(revisions.c.id, "ids"), revisions.c.id == results.c.revision)
    .order_by(results.c.deployment)
)
_THESE = flags.update().where(Among(flags.c.id, "ids"))
_END_FOLLOW_UP = _THESE.values(due_on=None, assigned_to=None, referred_at=None)
_SEEN_AT_A_FACILITY = (
    sa.select(flags.c.id)
    .join(facilities, facilities.c.id == flags.c.facility)
    .where(Among(flags.c.visit, "ids"), flags.c.state == "acknowledged", facilities.c.merged_into.is_(None))
)
_LAST_ID = sa.select(sa.func.coalesce(sa.func.max(flags.c.id), 0))


_Row = msgspec.defstruct("_Row", [str(column.name) for column in flags.c], frozen=True, gc=False)
"""Its columns are much quicker to read than those of SQLAlchemy's rows."""


class Stored(NamedTuple):
    row: FlagRow
    flag: Flag


class Update(NamedTuple):
    stored: Stored
    step: Step
    columns: dict[str, Any] = {}
    """Any of `mark`, `local_time` and `edition`."""


def load(connection: sa.Connection, query: sa.Select, /, **parameters: Any) -> list[Stored]:
    """`query` selects whole rows of `flags`. Each comes with the results that it stands on."""
    rows: list[Any] = list(starmap(_Row, connection.execute(query, parameters).all()))
    wanted = {one for row in rows for one in (row.revision, row.raised_revision, row.decided_revision) if one}
    found: Sequence[Any] = connection.execute(_EVIDENCE, {"ids": wanted}).all() if rows else []
    evidence: dict[tuple[int, str, int | None], Evidence] = {}
    for revision, outcome, deployment, level, opens_work, findings, problems, person in found:
        level = level if opens_work else NONE
        result = Evidence(revision, deployment, person, level, findings_in(findings), problems)
        evidence[revision, outcome, deployment] = result
        evidence[revision, outcome, None] = result  # The last is the revision's current one.

    def flag(row: Any) -> Flag:
        latest = evidence[row.revision, row.outcome, None]
        raised_by = evidence[row.raised_revision, row.outcome, row.raised_deployment]
        decided_on = evidence.get((row.decided_revision, row.outcome, row.decided_deployment))
        lapsed, awaited = row.mark == WITHDRAWN, row.due_on is not None
        return Flag(row.state, row.level, latest, raised_by, decided_on, row.changed, lapsed, awaited)

    return [Stored(row, flag(row)) for row in rows]


def reached(connection: sa.Connection, caller: Caller, ids: Collection[int]) -> list[Stored]:
    """Raises `NotFound` unless the caller reaches every one."""
    found = [
        one for one in load(connection, BY_ID, ids=ids) if caller.reaches(one.row.district, one.row.facility)
    ]
    if len(found) < len(ids):
        raise NotFound("the district has no flag with that id")
    return found


def changed_below_urgent(district: str, study: str) -> sa.Select:
    return (
        sa.select(flags)
        .where(NOT_CLOSED, flags.c.level < URGENT, flags.c.changed)
        .filter_by(district=district, study=study)
    )


def raised_under(study: str, outcome: str, deployments: list[int]) -> sa.Select:
    """The open flags below urgent that a result of one of these deployments raised."""
    raised = sa.select(flags).where(
        NOT_CLOSED, flags.c.level < URGENT, flags.c.raised_deployment.in_(deployments)
    )
    return raised.filter_by(study=study, outcome=outcome)


def closed_and_changed(connection: sa.Connection, ids: Iterable[int]) -> list[int]:
    """Those of these visits that have a closed flag with a newer result than it was closed on."""
    query = OF_VISITS.with_only_columns(flags.c.visit).where(flags.c.state == "closed", flags.c.changed)
    return list(connection.scalars(query, {"ids": ids}))


def open_new(
    connection: sa.Connection,
    district: str,
    study: str,
    new: pa.RecordBatch,
    batches: list[int | None],
    cause: Cause,
) -> None:
    """`new` has the columns of `flags` that differ from flag to flag, and `batches` what opened each."""
    if not len(new):
        return
    after = connection.execute(_LAST_ID).scalar_one()
    rows = new.append_column("raised_revision", new["revision"])
    bulk.insert(connection, flags, rows, district=district, study=study, opened_at=cause.at)
    events.note_opened(connection, district, study, new, batches, after, cause)


def save(connection: sa.Connection, updates: Sequence[Update], cause: Cause) -> None:
    in_place, moved = [], []
    for (row, before), (flag, event), columns in updates:
        shown = {
            "id": row.id,
            "changed": flag.changed,
            "revision": flag.latest.revision,
            "mark": columns.get("mark", row.mark),
            "edition": columns.get("edition", row.edition),
        }
        local_time = columns.get("local_time", row.local_time)
        # SQLite rewrites each index whose column is set, even to the value that it had.
        is_same_place = (flag.raised_by.person, local_time) == (row.person, row.local_time)
        if is_same_place and _standing(flag) == _standing(before):
            in_place.append(shown)
            continue
        # From now it waits for someone at this level.
        waits_anew = event in ("raised", "reopened") and (row.state, row.level) != ("open", flag.level)
        decided_on = flag.decided_on
        place = {
            "state": flag.state,
            "level": flag.level,
            "person": flag.raised_by.person,
            "raised_revision": flag.raised_by.revision,
            "raised_deployment": flag.raised_by.deployment,
            "decided_revision": decided_on and decided_on.revision,
            "decided_deployment": decided_on and decided_on.deployment,
            "opened_at": cause.at if waits_anew else row.opened_at,
            "local_time": local_time,
        }
        moved.append(shown | place)
    for rows in (in_place, moved):
        bulk.update(connection, flags, bulk.as_columns(rows))
    if closed := [update.stored.row.id for update in updates if update.step.flag.state == "closed"]:
        connection.execute(_END_FOLLOW_UP, {"ids": closed})
    happened = [
        Happened(row, event, flag.level, flag.state, row.facility) for (row, _), (flag, event), _ in updates
    ]
    events.note(connection, happened, cause)


def _standing(flag: Flag) -> tuple[object, ...]:
    return flag.state, flag.level, flag.raised_by, flag.decided_on


def follow_up(
    connection: sa.Connection, rows: Sequence[FlagRow], event: Event, cause: Cause, **columns: Any
) -> None:
    """Set any of `due_on`, `assigned_to` and `referred_at`, for flags that are not closed."""
    connection.execute(_THESE, {"ids": [row.id for row in rows]} | columns)
    events.note(connection, [Happened(row, event, row.level, row.state, row.facility) for row in rows], cause)


def move(connection: sa.Connection, visits: list[int], facility: int | None, cause: Cause) -> None:
    """These visits' flags go to another facility. No one there has seen them, unless the two were merged."""
    rows = connection.execute(OF_VISITS, {"ids": visits}).all()
    left = connection.scalars(_SEEN_AT_A_FACILITY, {"ids": visits}).all()
    connection.execute(
        flags.update().where(Among(flags.c.visit, "ids")), {"ids": visits, "facility": facility}
    )
    events.note(connection, [Happened(row, "moved", row.level, row.state, facility) for row in rows], cause)
    if left:
        save(
            connection, [Update(one, reopened(one.flag)) for one in load(connection, BY_ID, ids=left)], cause
        )


def mark_withdrawn(connection: sa.Connection, ids: list[int]) -> None:
    """For closed flags. Nothing else about them changes until a result comes."""
    connection.execute(_THESE.values(mark=WITHDRAWN), {"ids": ids})


def remove(
    connection: sa.Connection,
    ids: list[int],
    now: datetime,
    token: int | None,
    standing_on: Sequence[int] | None = None,
) -> None:
    """The flags of these visits, or only those that show one of the revisions in `standing_on`."""
    rows = connection.execute(OF_VISITS, {"ids": ids}).all()
    if standing_on is not None:
        rows = [row for row in rows if {row.revision, row.raised_revision} & set(standing_on)]
    connection.execute(flags.delete().where(Among(flags.c.id, "ids")), {"ids": [row.id for row in rows]})
    events.note(
        connection,
        [Happened(row, "erased", row.level, "closed", row.facility) for row in rows],
        Cause(now, token=token),
    )


def touched(connection: sa.Connection, found: Iterable[Stored]) -> set[int]:
    """Those of these flags that someone has acted on, or written a note about."""
    ids = {(one.row.visit, one.row.outcome, one.row.person): one.row.id for one in found}
    query = sa.select(*actions.c["visit", "outcome", "person"]).where(Among(actions.c.visit, "ids"))
    acted = connection.execute(query, {"ids": {visit for visit, *_ in ids}})
    return {ids[key] for key in map(tuple, acted) if key in ids}
