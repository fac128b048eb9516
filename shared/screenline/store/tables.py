"""The schema. Times are seconds since 1970, UTC. A change here needs a migration."""

from secrets import randbits
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

metadata = sa.MetaData()
Id = BigInteger().with_variant(Integer, "sqlite")


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def serial() -> Column[int]:
    return Column("id", Id, primary_key=True)


def partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


# The installation

secrets = Table("secrets", metadata, key("name", Text), required("value", LargeBinary))

studies = Table("studies", metadata, key("version", Text), required("name", Text), required("text", Text))

models = Table(
    "models",
    metadata,
    key("version", Text),
    required("study", Text),
    required("outcome", Text),
    required("manifest", Text),
    required("bundle", LargeBinary),
    required("added_at", Double),
    required("shadowing", Boolean, default=False),
)

# What serves a study: its newest row. `models` gives a version for each outcome.
releases = Table(
    "releases",
    metadata,
    serial(),
    required("study", Text, index=True),
    required("study_version", Text),
    required("models", sa.JSON),
    Column("rolls_back_to", BigInteger),
    required("created_at", Double),
)

# Districts

tokens = Table(
    "tokens",
    metadata,
    serial(),
    required("digest", Text, unique=True),
    required("district", Text),
    required("role", Text),
    required("name", Text),
    required("created_at", Double),
    required("expires_at", Double),
    Column("revoked_at", Double),
)

sessions = Table(
    "sessions", metadata, key("digest", Text), required("token", BigInteger), required("expires_at", Double)
)

# A version that only came along with an upload is not listed: its name does not select it.
mappings = Table(
    "mappings",
    metadata,
    key("district", Text),
    key("study", Text),
    key("name", Text),
    key("version", Integer),
    required("text", Text),
    required("listed", Boolean),
    required("created_at", Double),
)

# Append-only. It outlives erasure, so a target is named by our ids, never the district's.
audit = Table(
    "audit",
    metadata,
    serial(),
    required("at", Double),
    Column("district", Text),
    required("actor", Text),
    required("event", Text),
    required("target", Text),
    Index("audit_by_district", "district", "id"),
)

# Work

uploads = Table(
    "uploads",
    metadata,
    key("id", Text),
    required("district", Text),
    required("study", Text),
    Column("mapping", Text),
    Column("mapping_version", Integer),
    required("received", Integer),
    required("batch_size", Integer),
    required("batches", Integer),
    required("summary", sa.JSON),
    required("arrived_at", Double),
    required("sent_at", Double),
    required("accepted", Boolean),
    Column("cause", Text),
    Column("finished_at", Double),
    Index("uploads_by_district", "district", "arrived_at"),
    partial("uploads_unfinished", "study", where="finished_at IS NULL"),
)

# `planned_to` is the last record that has been put in a batch, and null once all have.
rescorings = Table(
    "rescorings",
    metadata,
    serial(),
    required("study", Text, index=True),
    required("everything", Boolean),
    Column("planned_to", BigInteger),
    required("last_record", BigInteger),
    required("started_at", Double),
    Column("finished_at", Double),
)

batches = Table(
    "batches",
    metadata,
    serial(),
    required("study", Text),
    required("district", Text),
    Column("upload", Text),
    Column("number", Integer),
    Column("rescoring", BigInteger),
    required("state", Text, default="waiting"),
    required("attempts", Integer, default=0),
    Column("due_at", Double),
    required("leased_until", Double, default=0),
    required("stamp", BigInteger, default=lambda: randbits(63)),
    required("counts", sa.JSON, default={}),
    Column("cause", Text),
    Index("batches_by_upload", "upload", "number", unique=True),
    partial("batches_by_district", "district", "study", "id", where="upload IS NOT NULL"),
    partial("batches_by_rescoring", "rescoring", where="rescoring IS NOT NULL"),
    partial("batches_not_done", "state", "study", "id", where="state <> 'done'"),
    sqlite_autoincrement=True,
)

# A batch's records and their rows in the file, in order, as little-endian 64-bit integers.
members = Table(
    "members",
    metadata,
    key("batch", Id),
    required("records", LargeBinary),
    Column("file_rows", LargeBinary),
)

dead_letters = Table(
    "dead_letters",
    metadata,
    key("topic", Text),
    key("partition", Integer),
    key("offset", BigInteger),
    required("cause", Text),
    required("at", Double),
)

# Running totals, kept with the changes that they count, so that metrics read no large table.
tallies = Table(
    "tallies",
    metadata,
    key("name", Text),
    key("district", Text),
    key("study", Text),
    key("label", Text),
    required("value", Double),
)

# People

# One row for each revision. All revisions of a key share `visit`, the id of the first stored.
records = Table(
    "records",
    metadata,
    key("id", Id),
    required("visit", BigInteger),
    required("current", Boolean),
    required("district", Text),
    required("study", Text),
    required("source", Text),
    required("record_id", Text),
    Column("observed_at", Text),
    required("repeat", Integer),
    Column("subject_id", Text),
    required("edited_at", Double),
    required("arrived_at", Double),
    required("answers", Text),
    Index("records_by_key", "record_id", "source"),
    partial("records_by_subject", "subject_id", where="subject_id IS NOT NULL"),
)

# The highest release is current. Contributions are doubles, in the order of the model's inputs.
results = Table(
    "results",
    metadata,
    key("record", BigInteger),
    key("outcome", Text),
    key("release", BigInteger),
    required("flag", Text),
    required("status", Text),
    Column("risk", Text),
    Column("probability", Double),
    Column("alerts", Text),
    Column("reasons", Text),
    Column("problem", Text),
    Column("model_version", Text),
    required("study_version", Text),
    Column("baseline", Double),
    Column("contributions", LargeBinary),
)

# `level` is the highest since it opened, `latest` that of its result: 1 unknown, 2 review, 3 urgent.
flags = Table(
    "flags",
    metadata,
    serial(),
    required("visit", BigInteger),
    required("outcome", Text),
    required("record", BigInteger),
    required("district", Text),
    required("study", Text),
    required("person", Text),
    required("day", Text),
    required("level", sa.SmallInteger),
    required("state", Text, server_default="open"),
    required("changed", Boolean, server_default=sa.false()),
    required("edition", Integer, server_default="1"),
    required("opened_at", Double),
    required("latest", sa.SmallInteger),
    Index("flags_by_visit", "visit", "outcome", unique=True),
    partial("flags_worklist", "district", "level", "id", where="state <> 'closed'"),
    partial("flags_by_person", "person", "level", "id", where="state <> 'closed'"),
    partial("flags_unseen", "district", "study", "opened_at", where="state = 'open' AND level = 3"),
    sqlite_autoincrement=True,
)

actions = Table(
    "actions",
    metadata,
    serial(),
    required("visit", BigInteger, index=True),
    required("outcome", Text),
    required("at", Double),
    required("actor", Text),
    required("action", Text),
    Column("note", Text),
)

# What really happened, as districts report it later.
observed = Table(
    "observed",
    metadata,
    key("visit", BigInteger),
    key("outcome", Text),
    required("district", Text),
    required("study", Text),
    required("value", Text),
    required("received_at", Double),
    Index("observed_by_district", "district", "study", "outcome", "visit"),
    Index("observed_by_study", "study", "outcome", "visit"),
)

# A cache of figures about models. It names no record, and `basis` says what it was worked out from.
watch_reports = Table(
    "watch_reports",
    metadata,
    key("district", Text),
    key("study", Text),
    required("basis", Text),
    required("report", LargeBinary),
)

erasures = Table("erasures", metadata, key("district", Text), key("digest", LargeBinary))
