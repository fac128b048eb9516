"""What stored uploads said of some visits, as statements that can be merged again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from screenline.care import merging
from screenline.care.merging import Cell, Statement
from screenline.care.ordering import is_dated
from screenline.store.records import statements
from screenline.store.records.incoming import as_tuples
from screenline.store.records.statements import Revision


class Said(NamedTuple):
    """One row of an upload that stands."""

    visit: int
    revision: int
    fields: str | None
    """None for a row that 0.1.0 stored, which spoke of every field."""
    mends: int | None
    edited_at: int | None
    arrived_at: int
    batch: int
    facility: int | None


class Past(NamedTuple):
    """An `ordering.Past`."""

    history: Callable[[], dict[int, Revision]]
    rows: list[Said]
    """At least those that arrived after the edit in question."""
    was_pulled: Callable[[int], bool]

    def had(self, name: str, cell: Cell, by: int) -> bool:
        return any(one.arrived_at <= by and one.cells.get(name) == cell for one in self.history().values())

    def has_later_edit(self, than: int) -> bool:
        stamps = (statements.stamp_of(row.edited_at, row.arrived_at) for row in self.rows if not row.mends)
        return any(is_dated(stamp) and stamp[0] > than for stamp in stamps)


def by_visit(parts: Iterable[pa.RecordBatch]) -> dict[int, list[Said]]:
    """From what `members.OtherUploads` gives."""
    found = defaultdict(list)
    for rows in parts:
        columns = rows.select(
            ["visit", "revision", "said", "mends", "edited_at", "arrived_at", "batch", "facility"]
        )
        for said in map(Said._make, as_tuples(columns)):
            found[said.visit].append(said)
    return found


def with_repeats(visit: merging.Visit, rows: list[Said], history: dict[int, Revision]) -> merging.Visit:
    """The same values, each as new as the last of these rows that repeated it."""
    for statement, _ in in_order(rows, history):
        if statement.mends is None and not merging.contradicts(visit, statement.cells):
            entries = dict(visit.entries)
            for name in statement.cells.keys() & entries.keys():
                entries[name] = entries[name]._replace(stamp=max(entries[name].stamp, statement.stamp))
            visit = merging.Visit(entries, visit.mended)
    return visit


def in_order(rows: list[Said], history: dict[int, Revision]) -> Iterator[tuple[Statement, int]]:
    """Each with its person, as they arrived, which is how they were first merged."""
    every_field = {name for known in history.values() for name in known.cells}
    every_field -= {merging.SUBJECT, merging.DATE}
    for row in sorted(rows, key=lambda row: (row.arrived_at, row.batch)):
        if revision := history.get(row.revision):  # An erasure may have removed it.
            names = {*every_field, *revision.sent} if row.fields is None else row.fields.split()
            mended = history.get(row.mends) if row.mends else None
            stamp = statements.stamp_of(None if mended else row.edited_at, row.arrived_at)
            cells = statements.only(revision.sent, names)
            yield Statement(cells, stamp, row.batch, mended.cells if mended else None), revision.person
