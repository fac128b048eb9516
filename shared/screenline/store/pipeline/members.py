"""Which visits a batch holds and, for an upload, what each of its rows said.

An export repeats most of the last one, so this is kept packed, with no table row for each record.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from screenline.store.engine.bulk import MOMENT, moment
from screenline.store.engine.dialects import Among
from screenline.store.engine.encoding import pack_ids, unpack_ids
from screenline.store.tables import batches, members, uploads

STATEMENT = pa.schema(
    {
        "revision": pa.int64(),
        "row": pa.int64(),
        "said": pa.string(),
        "mends": pa.int64(),
        "edited_at": MOMENT,
        "facility": pa.int64(),
    }
)
"""`members.statements` is a compressed Arrow stream of this. It holds our ids and fields' names, and no value.

A row said what its revision holds for the fields in `said`. The other columns are those of `incoming.Row`.
"""

AT_ONCE = 200
"""Batches to a query."""

_ADD = members.insert()
_VISITS = sa.select(*members.c["batch", "visits"]).where(Among(members.c.batch, "ids"))
_STANDING = sa.select(batches.c.id, uploads.c.arrived_at).where(
    uploads.c.district == sa.bindparam("district"),
    uploads.c.study == sa.bindparam("study"),
    uploads.c.withdrawn_at.is_(None),
    batches.c.upload == uploads.c.id,
)
_ARRIVED_AT = _STANDING.where(uploads.c.arrived_at == sa.bindparam("at"))
_ARRIVED_AFTER = _STANDING.where(uploads.c.arrived_at > sa.bindparam("at"))
_OF_UPLOADS = (
    sa.select(batches.c.upload, members.c.visits)
    .where(members.c.batch == batches.c.id, Among(batches.c.upload, "ids"))
    .order_by(batches.c.upload, batches.c.number)
)
_OF_UPLOAD = (
    sa.select(members)
    .where(members.c.batch == batches.c.id, batches.c.upload == sa.bindparam("upload"))
    .where(batches.c.number == sa.bindparam("number"))
)


def add(connection: sa.Connection, lists: dict[int, tuple[np.ndarray, pa.RecordBatch | None]]) -> None:
    """By batch: its visits, and any statements, with the columns of `STATEMENT`."""
    rows = [
        {
            "batch": batch,
            "visits": pack_ids(visits),
            "statements": None if said is None else pack_statements(said),
        }
        for batch, (visits, said) in lists.items()
    ]
    connection.execute(_ADD, rows)


def pack_statements(said: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, said.schema) as stream:
        stream.write_batch(said)
    return pa.compress(sink.getvalue(), "zstd", asbytes=True)


def visits_of(connection: sa.Connection, ids: Sequence[int]) -> dict[int, np.ndarray]:
    return {batch: unpack_ids(packed) for batch, packed in connection.execute(_VISITS, {"ids": ids})}


def visits_of_uploads(connection: sa.Connection, ids: Iterable[str]) -> dict[str, list[int]]:
    """In each file's order."""
    found: dict[str, list[int]] = defaultdict(list)
    for upload, packed in connection.execute(_OF_UPLOADS, {"ids": ids}):
        found[upload] += unpack_ids(packed).tolist()
    return found


def of_upload(connection: sa.Connection, upload: str, number: int) -> pa.RecordBatch | None:
    """The statements of one of its batches, each with its `visit`. None if that batch is not stored."""
    stored = connection.execute(_OF_UPLOAD, {"upload": upload, "number": number}).first()
    return _unpack(stored.visits, stored.statements) if stored else None


def of_whole_upload(connection: sa.Connection, upload: sa.Row) -> pa.Table:
    parts = (of_upload(connection, upload.id, number) for number in range(upload.batches))
    return pa.Table.from_batches(
        [part for part in parts if part is not None], STATEMENT.append(pa.field("visit", pa.int64()))
    )


class OtherUploads:
    """The stored batches of a district's uploads that stand. Times of arrival are in microseconds."""

    def __init__(self, connection: sa.Connection, district: str, study: str) -> None:
        self._connection, self._scope = connection, {"district": district, "study": study}

    def visits_at(self, arrived_at: int) -> np.ndarray:
        return self._visits(self._arrivals(_ARRIVED_AT, at=moment(arrived_at)))

    def visits_after(self, arrived_at: int) -> np.ndarray:
        return self._visits(self._arrivals(_ARRIVED_AFTER, at=moment(arrived_at)))

    def said_after(self, arrived_at: int, ids: np.ndarray) -> Iterator[pa.RecordBatch]:
        return self._said(self._arrivals(_ARRIVED_AFTER, at=moment(arrived_at)), ids)

    def said_besides(self, upload: str, ids: np.ndarray) -> Iterator[pa.RecordBatch]:
        return self._said(self._arrivals(_STANDING.where(uploads.c.id != upload)), ids)

    def _arrivals(self, query: sa.Select, **parameters: datetime) -> dict[int, datetime]:
        return {row.id: row.arrived_at for row in self._connection.execute(query, self._scope | parameters)}

    def _visits(self, arrivals: dict[int, datetime]) -> np.ndarray:
        lists = visits_of(self._connection, list(arrivals)).values() if arrivals else ()
        return np.concatenate([np.zeros(0, np.int64), *lists])

    def _said(self, arrivals: dict[int, datetime], ids: np.ndarray) -> Iterator[pa.RecordBatch]:
        """What these batches said of these visits, each row with its `batch` and `arrived_at`."""
        for batch, among in _holding(self._connection, sorted(arrivals), ids):
            stored = self._connection.execute(sa.select(members).filter_by(batch=batch)).one()
            rows = _unpack(stored.visits, stored.statements).filter(among)
            arrived_at = pa.repeat(pa.scalar(arrivals[batch], MOMENT), len(rows))
            yield rows.append_column("arrived_at", arrived_at).append_column(
                "batch", pa.repeat(batch, len(rows))
            )


def uploads_holding(connection: sa.Connection, among: sa.Select, ids: np.ndarray) -> list[str]:
    """Those of the uploads that `among` selects that hold any of these visits."""
    theirs = connection.execute(sa.select(*batches.c["id", "upload"]).where(batches.c.upload.in_(among)))
    upload_of = {row.id: row.upload for row in theirs}
    return sorted({upload_of[batch] for batch, _ in _holding(connection, sorted(upload_of), ids)})


def _holding(
    connection: sa.Connection, ids: list[int], wanted: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Each of these batches that holds a wanted visit, with which of its rows do."""
    wanted = np.unique(wanted)
    for start in range(0, len(ids) if len(wanted) else 0, AT_ONCE):
        for batch, visits in visits_of(connection, ids[start : start + AT_ONCE]).items():
            nearest = wanted[wanted.searchsorted(visits).clip(max=len(wanted) - 1)]
            if (among := nearest == visits).any():
                yield batch, among


def _unpack(visits: bytes, said: bytes) -> pa.RecordBatch:
    stream = pa.CompressedInputStream(pa.BufferReader(said), "zstd").read()
    rows = pa.ipc.open_stream(stream).read_next_batch()
    if "facility" not in rows.schema.names:  # It was stored before facilities were read.
        rows = rows.append_column("facility", pa.nulls(len(rows), pa.int64()))
    return rows.append_column("visit", pa.array(unpack_ids(visits)))
