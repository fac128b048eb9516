"""Puts a row in order where only it, or only the stored visit, has an edit time.

A file without one counts as of its arrival, so that its correction outlasts the next export of the same mistake.
It may have been exported days before, though, and the source's clock may be ahead of ours.
"""

from collections.abc import Callable, Collection

from screenline.care.merging import Entry, Stamp, Visit
from screenline.store.records import statements
from screenline.store.records.incoming import Row
from screenline.store.records.statements import Revision

History = Callable[[], Collection[Revision]]
Pulled = Callable[[int], bool]
"""Whether a batch was pulled from its registry, and so was current when it arrived."""


def edit_time(row: Row, visit: Visit, history: History, pulled: Pulled) -> int | None:
    """The row's own, or else one that gives it its place by arrival. Either of the two may be stored first."""
    stamp = statements.stamp_of(row.edited_at, row.arrived_at)
    if row.mends or all(_is_dated(entry.stamp) == _is_dated(stamp) for entry in visit.entries.values()):
        return row.edited_at
    for name, cell in statements.said_by(row).items():
        own, held = Entry(cell, stamp, row.batch), visit.entries.get(name)
        if held is None or held.cell == cell or _is_dated(held.stamp) == _is_dated(stamp):
            continue
        dated, undated = (own, held) if _is_dated(stamp) else (held, own)
        edited_at, dated_came = dated.stamp
        undated_came = undated.stamp[1]
        if dated_came < undated_came < edited_at:  # Its clock is ahead.
            return None if dated is own else visit.newest[0] + 1
        if edited_at <= undated_came < dated_came and dated.cell.text and not pulled(undated.batch):
            seen = (one.cells.get(name) for one in history() if one.arrived_at <= undated_came)
            if dated.cell not in seen:  # So the file without an edit time was no correction of it.
                return None if dated is own else edited_at
    return row.edited_at


def _is_dated(stamp: Stamp) -> bool:
    return stamp[0] != stamp[1]
