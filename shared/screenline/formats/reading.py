"""Reads a district's files as records in a study's terms. Training and scoring both read through here."""

from collections.abc import Callable, Iterator
from datetime import UTC, date, tzinfo
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import Refused
from screenline.formats import limits
from screenline.formats.chunks import TEXT, mask, repeated
from screenline.formats.columns.planner import Planner, planner_for
from screenline.formats.columns.registries import PROBLEM_ROWS
from screenline.formats.lone_records import lone_record
from screenline.formats.mapping import NO_MAPPING, Mapping
from screenline.formats.readers.fhir.rows import Removals
from screenline.formats.readers.opening import Opener, Sources
from screenline.formats.record_columns import filled_out, lacks_among, schema_of, widened
from screenline.formats.spool import Spool
from screenline.formats.summary import Summary, counted, listed, quoted
from screenline.formats.values.conversion import Conversion
from screenline.formats.values.dates import latest_today
from screenline.formats.values.field_column import TIE
from screenline.formats.values.keys import occurrences
from screenline.formats.values.records.facilities import Facilities
from screenline.studies.definition import Study

__all__ = ["Reading", "Summary", "read"]


def read(
    study: Study,
    sources: Sources,
    mapping: Mapping | None = None,
    progress: Callable[[int], object] | None = None,
    removals: Removals | None = None,
    today: date | None = None,
    zone: tzinfo = UTC,
) -> "Reading":
    """Read and check all of a path, a binary file, a list of those, or a DataFrame.

    Raises `Refused` if any of it cannot be read. `progress` is told the number of rows seen so far.
    A visit whose readings were all taken back is a record only if `removals` says that it is stored.
    A date such as 05/01/2027 is not read as one that lies after `today`. `zone` is the district's.
    """
    planner = planner_for(study, mapping or NO_MAPPING)
    lone = lone_record(planner, sources)
    if lone and (known := lone.as_before()):
        return Reading.of_one(study, *known)
    reading = _read(planner, sources, progress, removals, today or latest_today(), zone)
    if lone and reading.summary.received == 1:
        lone.learn(next(reading.batches(1, narrow=True)), reading.summary)
    return reading


def _read(
    planner: Planner,
    sources: Sources,
    progress: Callable[[int], object] | None,
    removals: Removals | None,
    today: date,
    zone: tzinfo,
) -> "Reading":
    reading = Reading(planner.study, planner.mapping.name)
    opener = Opener(planner, reading.summary, removals)
    try:
        for table in opener.tables(sources):
            for columns in Conversion(planner, reading.summary, progress, today, zone).records(table):
                reading._add(columns)
        reading._finish(planner)
    except BaseException as error:
        reading.close()
        if isinstance(error, Refused) and opener.name:
            raise type(error)(f"{opener.name}: {error}", hint=error.hint) from None
        raise
    return reading


class Reading:
    """Records that have been read and checked. Close it, or use it in a `with`, to free its temporary file."""

    def __init__(self, study: Study, source: str) -> None:
        self.summary = Summary()
        self._fields = tuple(study.fields)
        self._spoken: set[str] = set()
        """The fields that some record speaks of, if only with a blank."""
        self.facilities: set[str | None] = set()
        """As the file first spells each. None stands for the records that name none."""
        self._named = Facilities()
        self.facility_names = self._named.names
        """By code, where the file gives both."""
        self._source = source
        self._spool = Spool()
        self._hashes: list[np.ndarray] = []
        self._repeats: np.ndarray | None = None
        self.numbered = 0
        """How many records have no id."""
        self._lacks: dict[str, int] = {}
        """The distinct texts of `_lacks`. The spool holds their numbers."""
        self._rows = 0
        """Fewer than the records, where a row holds several visits."""
        self._only: pa.RecordBatch | None = None

    @classmethod
    def of_one(cls, study: Study, record: pa.RecordBatch, summary: Summary) -> Self:
        reading = cls(study, "")
        reading.summary, reading._only = summary, record
        reading.facilities = set(record["_facility"].to_pylist()) if summary.has_facilities else {None}
        return reading

    @property
    def schema(self) -> pa.Schema:
        return schema_of(self._fields)

    def batches(self, size: int, narrow: bool = False) -> Iterator[pa.RecordBatch]:
        """The records in input order, `size` at a time. It may be called again, and gives the same.

        Most files have few of their study's fields. `narrow` leaves the others out, from `_lacks` too.
        """
        if self._only is not None:
            yield self._only if narrow else widened(self._only, self._fields)
            return
        fields = tuple(name for name in self._fields if name in self._spoken or not narrow)
        schema = schema_of(fields)
        lacks = pa.array([lacks_among(fields, text) for text in self._lacks], TEXT)
        held: list[pa.RecordBatch] = []
        room, done = size, 0
        for batch in self._spool:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns["_lacks"] = lacks.take(columns["_lacks"])
            if self._repeats is not None:
                repeats = columns["repeat"].to_numpy() + self._repeats[done : done + len(batch)]
                columns["repeat"] = pa.array(repeats)
            batch = filled_out(columns, schema)
            done += len(batch)
            while len(batch) >= room:
                yield pa.concat_batches([*held, batch[:room]])
                held, batch, room = [], batch[room:], size
            if len(batch):
                held.append(batch)
                room -= len(batch)
        if held:
            yield pa.concat_batches(held) if len(held) > 1 else held[0]

    def close(self) -> None:
        self._spool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, columns: dict[str, pa.Array]) -> None:
        summary, size = self.summary, len(columns["row"])
        nulls = repeated(None, TEXT, size)
        ids = columns.get("record_id", nulls)
        if (facilities := self._named.of(columns)) is not None:
            columns["_facility"] = facilities
        self.facilities.update([None] if facilities is None else facilities.unique().to_pylist())
        summary.has_facilities = self.facilities != {None}
        self._hashes.append(_hashes(columns, summary.received))
        self.numbered += ids.null_count
        made = {"numbered": ids.is_null() if ids.null_count else repeated(False, pa.bool_(), size)}
        places = columns["_place"].to_numpy() if "_place" in columns else np.arange(size)
        if ids.null_count:
            numbers = pa.array(self._rows + 1 + places).cast(TEXT)
            if "_id_ending" in columns:
                numbers = pc.binary_join_element_wise(numbers, columns["_id_ending"], "")
            made["record_id"] = numbers if ids is nulls else pc.coalesce(ids, numbers)
        made["_lacks"] = self._lacks_numbers(columns["_lacks"])
        usual = {"source": repeated(self._source, TEXT, size), "repeat": repeated(0, pa.int32(), size)}
        columns = usual | columns | made
        kept = {name: columns[name] for name in self.schema.names if name in columns}
        self._spoken.update(kept)
        self._spool.add(pa.RecordBatch.from_arrays(list(kept.values()), list(kept)))
        summary.received += size
        self._rows += int(places[-1]) + 1
        summary.has_subjects |= columns.get("subject_id", nulls).null_count < size
        summary.has_dates |= columns.get("observed_at", nulls).null_count < size
        summary.has_contacts |= "_contact_name" in columns or "_contact_phone" in columns
        limits.at_most(limits.ROWS, summary.received, "rows")

    def _lacks_numbers(self, lacks: pa.DictionaryArray) -> pa.Array:
        texts = lacks.dictionary.to_pylist()
        for text in set(texts) - self._lacks.keys():
            self._spoken.update(set(self._fields) - set(text.split()))
        numbers = [self._lacks.setdefault(text, len(self._lacks)) for text in texts]
        if len(numbers) == 1:
            return repeated(numbers[0], pa.int32(), len(lacks))
        return pa.array(np.array(numbers, np.int32)[lacks.indices.to_numpy()])

    def _finish(self, planner: Planner) -> None:
        summary = self.summary
        summary.has_ids = self.numbered < summary.received
        if summary.received - self.numbered > 1:
            hashes = np.concatenate(self._hashes)
            self._hashes.clear()
            ordered = np.sort(hashes)
            summary.repeated_ids = int((ordered[1:] == ordered[:-1]).sum())
            self._repeats = occurrences(hashes) if summary.repeated_ids else None
        resent = summary.repeated_ids and summary.registry == PROBLEM_ROWS.name
        if resent and any(pc.max(batch["repeat"]).as_py() for batch in self._spool):
            raise Refused("a record is in this file of problem rows twice: remove one of its rows")
        if summary.has_facilities and None in self.facilities:
            summary.note("Some records name no facility. A blank is not taken for the one above it.")
        summary.notes[:0] = _notes(summary, self.numbered, planner)


def _hashes(columns: dict[str, pa.Array], done: int) -> np.ndarray:
    """Eight bytes for each record's key, so that finding repeated ids needs little memory."""
    hashes = np.arange(done, done + len(columns["row"]))
    if (ids := columns.get("record_id")) is None:
        return hashes
    keys = ids
    if not columns.keys().isdisjoint(others := ("source", "observed_at", "_facility")):
        parts = (columns.get(name, repeated(None, TEXT, len(ids))) for name in others)
        joint = repeated("\n", TEXT, len(ids))
        keys = pc.binary_join_element_wise(ids, *parts, joint, null_handling="replace")
    keyed = np.fromiter(map(hash, keys.to_pylist()), np.int64, len(ids))
    if "repeat" in columns:
        keyed += columns["repeat"].to_numpy()
    return np.where(mask(ids.is_null()), hashes, keyed) if ids.null_count else keyed


def _notes(summary: Summary, numbered: int, planner: Planner) -> Iterator[str]:
    if not summary.received:
        yield "The file holds no records."
    if summary.skipped:
        yield (
            "Left out: " + "; ".join(f"{cause} ({count:,})" for cause, count in summary.skipped.items()) + "."
        )
    if needed := planner.needed(summary.missing):
        missing = [
            planner.label(name)
            + (f" (nearest: {quoted(nearest)})" if (nearest := summary.missing[name]) else "")
            for name in needed
        ]
        yield f"No column was found for {listed(missing, 30)}."
    for origin in summary.columns:
        if origin.why == TIE:
            yield (
                f'The unit of "{origin.column}" was assumed to be {origin.unit}, as its values fit others too. '
                "Name the unit in its header."
            )
    if numbered:
        lacking = "There is no id column"
        if summary.has_ids:
            lacking = f"{counted(numbered, 'record')} had no id"
        elif summary.has_subjects:
            lacking = "A person's id names a visit only beside its date"
        yield (
            f"{lacking}, so rows stand in for ids: a corrected or sorted file will add those records again "
            'instead of updating them. Give each visit an id, in a column called "Record ID".'
        )
    if summary.repeated_ids:
        yield (
            f"An earlier row has the same id and date as {counted(summary.repeated_ids, 'record')}. "
            "Each is kept as a record of its own."
        )
