"""Writes and reads results, and finds the visits that need new ones."""

import functools
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.scoring.results import STATUSES, Status, is_problem_row
from screenline.store.engine import bulk
from screenline.store.engine.dialects import Among
from screenline.store.engine.encoding import answer_names, with_answers
from screenline.store.retention import pruned
from screenline.store.tables import persons, results, revisions, visits
from screenline.studies.definition import Study
from screenline.studies.findings import FLAGS, UNKNOWN

Fresh = tuple[tuple[str, tuple[int, ...], bool | None], ...]
"""For each outcome: the deployments that would score it as the serving one does, and whether with a model."""

_newer = results.alias("newer")
LATEST = ~sa.exists().where(
    _newer.c.revision == results.c.revision,
    _newer.c.outcome == results.c.outcome,
    _newer.c.deployment > results.c.deployment,
)
"""Holds for the row of `results` that is its revision's current one for its outcome."""

_IN_FULL = (
    sa.select(
        *results.c,
        *revisions.c["visit", "person", "observed_at", "answers"],
        *visits.c["record_id", "facility"],
        persons.c.subject_id,
    )
    .join_from(results, revisions, revisions.c.id == results.c.revision)
    .join(visits, visits.c.id == revisions.c.visit)
    .outerjoin(persons, persons.c.id == revisions.c.person)
    # By the unique key: asked by `results.revision`, PostgreSQL reads whole tables until it has statistics.
    .where(Among(revisions.c.id, "ids"))
)
_LATEST_IN_FULL = _IN_FULL.where(LATEST)
_PROBLEMS = sa.case(
    (results.c.status == int(Status.NOT_SCORED), sa.func.coalesce(results.c.problems, "")), else_=""
).label("problems")
_IN_BRIEF = sa.select(
    *results.c["revision", "outcome", "deployment", "level", "status"],
    sa.cast(results.c.opens_work, sa.Integer).label("opens_work"),
    sa.func.coalesce(results.c.findings, "").label("findings"),
    sa.case((results.c.level == UNKNOWN, results.c.problems)).label("problems"),
).where(Among(results.c.revision, "ids"), LATEST)
_TO_COUNT = sa.select(results.c.revision, *results.c["level", "status"], _PROBLEMS).where(
    Among(results.c.revision, "ids"), LATEST
)
_CURRENT = sa.select(visits.c.id.label("visit"), visits.c.revision).where(
    Among(visits.c.id, "ids"), visits.c.revision.is_not(None)
)
_HAS_RESULTS = sa.exists().where(results.c.revision == visits.c.revision)
_SCORED = _CURRENT.where(_HAS_RESULTS)
_LAST_SCORED = (
    sa.select(revisions.c.visit, sa.func.max(revisions.c.id).label("revision"))
    .where(Among(revisions.c.visit, "ids"), sa.exists().where(results.c.revision == revisions.c.id))
    .where(visits.c.id == revisions.c.visit, visits.c.revision.is_not(None))
    .group_by(revisions.c.visit)
)
_EARLIER = sa.select(
    revisions.c.visit.label("_visit"), revisions.c.id.label("_revision"), revisions.c.answers
).where(Among(revisions.c.id, "ids"), visits.c.id == revisions.c.visit, visits.c.revision != revisions.c.id)
_REMOVED = sa.select(visits.c.id).where(Among(visits.c.id, "ids"), visits.c.removed_as.is_not(None))
_EXISTING = sa.select(revisions.c.id).where(Among(revisions.c.id, "ids"))
_REPLACE = results.delete().where(
    Among(results.c.revision, "ids"), results.c.deployment == sa.bindparam("again")
)


@functools.lru_cache(maxsize=64)
def is_stale(fresh: Fresh) -> sa.ColumnElement[bool]:
    """Holds for a visit whose current values lack such a result."""

    def lacks(outcome: str, deployments: tuple[int, ...], with_model: bool | None) -> sa.ColumnElement[bool]:
        alike: sa.ColumnElement[bool] = results.c.deployment.in_(
            [sa.literal_column(str(one)) for one in deployments]
        )
        if with_model is not None:
            alike &= results.c.with_model == with_model
        own = sa.select(alike).where(results.c.revision == visits.c.revision, results.c.outcome == outcome)
        return own.order_by(results.c.deployment.desc()).limit(1).scalar_subquery().is_not(sa.true())

    return sa.or_(*(lacks(*wanted) for wanted in fresh))


def answers_of(
    connection: sa.Connection, study: Study, ids: np.ndarray, unless: Fresh | None = None
) -> pa.RecordBatch:
    """These visits' current values as the scorer takes them, each with its `_visit` and `_revision`."""
    return with_answers(bulk.fetch_joined(connection, _answers(unless), ids=ids), answer_names(study))


def earlier_answers(connection: sa.Connection, study: Study, ids: list[int]) -> pa.RecordBatch:
    """Likewise, for those of these revisions that are not current."""
    return with_answers(bulk.fetch_joined(connection, _EARLIER, ids=ids), answer_names(study))


@functools.lru_cache(maxsize=64)
def _answers(unless: Fresh | None) -> sa.Select:
    query = sa.select(visits.c.id.label("_visit"), visits.c.revision.label("_revision"), revisions.c.answers)
    query = query.where(Among(visits.c.id, "ids"), revisions.c.id == visits.c.revision)
    return query if unless is None else query.where(is_stale(unless))


def current_revisions(connection: sa.Connection, ids: np.ndarray) -> pa.RecordBatch:
    """`visit` and `revision`, for those of these visits that have values."""
    return bulk.fetch_joined(connection, _CURRENT, ids=ids)


def scored_revisions(connection: sa.Connection, ids: np.ndarray) -> pa.RecordBatch:
    """Likewise, but while a correction waits for its results, the revision before it stands in."""
    found = bulk.fetch_joined(connection, _SCORED, ids=ids)
    if len(waiting := np.setdiff1d(ids, found["visit"].to_numpy())):
        return pa.concat_batches([found, bulk.fetch(connection, _LAST_SCORED, ids=waiting)])
    return found


def in_brief(connection: sa.Connection, ids: np.ndarray) -> pa.RecordBatch:
    """These revisions' current results, as far as flags and comparisons need them."""
    return bulk.fetch_joined(connection, _IN_BRIEF, ids=ids)


def in_full(
    connection: sa.Connection, ids: Iterable[int] | np.ndarray, latest: bool = True
) -> pa.RecordBatch:
    """These revisions' results, each with its keys and answers. With `latest` false, the earlier ones too."""
    return bulk.fetch(connection, _LATEST_IN_FULL if latest else _IN_FULL, ids=ids)


def existing_revisions(connection: sa.Connection, ids: np.ndarray) -> np.ndarray:
    return bulk.fetch_joined(connection, _EXISTING, ids=ids)["id"].to_numpy()


def add(connection: sa.Connection, rows: pa.RecordBatch, deployment: int, replace: bool) -> None:
    """With `replace`, in place of what this deployment gave these revisions before."""
    if replace:
        connection.execute(_REPLACE, {"ids": rows["revision"].to_numpy(), "again": deployment})
    bulk.insert(connection, results, rows.drop_columns(["visit"]), deployment=deployment)


def worst(ids: np.ndarray, owners: pa.Array, values: pa.Array) -> np.ndarray:
    """For each of some distinct ids, the highest of the values that it owns; -1 if it owns none."""
    found = np.full(len(ids) + 1, -1, np.int64)
    np.maximum.at(found, pc.index_in(owners, pa.array(ids)).fill_null(len(ids)).to_numpy(), values.to_numpy())
    return found[:-1]


def count(lists: Sequence[np.ndarray], rows: pa.RecordBatch) -> list[dict[str, int]]:
    """For each list of visits: how many have each worst status and flag, and how many are problem rows.

    Each result in `rows` has its `visit`.
    """
    distinct, places = np.unique(np.concatenate(lists), return_inverse=True)
    correctable = pa.array(is_problem_row(rows["status"].to_numpy(), rows["problems"]).astype(np.int8))
    # One more than its number, so that 0 stands for a visit without a result.
    statuses, levels, to_correct = (
        worst(distinct, rows["visit"], column)[places] + 1
        for column in (rows["status"], rows["level"], correctable)
    )
    found = []
    for start, stop in pairwise(accumulate(map(len, lists), initial=0)):
        counts = {"to_correct": int(np.count_nonzero(to_correct[start:stop] > 1))}
        for ranks, names in ((statuses, STATUSES), (levels, FLAGS)):
            counted = np.bincount(ranks[start:stop], minlength=len(names) + 1).tolist()
            counts |= dict(zip(("erased", *names), counted, strict=True))
        found.append(counts)
    return found


def count_stored(connection: sa.Connection, ids: np.ndarray) -> dict[str, int]:
    """Likewise, by what holds for these visits now."""
    counts = _count_revisions(connection, ids, current_revisions(connection, ids))
    if counts["erased"]:  # A correction may still wait for its results.
        counts = _count_revisions(connection, ids, scored_revisions(connection, ids))
    if counts["erased"]:
        counts["pruned"] = int(np.isin(ids, pruned.among(connection, ids)).sum())
        counts["removed"] = int(np.isin(ids, bulk.fetch_joined(connection, _REMOVED, ids=ids)["id"]).sum())
        counts["erased"] -= counts["pruned"] + counts["removed"]
    return counts


def _count_revisions(connection: sa.Connection, ids: np.ndarray, of_visits: pa.RecordBatch) -> dict[str, int]:
    rows = bulk.fetch_joined(connection, _TO_COUNT, ids=of_visits["revision"].to_numpy())
    owners = of_visits["visit"].take(pc.index_in(rows["revision"], of_visits["revision"]))
    return count([ids], rows.append_column("visit", owners))[0]
