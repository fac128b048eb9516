"""Settles which of two values is the newer, where their stamps come from different clocks.

A file without edit times counts as of its arrival, so that its correction outlasts the next export of the same
mistake. But it may have been exported days before it was sent, and a source's clock may be ahead of ours.
Either of two statements may be merged first, and the values come out the same.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Protocol

from screenline.care.merging import Cell, Entry, Stamp, Statement, Visit, is_another_person


class Past(Protocol):
    """What else is known of the visit."""

    def had(self, name: str, cell: Cell, by: int) -> bool:
        """Whether any file that had arrived by then gave this value."""

    def has_later_edit(self, than: int) -> bool: ...

    @property
    def was_pulled(self) -> Callable[[int], bool]:
        """Of a batch. What is pulled from a registry is current when it arrives."""


def ready_to_merge(visit: Visit, statement: Statement, past: Past) -> tuple[Visit, Statement]:
    """The two, changed so that the newer value of each field has the higher stamp."""
    differing = {
        name: held
        for name, cell in statement.cells.items()
        if (held := visit.entries.get(name)) and held.cell != cell
    }
    if is_dated(statement.stamp):
        return _dated(visit, statement, differing, past)
    return visit, _undated(visit, statement, differing, past)


def is_dated(stamp: Stamp) -> bool:
    edited_at, arrived_at = stamp
    return edited_at != arrived_at


def _dated(
    visit: Visit, statement: Statement, differing: Mapping[str, Entry], past: Past
) -> tuple[Visit, Statement]:
    edited_at, arrived_at = statement.stamp
    overtaken, stale = set(), set()
    for name, held in differing.items():
        said, (held_at, held_came) = (
            Entry(statement.cells[name], statement.stamp, statement.batch),
            held.stamp,
        )
        if not is_dated(held.stamp) and arrived_at < held_came < edited_at:  # This one's clock is ahead.
            overtaken.add(name)
        elif held_came < edited_at <= min(held_at, arrived_at):
            if not past.had(
                name, said.cell, held_came
            ):  # That one's was, and this edit followed its arrival.
                stale.add(name)
        elif _is_news_to(held, name, said, past) and not past.has_later_edit(edited_at):
            stale.add(name)
    if stale and is_another_person(visit, statement.cells):
        stale = set(visit.entries)
    lowered = {
        name: held._replace(stamp=min(held.stamp, (edited_at, held.stamp[1]))) if name in stale else held
        for name, held in visit.entries.items()
    }
    return replace(visit, entries=lowered), _without(visit, statement, overtaken)


def _undated(visit: Visit, statement: Statement, differing: Mapping[str, Entry], past: Past) -> Statement:
    _, arrived_at = statement.stamp
    if ahead := [
        edited_at
        for edited_at, came in (held.stamp for held in differing.values())
        if came < arrived_at < edited_at
    ]:
        return statement._replace(stamp=(max(ahead) + 1, arrived_at))
    overtaken = {
        name
        for name, held in differing.items()
        if is_dated(held.stamp)
        and _is_news_to(Entry(statement.cells[name], statement.stamp, statement.batch), name, held, past)
    }
    return _without(visit, statement, overtaken)


def _is_news_to(undated: Entry, name: str, dated: Entry, past: Past) -> bool:
    """A value that first came after a file without edit times is none that this file corrected."""
    (edited_at, dated_came), (_, undated_came) = dated.stamp, undated.stamp
    if is_dated(undated.stamp) or not (dated.cell.text and edited_at <= undated_came < dated_came):
        return False
    return not past.had(name, dated.cell, undated_came) and not past.was_pulled(undated.batch)


def _without(visit: Visit, statement: Statement, overtaken: set[str]) -> Statement:
    """Another person's row is overtaken whole, since none of it may pass to this one."""
    if overtaken and is_another_person(visit, statement.cells):
        return statement._replace(stamp=(0, statement.stamp[1]))
    return statement._replace(
        cells={name: cell for name, cell in statement.cells.items() if name not in overtaken}
    )
