"""Turns one table into records: it is gathered and surveyed whole, and only then converted."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, tzinfo

import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import NoColumns, Refused
from screenline.formats.chunks import TEXT, Table, repeated
from screenline.formats.columns import reshaping
from screenline.formats.columns.long_files import find_pivot, is_wide
from screenline.formats.columns.planner import Planner
from screenline.formats.columns.plans import Plan
from screenline.formats.columns.registries import PROBLEM_ROWS
from screenline.formats.columns.shapes.facilities import without_answers
from screenline.formats.spool import Spool
from screenline.formats.summary import MOST_UNREAD, Summary, listed, quoted
from screenline.formats.values import keys
from screenline.formats.values.records.fields import Fields, spaced
from screenline.formats.values.records.record_keys import RecordKeys
from screenline.formats.values.records.visits import Columns, Visit, interleaved, visits_of, was_held
from screenline.formats.writers.problem_rows import stored_under

LEADING = pa.schema(
    {
        "row": pa.int64(),
        "source": TEXT,
        "record_id": TEXT,
        "numbered": pa.bool_(),
        "subject_id": TEXT,
        "observed_at": TEXT,
        "edited_at": keys.MOMENT,
        "repeat": pa.int32(),
        "assumed": TEXT,
        "_lacks": TEXT,
        "_names_visit": pa.bool_(),
        "_reading_ids": TEXT,
        "_former_key": TEXT,
        "_stored_date": TEXT,
        "_visit": pa.int64(),
        "_facility": TEXT,
        "_names_person": pa.bool_(),
        "_contact_name": TEXT,
        "_contact_phone": TEXT,
    }
)
"""The columns of a record, before its fields. No field's name starts with an underscore.

- `assumed`: the fields whose unit the file left open, parted by spaces.
- `_lacks`: likewise, the fields that the row says nothing about. Any other null is a blank, which clears a value.
- `_names_visit`: the id is a registry's own, or declared unique, so it names one visit under any date.
- `_reading_ids`: JSON. For each field whose readings have ids of their own, those ids, in the readings' order.
- `_former_key`: JSON. The `record_id`, `subject_id` and `observed_at` that 0.1.0 read from the row, if they differ.
- `_stored_date`: the date that a problem row is stored under, empty for an undated visit. Null for other rows.
- `_visit`: the store's id of a problem row's visit.
- `_facility`: its code or its name, as the file first spells it.
- `_names_person`: the subject's id is a registry's own, so it names one person at any facility.
- `_contact_name`, `_contact_phone`: only where the mapping asks for them. They go into no message and no result.
"""


class Conversion:
    def __init__(
        self,
        planner: Planner,
        summary: Summary,
        progress: Callable[[int], object] | None,
        today: date,
        zone: tzinfo,
    ) -> None:
        self.planner, self.summary, self.progress = planner, summary, progress
        self.plan = planner.plan(())
        self.fields = Fields(planner, summary)
        self.keys = RecordKeys(planner, summary, today, zone)
        self.visits: list[Visit] = []

    def records(self, table: Table) -> Iterator[Columns]:
        """The columns that the table has, a chunk at a time."""
        table, rows = self._previewed(table), 0
        with closing(Spool()) as spool:
            for batch in reshaping.shaped(self._planned(table), self.planner, self.summary):
                self.fields.survey(raw := _columns(batch), self.plan)
                self.keys.survey(raw)
                spool.add(batch)
                rows += len(batch)
            # A registry's export of a day without visits may not even have the form's columns.
            if not rows and not self.plan.fields and (self.plan.registry.name or not self.plan.headers):
                return
            self._settle()
            for batch in spool:
                if len(batch):
                    yield self._convert(batch)
        self.fields.finish()
        self.keys.finish()

    def _previewed(self, table: Table) -> Table:
        """The same table. The planner now knows what its first cells show, such as a row for each value."""
        if (first := next(table, None)) is None:
            return table
        self.planner = without_answers(first, self.planner)
        pivot = find_pivot(first, self.planner)
        if pivot and is_wide(self.planner.plan(first.headers), self.planner):
            self.summary.warn(
                f'"{pivot.names}" names measurements whose values stand in "{pivot.values}". They were not read, '
                "since others have columns of their own: give each a column."
            )
        elif pivot:
            self.planner = self.planner.changed(pivot=pivot)
            self.summary.note(
                f'The file has a row for each value: "{pivot.names}" says which, and "{pivot.values}" holds it.'
            )
            for header in self.planner.plan(first.headers).unread:
                if header not in (pivot.names, pivot.values, pivot.units):
                    self.summary.not_read("column", header)
        return itertools.chain([first], table)

    def _planned(self, table: Table) -> reshaping.Planned:
        for chunk in reshaping.widened(table, self.planner):
            self.plan = self.planner.plan(chunk.headers)
            yield self.plan, chunk
            if self.progress and len(chunk.rows):
                self.progress(self.summary.received + int(chunk.rows[-1]))

    def _settle(self) -> None:
        plan, planner, summary = self.plan, self.planner, self.summary
        if plan.fields and plan.faults:
            raise Refused("; ".join(plan.faults[:3]))
        origins = self.fields.settle(plan)
        if not self.fields.picks:
            raise _none_of_the_columns(planner, plan)
        self.visits = visits_of(self.fields.picks, plan, planner)
        if len(self.visits) > 1:
            summary.note(
                f"A row holds up to {len(self.visits)} visits. Each that has a value is a record of its own."
            )
        origins[:0] = self.keys.settle(plan, self.visits)
        summary.columns += [origin for origin in origins if origin not in summary.columns]
        summary.registry = summary.registry or plan.registry.name
        for note in plan.notes:
            summary.note(note)
        self._list_unread()

    def _list_unread(self) -> None:
        plan, planner = self.plan, self.planner
        read = self.fields.names
        self.summary.missing |= {name: [] for name in plan.fields if name not in read}
        self.summary.missing |= {
            name: list(nearest) for name, nearest in planner.missing(plan.headers).items()
        }
        if plan.registry is PROBLEM_ROWS:
            return
        dropped = plan.places - {pick.places[0] for pick in self.fields.picks.values()}
        kinds = {plan.headers[place] for label, place in plan.asides.items() if label.startswith("_kind")}
        for header in [*(plan.headers[place] for place in sorted(dropped)), *plan.unread][:MOST_UNREAD]:
            if header not in kinds or not self.fields.has_kinds(header):
                self.summary.not_read("column", header, planner.warning_for(header, read))

    def _convert(self, batch: pa.RecordBatch) -> Columns:
        raw = _columns(batch)
        records, held = [], []
        for visit in self.visits:
            made = self.fields.convert(raw, visit.labels, is_first=visit is self.visits[0])
            made |= self.keys.convert(raw, visit, is_first=visit is self.visits[0])
            if len(self.visits) > 1:
                held.append(was_held(made, self.planner))
            if "_slipped" in raw:
                self.fields.spoil(made, raw["_slipped"].fill_null(False))
            made["_lacks"] = self._lacks(raw, made)
            records.append(made)
        if held:
            return interleaved(self.visits, records, held)
        return records[0] | stored_under(raw) if self.plan.registry is PROBLEM_ROWS else records[0]

    def _lacks(self, raw: Columns, made: Columns) -> pa.Array:
        """As a dictionary, since most rows share one long text."""
        plan = self.plan
        # Such a registry's JSON leaves out a blank answer.
        on_form = set(plan.mapping.columns) - {self.planner.age} if plan.registry.whole_events else set()
        names = " ".join(
            name for name in self.planner.study.fields if name not in made and name not in on_form
        )
        by_row = [columns["_lacks"] for columns in (raw, made) if "_lacks" in columns]
        if by_row:
            return pc.dictionary_encode(spaced([pa.scalar(names or None, TEXT), *by_row]).fill_null(""))
        return pa.DictionaryArray.from_arrays(
            repeated(0, pa.int32(), len(raw["_row"])), repeated(names, TEXT, 1), safe=False
        )


def _columns(batch: pa.RecordBatch) -> Columns:
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def _none_of_the_columns(planner: Planner, plan: Plan) -> Refused:
    if not any(plan.headers):
        return Refused("the file holds no records")
    study, missing = planner.study, planner.missing(plan.headers)
    nearest = [header for headers in missing.values() for header in headers]
    nearest = list(dict.fromkeys([*nearest, *filter(planner.looks_like, plan.headers[:MOST_UNREAD])]))
    labels = listed(list(map(study.label, study.fields)))
    sentences = [
        f"the file has none of the columns of {study.title or study.name}: {labels}.",
        *([f"Its nearest headers are {quoted(nearest)}."] if nearest else []),
        *plan.notes[:2],
        "Rename its columns, or say which is which.",
    ]
    return NoColumns(" ".join(sentences), hint="`screenline mapping draft` proposes a mapping that says so.")
