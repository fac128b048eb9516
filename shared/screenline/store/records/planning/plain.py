"""Most rows of an export repeat a stored visit, or replace all its values. Those are found a column at a time.

The other rows are matched and merged one by one. A test holds that these would come out the same that way.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.care.merging import AGE
from screenline.formats.chunks import mask, stand_once
from screenline.store.engine.encoding import unpack_answers
from screenline.store.records.incoming import former_ids
from screenline.store.records.statements import FAR_AHEAD
from screenline.studies.row_lists import distinct_rows

KEY = ("source", "record_id", "observed_at", "repeat", "facility", "subject_id")


class Pairs(NamedTuple):
    """Rows, each beside its stored visit."""

    places: np.ndarray
    rows: pa.RecordBatch
    stored: pa.RecordBatch

    def only(self, chosen: np.ndarray) -> "Pairs":
        if chosen.all():
            return self
        return Pairs(self.places[chosen], self.rows.filter(chosen), self.stored.filter(chosen))

    def same(self, name: str) -> np.ndarray:
        return _same(self.rows[name], self.stored[name])

    def row_is_newer(self) -> np.ndarray:
        """By `statements.stamp_of`."""
        (edit, arrival), (old_edit, old_arrival) = map(_stamps, (self.rows, self.stored))
        return (edit > old_edit) | ((edit == old_edit) & (arrival > old_arrival))


def pair(rows: pa.RecordBatch, stored: pa.RecordBatch, wanted: np.ndarray) -> Pairs:
    """The wanted rows whose whole key is that of just one visit, whose values all come from one row."""
    keys, stored_keys = _keys(rows), _keys(stored)
    usable = stand_once(stored_keys) & mask(stored["revision"].is_valid())
    usable &= mask(stored["merge_state"].is_null()) & mask(stored["sent"].is_null())
    if stored["migrated"].true_count:  # It may be another row's, under the ids that 0.1.0 read.
        misread = pc.is_in(stored["record_id"], pa.array(former_ids(rows), pa.string()))
        usable &= ~(mask(stored["migrated"]) & mask(misread))
    found = pc.index_in(keys, pc.if_else(usable, stored_keys, None), skip_nulls=True)
    chosen = wanted & mask(found.is_valid()) & stand_once(keys) & mask(rows["mends"].is_null())
    pairs = Pairs(np.flatnonzero(chosen), rows.filter(chosen), stored.take(found.filter(chosen)))
    same_as = pc.equal(pairs.rows["same_as"], pairs.stored["id"]).fill_null(True)
    same_date = _same(pairs.rows["key_date"], pairs.rows["observed_at"])
    return pairs.only(mask(same_as) & same_date & ~pairs.same("arrived_at"))


def repeats(pairs: Pairs) -> np.ndarray:
    return pairs.same("answers") & pairs.same("blanks") & pairs.same("reading_ids")


def replaces(pairs: Pairs) -> np.ndarray:
    """Whether the row is newer, is surely of the same person, changes a value, and speaks of all that is stored."""
    rows, stored, size = pairs.rows, pairs.stored, len(pairs.places)
    answers = unpack_answers(pa.concat_arrays([rows["answers"], stored["answers"]]))
    new, old = answers[:size], answers[size:]
    fields = [name for name in answers.schema.names if name != "assumed"]
    same = {name: _same(new[name], old[name]) for name in fields}
    plain = pairs.row_is_newer() & ~np.all([np.ones(size, bool), *same.values()], axis=0)
    plain &= mask(rows["subject_id"].is_valid()) | same.get(AGE, True)
    plain &= mask(rows["reading_ids"].is_null()) & mask(stored["reading_ids"].is_null())
    # A visit without an edit time may have been sent again since, which would make it the newer.
    plain &= mask(rows["edited_at"].is_null()) | mask(stored["edited_at"].is_valid())

    filled = {name: mask(old[name].is_valid()) for name in fields}
    kinds = [
        pc.dictionary_encode(texts.fill_null("")).indices.to_numpy()
        for texts in (rows["said"], stored["blanks"])
    ]
    examples, which = distinct_rows([*kinds, *filled.values()])

    def speaks_of_all(at: int) -> bool:
        blanks = (stored["blanks"][at].as_py() or "").split()
        held = {*blanks, *(name for name in fields if filled[name][at])}
        return held <= set(rows["said"][at].as_py().split())

    return plain & np.array(list(map(speaks_of_all, examples)), bool)[which]


def _keys(rows: pa.RecordBatch) -> pa.Array:
    parts = (rows[name].cast(pa.string()) for name in KEY)
    return pc.binary_join_element_wise(*parts, "\0", null_handling="replace")


def _same(one: pa.Array, other: pa.Array) -> np.ndarray:
    return mask(pc.equal(one, other)) | (mask(one.is_null()) & mask(other.is_null()))


def _stamps(rows: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    arrivals = rows["arrived_at"].cast(pa.int64()).to_numpy()
    edits = pc.coalesce(rows["edited_at"], rows["arrived_at"]).cast(pa.int64()).to_numpy()
    return np.where(edits > arrivals + FAR_AHEAD, arrivals, edits), arrivals
