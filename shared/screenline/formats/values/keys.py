"""Turns a table's ids and dates into the keys of its records."""

import re
import unicodedata
import zlib
from collections import Counter
from datetime import UTC, date, datetime, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import Refused
from screenline.formats import limits
from screenline.formats.chunks import FEW, TEXT, as_bytes, each_distinct, mask, tally
from screenline.formats.values import clocks, dates
from screenline.formats.values.cells import code
from screenline.formats.words import BLANKS, CONTROL, plain, spelling, tidy

NO_ID = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown")
DITTO = ('"', "''", ",,", "〃", "”", "“", "-do-", "ditto", "Ditto", "idem", "Idem")
SHORT = max(len(text.encode()) for text in (*NO_ID, *DITTO))
"""No word for a blank, and no ditto mark, has more bytes."""
PLAIN = bytes(range(0x21, 0x7F)).translate(None, b".,")
"""An id of only these characters needs no trimming, and is no number that a spreadsheet has spelt."""
ISO = r"^(19|2[01])\d\d-\d\d-\d\d"
WHOLE = r"^(\d+)\.0$"
ROUNDED = r"\d[.,]\d+E\+\d\d"
MOMENT = pa.timestamp("us", "UTC")


def ids(cells: pa.Array) -> pa.Array:
    """Ids stay text, so 007 is not 7."""
    if len(cells) <= FEW:
        return each_distinct(cells, _id)
    longest = pc.max(pc.binary_length(cells)).as_py() or 0
    is_plain = longest <= limits.ID and not as_bytes(cells).translate(None, PLAIN)
    if is_plain and not pc.is_in(pc.ascii_lower(_short(cells)), pa.array(NO_ID, TEXT)).true_count:
        return cells
    if not (is_unusual := pc.match_substring_regex(cells, _UNUSUAL).fill_null(False)).true_count:
        return cells
    return pc.replace_with_mask(cells, is_unusual, each_distinct(cells.filter(is_unusual), _id))


def plain_text(cell: str) -> str | None:
    """A facility or a name, or None for a blank. Unlike an id, it never gets its file refused."""
    text = re.sub(WHOLE, r"\1", tidy(cell[: limits.ID]))
    return None if not spelling(text) or text.lower() in NO_ID else text


def contact(cell: str) -> str | None:
    """A name or a phone number. A number that a spreadsheet has rounded reaches no one, so it is a blank."""
    text = plain_text(cell)
    return None if not text or text in DITTO or re.fullmatch(ROUNDED, text, re.I) else text


def without_decimals(ids: pa.Array) -> pa.Array:
    """pandas and Stata write the id 7 as 7.0 in a column that has blanks. Without any such, the same array."""
    if not pc.ends_with(ids, ".0").true_count:
        return ids
    return pc.replace_substring_regex(ids, WHOLE, r"\1")


def without_dittos(ids: pa.Array, above: str | None) -> pa.Array:
    """A ditto mark stands for the id above it. `above` is the one before the first. Without any, the same array."""
    if len(ids) <= FEW and set(DITTO).isdisjoint(ids.to_pylist()):
        return ids
    if not pc.is_in(_short(ids), pa.array(DITTO, TEXT)).true_count:
        return ids
    is_ditto = pc.is_in(ids, pa.array(DITTO, TEXT))
    places = np.maximum.accumulate(np.where(mask(is_ditto), 0, np.arange(1, len(ids) + 1)))
    return pa.concat_arrays([pa.array([above], TEXT), ids]).take(places)


def _short(cells: pa.Array) -> pa.Array:
    return cells.filter(pc.less_equal(pc.binary_length(cells), SHORT))


_UNUSUAL = rf"(?i)[^ -~]|^ | $|^({'|'.join(NO_ID)})$|^.{{{limits.ID}}}.|^{ROUNDED}$|{WHOLE}"


def is_usual(cell: str) -> bool:
    """Whether a cell is an id just as it stands."""
    return not re.search(_UNUSUAL, cell)


def _id(cell: str) -> str | None:
    text = unicodedata.normalize("NFC", CONTROL.sub("", cell).strip())
    limits.at_most(limits.ID, len(text), "characters in an id")
    # Either would make one record of two people's.
    if re.fullmatch(ROUNDED, text):
        raise Refused(
            "a spreadsheet has rounded the ids, as in 1.23457E+11: format their column as text and save again"
        )
    if "\ufffd" in text:
        raise Refused("an id has a letter that is not UTF-8: save the file as CSV UTF-8")
    return None if text.lower() in NO_ID else text


class Dates:
    """One column of dates. Its own cells show whether day or month comes first, unless that is stated."""

    def __init__(self, today: date | None) -> None:
        """No date of the column lies after `today`, if that is given."""
        self.today = today
        self.shown: Counter[str] = Counter()
        self.past: set[str] = set()
        """The orders that a date must be in, if it is not to lie in the future."""
        self.doubt = 0
        """The first row whose date can be read both ways."""
        self.order = ""
        self.unread: list[int] = []
        self.unread_count = 0

    def survey(self, cells: pa.Array, rows: pa.Array) -> None:
        written = cells
        if len(cells) > FEW:
            is_other = pc.invert(pc.match_substring_regex(cells, ISO))
            written, rows = cells.filter(is_other), rows.filter(is_other)
        for text, count in tally(days := clocks.split(written).days):
            found = dates.readings(text)
            orders = list(found)
            if len(orders) == 1 and orders[0]:
                self.shown[orders[0]] += count
            elif len(orders) == 2:
                self.doubt = self.doubt or rows[pc.index(days, text).as_py()].as_py()
                past = [order for order in orders if self.today and found[order].date() <= self.today]
                self.past.update(past if len(past) == 1 else ())

    def settle(self, column: str, stated: str | None, elsewhere: set[str], past: set[str]) -> None:
        """`elsewhere` and `past` are what the table's columns of dates show, taken together."""
        hint = re.search(r"\b(?:(dd?\W?mm?)|mm?\W?dd?)\W?yy", column, re.I)
        shown = set(self.shown) or elsewhere or past
        self.order = stated or (dates.ORDERS[not hint[1]] if hint else shown.pop() if len(shown) == 1 else "")
        if self.doubt and (not self.order or set(self.shown) - {self.order}):
            raise Refused(
                f'the date in row {self.doubt} of "{column}" is ambiguous, as its day and month could be swapped: '
                "say which comes first, or write dates as 2026-03-31",
                hint='In a mapping, put dates = "day-first" or dates = "month-first".',
            )

    def moment(self, cell: str) -> datetime | None:
        found = dates.readings(cell)
        return next(iter(found.values())) if len(found) == 1 else found.get(self.order)

    def texts(self, cells: pa.Array, rows: pa.Array) -> pa.Array:
        """In one spelling. What is no date is counted, and left blank."""

        def spell(cell: str) -> str | None:
            moment = self.moment(cell)
            return dates.spell_moment(moment) if moment else None if plain(cell) in BLANKS else "?"

        parts = clocks.split(cells)
        spelled = parts.with_times(each_distinct(parts.days, spell))
        if len(spelled) <= FEW and "?" not in spelled.to_pylist():
            return spelled
        if not len(unread := np.flatnonzero(mask(pc.equal(spelled, "?")))):
            return spelled
        self.unread = [*self.unread, *rows.take(unread[:5]).to_pylist()][:5]
        self.unread_count += len(unread)
        return pc.if_else(pc.equal(spelled, "?"), None, spelled)

    def days(self, cells: pa.Array) -> pa.Array:
        """On the calendar of the place, which is the one that birthdays follow."""
        days = clocks.split(cells).days
        return each_distinct(days, lambda cell: (moment := self.moment(cell)) and moment.date().isoformat())

    def instants(self, cells: pa.Array, clock: tzinfo) -> pa.Array:
        """To put them in order. A time that names its zone is first set to the `clock` of those that name none."""

        def instant(cell: str) -> datetime | None:
            moment = self.moment(cell)
            return moment and (moment.astimezone(clock) if moment.tzinfo else moment).replace(tzinfo=UTC)

        return each_distinct(cells, instant, MOMENT)


def occasions(undated: pa.Array) -> pa.Array:
    """A `repeat` for visits without a date, from whatever else tells them apart: a mistyped date, a visit's number.

    Without it, such a visit in a later file would pass for a correction of the same id's earlier one.
    """

    def number(cell: str) -> int:
        return 0 if plain(cell) in BLANKS else 1000 * (1 + zlib.crc32(code(cell).encode()) % 99_991)

    return each_distinct(undated, number, pa.int32()).fill_null(0)


def ages(born: pa.Array, seen: pa.Array) -> pa.Array:
    """Whole years, from dates in ISO form."""

    def as_number(days: pa.Array) -> pa.Array:
        return pc.replace_substring(days, "-", "").cast(pa.int64())

    years = pc.floor(pc.divide(pc.subtract(as_number(seen), as_number(born)), 10_000.0)).cast(pa.int64())
    # No one is born after her visit: a year of two digits was put a century too late, by us or by a spreadsheet.
    return pc.if_else(pc.less(years, 0), pc.add(years, 100), years).cast(pa.string())


def former_keys(made: dict[str, pa.Array], observed_at: pa.Array) -> pa.Array:
    """The `_former_key` of records whose ids were the same under another date. Null where the date is the same."""
    is_same = pc.equal(observed_at.fill_null(""), made["observed_at"].fill_null(""))
    return pc.if_else(is_same, None, as_former_keys(made, observed_at))


def as_former_keys(made: dict[str, pa.Array], observed_at: pa.Array) -> pa.Array:
    def quoted(cells: pa.Array) -> pa.Array:
        escaped = pc.replace_substring_regex(cells, r'(["\\])', r"\\\1")
        return pc.binary_join_element_wise('"', escaped, '"', "").fill_null("null")

    blank = pa.nulls(len(observed_at), TEXT)
    record, subject = quoted(made.get("record_id", blank)), quoted(made.get("subject_id", blank))
    return pc.binary_join_element_wise(
        '{"record_id":', record, ',"subject_id":', subject, ',"observed_at":', quoted(observed_at), "}", ""
    )


def occurrences(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    ordered, places = keys[order], np.arange(len(keys), dtype=np.int32)
    starts = np.concatenate(([True], ordered[1:] != ordered[:-1]))[: len(keys)]
    counts = np.empty(len(keys), np.int32)
    counts[order] = places - np.maximum.accumulate(places * starts)
    return counts
