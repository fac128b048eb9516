"""Carries a plan out: adds new visits, and gives stored ones their revisions."""

from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.care.visit_dates import local
from screenline.formats.chunks import mask
from screenline.store.care.events import Cause
from screenline.store.engine import bulk
from screenline.store.engine.bulk import moment
from screenline.store.records.incoming import KEY, as_rows, as_tuples
from screenline.store.records.planning.matching import Matcher
from screenline.store.records.planning.plain import Pairs
from screenline.store.records.planning.plan import Plan
from screenline.store.records.writing import moving, revising
from screenline.store.records.writing.persons import Persons, Unnamed, typed_at
from screenline.store.tables import revisions, visits

ZONE = r"T.*[Z+-]"
MERGED_BY = ("edited_at", "arrived_at", "blanks")


def write(
    connection: sa.Connection,
    district: str,
    study: str,
    plan: Plan,
    times: pa.Array,
    zone: ZoneInfo,
    cause: Cause,
) -> None:
    """`times` are the `local_times` of its rows."""
    is_new = plan.visits == plan.rows["id"].to_numpy()  # A new visit takes its row's id.
    new = plan.rows if is_new.all() else plan.rows.filter(is_new)
    subjects = new["subject_id"].drop_null().to_pylist()
    subjects += [one.row.subject_id for one in plan.changes if one.row and one.row.subject_id]
    subjects += [one.stored.subject_id for one in plan.changes if one.moves and one.stored.subject_id]
    others = _passed_over(plan, new)
    known = Persons(connection, district, plan.matcher.joined, subjects, others)
    unnamed = Unnamed(connection, plan.matcher, others)
    moving.follow_plan(connection, district, plan, known, unnamed, cause)
    for change in plan.changes:
        row, stored = change.row, change.stored
        if row and row.subject_id and row.subject_id == stored.subject_id:
            known.assume(row.source, row.subject_id, typed_at(row, stored), stored.person)
    if len(new):
        persons = _persons_of(new, known, unnamed, plan.matcher)
        _add_visits(connection, district, study, new, persons, times.filter(is_new))
    revising.revise(connection, {change.row.id: change for change in plan.changes if change.row}, known, zone)
    revising.add_aliases(connection, plan)
    if plan.replacing:
        _replace_values(connection, plan.replacing, times.take(plan.replacing.places))
    if plan.edited:
        stamps = plan.edited.rows.select(["edited_at", "arrived_at"])
        bulk.update(connection, visits, stamps.add_column(0, "id", plan.edited.stored["id"]))
    known.save()


def local_times(rows: pa.RecordBatch, zone: ZoneInfo) -> pa.Array:
    """Of prepared rows. One without a date counts from its arrival."""
    texts = rows["observed_at"]
    dated = _on_the_wall(texts, zone) if texts.null_count < len(rows) else pa.nulls(len(rows), bulk.MOMENT)
    if not dated.null_count:
        return dated
    arrivals = pc.dictionary_encode(rows["arrived_at"].cast(pa.int64()))
    arrived = pa.array([local(moment(at), zone) for at in arrivals.dictionary.to_pylist()], bulk.MOMENT)
    return pc.coalesce(dated, arrived.take(arrivals.indices))


def _on_the_wall(texts: pa.Array, zone: ZoneInfo) -> pa.Array:
    has_zone = pc.match_substring_regex(texts, ZONE)
    if not has_zone.true_count:
        return texts.cast(bulk.MOMENT)
    instants = pc.if_else(has_zone, texts, None).cast(pa.timestamp("us", "UTC"))
    converted = instants.to_pandas().dt.tz_convert(zone).dt.tz_localize(None)
    return pc.coalesce(pc.if_else(has_zone, None, texts).cast(bulk.MOMENT), pa.array(converted, bulk.MOMENT))


def _passed_over(plan: Plan, new: pa.RecordBatch) -> set[int]:
    """The persons whose visit has no facility, and was not taken by a row with its id and date.

    That row is another woman's, so they do not take its facility.
    """
    moved = {change.stored.id for change in plan.changes if change.moves}
    unplaced = [one for one in plan.matcher.by_id.values() if not one.facility and one.id not in moved]
    if not unplaced:
        return set()
    days = set(as_tuples(new.select(["record_id", "observed_at"])))
    return {one.person for one in unplaced if (one.record_id, one.observed_at) in days}


def _persons_of(new: pa.RecordBatch, known: Persons, unnamed: Unnamed, matcher: Matcher) -> pa.Array:
    found, is_named = new["id"].to_numpy().copy(), mask(new["subject_id"].is_valid())
    if is_named.any():
        named = new.select(["id", "source", "subject_id", "facility", "id_names_person"]).filter(is_named)
        facilities = pc.if_else(named["id_names_person"], None, named["facility"])
        keys = (named["source"], named["subject_id"], facilities, named["id"])
        found[is_named] = list(map(known.find, *(column.to_pylist() for column in keys)))
    if matcher.by_id or not matcher.distinct_ids:
        found[~is_named] = list(map(unnamed.find, as_rows(new.filter(~is_named))))
    return pa.array(found)


def _add_visits(
    connection: sa.Connection,
    district: str,
    study: str,
    new: pa.RecordBatch,
    person: pa.Array,
    times: pa.Array,
) -> None:
    own = {name: new[name] for name in ("id", *KEY, "facility", "id_names_visit", *MERGED_BY)}
    added = {"person": person, "revision": new["id"], "local_time": times}
    bulk.insert(connection, visits, pa.record_batch(own | added), district=district, study=study)
    _add_revisions(connection, new, new["id"], person)


def _replace_values(connection: sa.Connection, pairs: Pairs, times: pa.Array) -> None:
    _, rows, stored = pairs
    _add_revisions(connection, rows, stored["id"], stored["person"])
    changed = {
        "id": stored["id"],
        "revision": rows["id"],
        "local_time": times,
        "id_names_visit": pc.or_(rows["id_names_visit"], stored["id_names_visit"]),
    }
    bulk.update(connection, visits, pa.record_batch(changed | {name: rows[name] for name in MERGED_BY}))


def _add_revisions(
    connection: sa.Connection, rows: pa.RecordBatch, visit: pa.Array, person: pa.Array
) -> None:
    own = rows.select(["id", "batch", "observed_at", "arrived_at", "answers", "reading_ids"])
    bulk.insert(connection, revisions, own.append_column("visit", visit).append_column("person", person))
