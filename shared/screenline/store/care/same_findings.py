"""Most corrections leave a waiting flag's findings as they were. Those flags are updated a column at a time.

Each then only shows its new result, as `care.flag_policy` would have it. A test holds that the two agree.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.formats.chunks import mask, stand_once
from screenline.store.care.events import Cause
from screenline.store.engine import bulk
from screenline.store.engine.dialects import Among
from screenline.store.tables import flag_events, flags, results

_RAISED_BY = sa.select(sa.func.coalesce(results.c.findings, "")).where(
    results.c.revision == flags.c.raised_revision,
    results.c.outcome == flags.c.outcome,
    results.c.deployment == flags.c.raised_deployment,
    results.c.level == flags.c.level,
    results.c.opens_work,
)
_ONLY_WAITS = sa.and_(flags.c.state == "open", flags.c.mark.is_(None), flags.c.decided_revision.is_(None))
_OF_VISITS = sa.select(
    *flags.c["id", "visit", "outcome", "person", "facility", "local_time", "level", "edition", "revision"],
    sa.case((_ONLY_WAITS, _RAISED_BY.scalar_subquery())).label("findings"),
).where(Among(flags.c.visit, "ids"))


def flags_of(connection: sa.Connection, visits: np.ndarray) -> pa.RecordBatch:
    """Every flag of these visits. One that no one has acted on has the `findings` that raised it."""
    return bulk.fetch_joined(connection, _OF_VISITS, ids=visits)


def pair(news: pa.RecordBatch, held: pa.RecordBatch) -> tuple[np.ndarray, pa.RecordBatch]:
    """Which dated results say just what raised their visit's only flag, and those flags with their new `revision`."""
    keys = _keys(held)
    alone = pc.if_else(stand_once(keys), keys, None)
    own = held.take(pc.index_in(_keys(news), alone))
    same = mask(news["opens_work"]) & ~mask(news["ahead"])
    same &= mask(pc.not_equal(news["revision"], own["revision"]))
    same &= mask(pc.equal(news["findings"].fill_null(""), own["findings"]))
    for name in ("level", "person", "local_time"):
        same &= mask(pc.equal(news[name], own[name]))
    return same, own.drop_columns("revision").append_column("revision", news["revision"]).filter(same)


def show_new_results(
    connection: sa.Connection,
    district: str,
    study: str,
    paired: pa.RecordBatch,
    batches: list[int | None],
    cause: Cause,
) -> None:
    """`batches` has what changed each flag."""
    shown = {"edition": pc.add(paired["edition"], 1), "changed": pa.repeat(True, len(paired))}
    bulk.update(
        connection, flags, pa.record_batch({"id": paired["id"], "revision": paired["revision"]} | shown)
    )
    events = {name: paired[name] for name in ("visit", "level", "facility")} | {
        "flag": paired["id"],
        "batch": pa.array(batches, pa.int64()),
        "token": pa.repeat(pa.scalar(cause.token, pa.int64()), len(paired)),
    }
    alike = {"at": cause.at, "district": district, "study": study, "event": "changed", "state": "open"}
    bulk.insert(connection, flag_events, pa.record_batch(events), **alike)


def _keys(rows: pa.RecordBatch) -> pa.Array:
    return pc.binary_join_element_wise(rows["visit"].cast(pa.string()), rows["outcome"], " ")
