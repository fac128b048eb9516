"""Fetches the stored visits that some rows could speak of."""

from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.store.engine import bulk
from screenline.store.engine.dialects import Among, AmongFound
from screenline.store.records.incoming import former_ids
from screenline.store.records.sources import Joined
from screenline.store.records.statements import STORED_VISITS
from screenline.store.tables import revisions, visit_aliases, visits

_OURS = STORED_VISITS.where(
    visits.c.district == sa.bindparam("district"), visits.c.study == sa.bindparam("study")
)
_keyed = visits.alias("keyed")
_UNDER_IDS = sa.select(_keyed.c.id).where(Among(_keyed.c.record_id, "record_ids"))
# Taken in the order of our own ids, an export's visits lie together. In that of its random ids, they do not.
_IN_ANY_SOURCE = _OURS.where(AmongFound(visits.c.id, _UNDER_IDS))
_IN_SOURCES = _OURS.where(AmongFound(visits.c.id, _UNDER_IDS.where(Among(_keyed.c.source, "sources"))))
_NEAR = sa.or_(visits.c.facility.is_(None), Among(visits.c.facility, "facilities"))
_AT_FACILITIES = _IN_SOURCES.where(_NEAR)
_BY_ID = _OURS.where(Among(visits.c.id, "ids"))
_ALIASES = sa.select(visit_aliases).where(Among(visit_aliases.c.record_id, "record_ids"))
_ANY_ALIAS = sa.select(visit_aliases.c.visit).limit(1)
_MENDED = sa.select(*revisions.c["id", "visit"]).where(Among(revisions.c.id, "ids"))


class Candidates(NamedTuple):
    stored: pa.RecordBatch
    """The columns of `StoredVisit`."""
    aliases: list[sa.Row]
    mended: dict[int, int]
    """The visit of each revision that a problem row was made from."""
    named: list[int]
    """The visits that an alias, a problem row or the same file leads to. Their record ids may be any."""
    joined: Joined
    distinct_ids: bool
    """No two of the rows have the same record id."""


def fetch(
    connection: sa.Connection, district: str, study: str, rows: pa.RecordBatch, within: Collection[int] | None
) -> Candidates:
    """With `within`, none of any other facility."""
    joined, own_ids = Joined(connection, district), pc.unique(rows["record_id"])
    record_ids = own_ids.to_pylist() + former_ids(rows)
    sources = [one for own in pc.unique(rows["source"]).to_pylist() for one in joined.with_others(own)]
    query = _IN_ANY_SOURCE if rows["registry_made"].true_count else _IN_SOURCES
    if not rows["facility"].null_count and not rows["id_names_visit"].true_count:
        query = _AT_FACILITIES
    scope = {"district": district, "study": study}
    facilities = pc.unique(rows["facility"]).to_pylist()
    stored = bulk.fetch_joined(
        connection, query, record_ids=record_ids, sources=sources, facilities=facilities, **scope
    )

    any_aliases = connection.scalar(_ANY_ALIAS) is not None
    aliases = list(connection.execute(_ALIASES, {"record_ids": record_ids})) if any_aliases else []
    mends = rows["mends"].drop_null().to_pylist()
    mended = {row.id: row.visit for row in connection.execute(_MENDED, {"ids": mends})} if mends else {}
    named = [*(row.visit for row in aliases), *rows["same_as"].drop_null().to_pylist(), *mended.values()]
    if named and (more := set(named) - set(stored["id"].to_pylist())):
        stored = pa.concat_batches([stored, bulk.fetch_joined(connection, _BY_ID, ids=more, **scope)])
    if within is not None:
        stored = stored.filter(pc.is_in(stored["facility"], pa.array([None, *within], pa.int64())))
    return Candidates(stored, aliases, mended, named, joined, len(own_ids) == len(rows))
