"""Works a visit's values out from what each upload said of it. Each field takes its newest value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from screenline.studies.readings import SEPARATOR

SUBJECT, DATE, AGE = "subject_id", "observed_at", "age"
"""Whose visit it is, and when it was, are merged like fields. Neither is ever cleared."""
AGES = range(5, 121)
"""An age outside these is a slip, and says nothing about who she is."""
YEARS_OUT = 2
"""By how much one person's years of birth may differ. A register's ages are often a year out."""

Stamp = tuple[int, int]
"""The source's edit time, or else the arrival; then the arrival. In microseconds."""


class Cell(NamedTuple):
    text: str | None
    """None for a blank."""
    assumed: bool = False
    reading_ids: tuple[str, ...] = ()
    """Set where each reading has its own: its time, a space, and its resource. One that was taken back has no text."""


BLANK = Cell(None)


class Statement(NamedTuple):
    """What one row of an upload says of a visit. It says nothing about a field that `cells` lacks."""

    cells: Mapping[str, Cell]
    stamp: Stamp
    batch: int
    mends: Mapping[str, Cell] | None = None
    """For a problem row: what the row held when it was downloaded."""


class Entry(NamedTuple):
    """A field's value, with the newest statement that gave it."""

    cell: Cell
    stamp: Stamp
    batch: int


@dataclass(frozen=True)
class Visit:
    entries: Mapping[str, Entry] = field(default_factory=dict)
    mended: Mapping[str, str | None] = field(default_factory=dict)
    """The source's own text of each field that a problem row has mended."""

    @property
    def cells(self) -> dict[str, Cell]:
        return {name: entry.cell for name, entry in self.entries.items() if entry.cell != BLANK}

    @property
    def newest(self) -> Stamp:
        return max((entry.stamp for entry in self.entries.values()), default=(0, 0))

    def text(self, name: str) -> str | None:
        return self.entries[name].cell.text if name in self.entries else None


class Merged(NamedTuple):
    visit: Visit
    another_person: bool = False


def merge(visit: Visit, statement: Statement) -> Merged:
    """The same statements give the same values in any order, as long as they are of one person."""
    cells, stamp = _what_it_changes(visit, statement), statement.stamp
    if mends_another_person(visit, statement):
        return Merged(visit)
    if statement.mends is None and is_another_person(visit, cells):
        if stamp < visit.newest:
            return Merged(visit)
        # A row that changes nothing but whose visit it was leaves the values where they are.
        renames = not contradicts(visit, {name: cell for name, cell in cells.items() if name != SUBJECT})
        kept = {name: entry.cell for name, entry in visit.entries.items() if renames or name == DATE}
        whole = dict.fromkeys(visit.entries.keys() - {SUBJECT}, BLANK) | kept | dict(statement.cells)
        return Merged(
            Visit({name: Entry(cell, stamp, statement.batch) for name, cell in whole.items()}), True
        )

    entries, mended = dict(visit.entries), dict(visit.mended)
    for name, cell in cells.items():
        old = entries.get(name)
        is_newer = old is None or stamp >= old.stamp
        if old and old.cell.reading_ids and cell.reading_ids:
            added = _add_readings(old.cell, cell, replacing=is_newer)
            entries[name] = Entry(added, max(stamp, old.stamp), statement.batch if is_newer else old.batch)
        elif is_newer:
            entries[name] = Entry(cell, stamp, statement.batch)
        if is_newer and statement.mends is None:
            mended.pop(name, None)
        elif is_newer and statement.mends is not None:
            mended.setdefault(name, statement.mends.get(name, BLANK).text)
    return Merged(Visit(entries, mended))


def contradicts(visit: Visit, cells: Mapping[str, Cell]) -> bool:
    """Whether these cells say anything that the visit's values do not bear out."""
    now = visit.cells
    for name, cell in cells.items():
        held = now.get(name, BLANK)
        if (
            _add_readings(held, cell, replacing=True) if held.reading_ids and cell.reading_ids else cell
        ) != held:
            return True
    return False


def _what_it_changes(visit: Visit, statement: Statement) -> Mapping[str, Cell]:
    """A problem row says only what was changed in it. A source that repeats its mended mistake says nothing."""
    if statement.mends is not None:
        was = statement.mends
        return {
            name: cell for name, cell in statement.cells.items() if cell.text != was.get(name, BLANK).text
        }
    if not visit.mended:
        return statement.cells
    return {
        name: cell
        for name, cell in statement.cells.items()
        if name not in visit.mended or cell.text != visit.mended[name]
    }


def mends_another_person(visit: Visit, statement: Statement) -> bool:
    """A problem row was downloaded for one woman, and the visit has become another's since."""
    if statement.mends is None:
        return False
    return is_another_person(visit, statement.mends) and is_another_person(visit, statement.cells)


def is_another_person(visit: Visit, cells: Mapping[str, Cell]) -> bool:
    """By her id. Without one, by an age that is years apart, if some other value differs too."""
    subject = visit.text(SUBJECT)
    if subject and SUBJECT in cells:
        return subject != cells[SUBJECT].text
    if not ages_differ(visit, cells):
        return False
    in_both = (name for name, cell in cells.items() if cell.text and visit.text(name))
    return any(cells[name].text != visit.text(name) for name in in_both if name not in (AGE, SUBJECT, DATE))


def ages_differ(visit: Visit, cells: Mapping[str, Cell]) -> bool:
    """By more than a birthday."""
    was, now = _age(visit.text(AGE)), _age(cells.get(AGE, BLANK).text)
    return was is not None and now is not None and abs(was - now) > 1


def birth_year(cells: Mapping[str, Cell], arrived_in: int) -> int | None:
    """To within a year. A visit without a date counts from the year in which it arrived."""
    age, date = _age(cells.get(AGE, BLANK).text), cells.get(DATE, BLANK).text
    return None if age is None else (int(date[:4]) if date else arrived_in) - age


def born_apart(one: int | None, other: int | None) -> bool:
    """Whether two years of birth are too far apart to be one person's."""
    return one is not None and other is not None and abs(one - other) > YEARS_OUT


def _age(text: str | None) -> int | None:
    years = (text or "").partition(".")[0]
    return int(years) if years.isdecimal() and int(years) in AGES else None


def _add_readings(held: Cell, said: Cell, replacing: bool) -> Cell:
    """The readings of both, in the order of their times. Those that were taken back go last."""
    known, given = _by_resource(held), _by_resource(said)
    readings = known | given if replacing else given | known
    if readings == known:
        return held
    standing = sorted((reading, text) for reading, text in readings.values() if text is not None)
    while standing and not standing[-1][1]:
        standing.pop()
    ids = [reading for reading, _ in standing]
    ids += sorted({reading for reading, _ in readings.values()} - set(ids))
    return Cell(
        SEPARATOR.join(text for _, text in standing) or None, held.assumed or said.assumed, tuple(ids)
    )


def _by_resource(cell: Cell) -> dict[str, tuple[str, str | None]]:
    """Each reading's id and text. A resource whose time is corrected is still the same reading."""
    texts = cell.text.split(SEPARATOR) if cell.text else []
    return {
        reading.rpartition(" ")[2]: (reading, text) for reading, text in zip_longest(cell.reading_ids, texts)
    }
