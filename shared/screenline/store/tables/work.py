"""Uploads, and the batches that they and rescorings are cut into."""

from secrets import randbits

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from screenline.store.engine.columns import Id, Moment, key, partial, required, serial, switch
from screenline.store.tables.base import metadata

# `arrived_at` is its place in the district's order, and `sent_at` the last time that it was sent.
# `facilities` are those that its sender was limited to.
uploads = Table(
    "uploads",
    metadata,
    key("id", Text),
    required("district", Text),
    required("study", Text),
    Column("file_name", Text),
    Column("file_hash", Text, index=True),
    Column("sender", Text),
    Column("mapping", Text),
    Column("mapping_version", Integer),
    required("received", Integer),
    required("batch_size", Integer),
    required("batches", Integer),
    required("summary", JSON),
    required("arrived_at", Moment),
    required("sent_at", Moment),
    required("accepted", Boolean),
    Column("cause", Text),
    Column("finished_at", Moment),
    Column("withdrawn_at", Moment),
    required("too_old", Integer, server_default="0"),
    Column("facilities", JSON(none_as_null=True)),
    Index("uploads_by_district", "district", "arrived_at"),
    partial("uploads_unfinished", "study", where="finished_at IS NULL"),
    partial("uploads_too_old", "district", "arrived_at", where="too_old > 0"),
)

# `planned_to` is the last visit that has been put in a batch, and null once all have.
rescorings = Table(
    "rescorings",
    metadata,
    serial(),
    required("study", Text, index=True),
    required("everything", Boolean),
    Column("planned_to", BigInteger),
    required("last_visit", BigInteger),
    required("started_at", Moment),
    Column("finished_at", Moment),
)

# Visits to score: a part of an upload or of a rescoring, or those whose flags someone `takes_back`.
# It is `due_at` for the queue, and a worker holds it until `leased_until`. Null is "at once", and "no one".
# `displaced` lists revisions that are no longer current. They are scored too, or a backlog could lose them.
batches = Table(
    "batches",
    metadata,
    serial(),
    required("study", Text),
    required("district", Text),
    Column("upload", Text),
    Column("number", Integer),
    Column("rescoring", BigInteger),
    Column("displaced", JSON(none_as_null=True)),
    Column("takes_back", JSON(none_as_null=True)),
    required("state", Text, default="waiting"),
    required("attempts", Integer, default=0),
    Column("due_at", Moment),
    Column("leased_until", Moment),
    required("stamp", BigInteger, default=lambda: randbits(63)),
    required("counts", JSON, default={}),
    switch("counts_hold"),
    Column("cause", Text),
    Index("batches_by_upload", "upload", "number", unique=True),
    partial("batches_by_district", "district", "study", "id", where="upload IS NOT NULL"),
    partial("batches_by_rescoring", "rescoring", where="rescoring IS NOT NULL"),
    partial("batches_not_done", "state", "study", "id", where="state <> 'done'"),
    partial("batches_counted", "district", "study", where="counts_hold"),
    sqlite_autoincrement=True,
)

# A batch's visits and, for an upload, what each row said. `pipeline/members.py` has the format.
members = Table(
    "members", metadata, key("batch", Id), required("visits", LargeBinary), Column("statements", LargeBinary)
)

dead_letters = Table(
    "dead_letters",
    metadata,
    key("topic", Text),
    key("partition", Integer),
    key("offset", BigInteger),
    required("cause", Text),
    required("at", Moment),
)

# Running totals, kept with the changes that they count, so that metrics read no large table.
totals = Table(
    "totals",
    metadata,
    key("name", Text),
    key("district", Text),
    key("study", Text),
    key("label", Text),
    required("value", Double),
)
