"""Turns a table's fields into the study's terms. The whole table is surveyed first, since a column has one unit."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import Refused
from screenline.formats import units
from screenline.formats.cells import PAIR, Lexicon, Number, code
from screenline.formats.chunks import TEXT, each_distinct, tally
from screenline.formats.plans import Pick

USUAL = "the study's unit"
TIE = "assumed: its values fit other units as well"


class Values:
    """One field of one table."""

    def __init__(self, name: str, lexicon: Lexicon, marks: set[str]) -> None:
        self.name, self.lexicon, self.field = name, lexicon, lexicon.field
        self.marks = marks
        """The decimal marks that the table's numbers show beyond doubt, shared by all its fields."""
        self.rivals = units.units_of(self.field) if self.field.other_units else []
        self.named: Counter[str] = Counter()
        self.fitting: Counter[str] = Counter()
        self.codes: Counter[str] = Counter()
        self.bare = 0
        self.paired = False
        self.unit = self.why = ""
        yes_no = len(self.field.choices) == 2 and lexicon.words.keys() >= {"yes", "no"}
        self.scale = (0, 1) if yes_no else self.field.range if self.field.answers else None

    def survey(self, cells: pa.Array) -> None:
        if self._varied(cells):
            if pc.any(pc.match_substring_regex(cells, r"^\d+\.(\d\d?|\d{4,})$")).as_py():
                self.marks.add(".")
            numbers, cells = _plain_numbers(cells)
            self.bare += int(np.isfinite(numbers).sum())
            self.fitting.update(
                {unit: int(self.lexicon.possible(numbers, unit).sum()) for unit in self.rivals}
            )
        for text, count in tally(cells):
            if self.scale and len(text) <= 4:
                self.codes[code(text) if len(text) > 1 else text] += count
            if not isinstance(cell := self.lexicon.read(text), Number):
                continue
            if cell.mark and cell.grouped is None:
                self.marks.add(cell.mark)
            if cell.unit:
                self.named[cell.unit] += count
                continue
            self.bare += count
            for unit in self.rivals:
                self.fitting[unit] += count * self.lexicon.possible(cell.value, unit)

    def _varied(self, cells: pa.Array) -> bool:
        """Unrounded numbers hardly repeat, so reading each distinct cell once would not be quick."""
        return self.lexicon.literal and len(cells) > 1000 and len(cells[:1000].unique()) > 600

    def settle(self, pick: Pick) -> None:
        """Choose the unit of the cells that name none."""
        self.paired = pick.paired
        if self.named and not self.bare:
            self.unit, self.why = " and ".join(self.named), "each cell says so"
        elif pick.unit:
            self.unit, self.why = pick.unit, pick.why
        elif not self.rivals or not self.bare:
            self.unit, self.why = self.field.unit, USUAL
        else:
            votes = {unit: (self.fitting[unit] + self.named[unit], self.named[unit]) for unit in self.rivals}
            best = [unit for unit in votes if votes[unit] == max(votes.values())]
            self.unit = best[0]
            self.why = "its cells say so" if self.named[self.unit] else "most values fit it"
            if len(best) > 1:
                self.why = TIE if votes[self.unit][0] else USUAL

    def refuse_other_coding(self, column: str) -> None:
        """Answers coded 1 to 4 would mostly pass for answers of 0 to 3, each one step too high."""
        if not self.scale or not self.codes or self.lexicon.source.values or self.lexicon.source.reversed:
            return
        low, high = map(code, self.scale)
        for beyond, far_end in ((code(self.scale[1] + 1), low), (code(self.scale[0] - 1), high)):
            known = beyond in self.lexicon.recoded or beyond in self.lexicon.words
            if (
                self.codes[beyond] >= max(3, self.codes.total() / 20)
                and not self.codes[far_end]
                and not known
            ):
                raise Refused(
                    f'the column "{column}" often holds {beyond} and never {far_end}, so it seems not to be coded '
                    f"{low} to {high} as {self.name} is: say in a mapping what its codes mean"
                )

    def convert(self, cells: pa.Array) -> pa.Array:
        if not self._varied(cells) or "," in self.marks or self.paired:
            return each_distinct(cells, self._convert)
        numbers = _plain_numbers(cells)[0]
        done = self.lexicon.possible(numbers, self.unit)
        spelled = pa.array(units.convert(self.field, numbers, self.unit).round(9), mask=~done).cast(TEXT)
        return pc.coalesce(spelled, each_distinct(pc.if_else(done, None, cells), self._convert))

    def _convert(self, text: str) -> str | None:
        cell = self.lexicon.read(text)
        if not isinstance(cell, Number):
            return cell
        if self.paired and not PAIR.search(text):
            return f"{cell.value:g}/?"
        unit = cell.unit or self.unit
        return self.lexicon.spell(
            cell.value if cell.grouped is None else self._choose(cell, cell.grouped, unit), unit
        )

    def _choose(self, cell: Number, grouped: float, unit: str) -> float:
        """1,250 or 1.250: the table's other numbers decide, or else which reading is possible."""
        if self.marks == {cell.mark} or (cell.mark == "." and "," not in self.marks):
            return cell.value
        small, large = (self.lexicon.possible(number, unit) for number in (cell.value, grouped))
        if small != large:
            return cell.value if small else grouped
        if len(self.marks) == 1 or not small:
            return grouped
        raise Refused(
            f"{self.name} holds numbers such as 1{cell.mark}250, where the mark may part decimals or thousands: "
            'write them without a thousands mark, or put decimal = "," or decimal = "." in a mapping'
        )


def _plain_numbers(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The cells such as 36.8123 as numbers, with NaN for the others; and those others."""
    plain = pc.match_substring_regex(cells, r"^\d{1,6}(\.\d{1,20})?$")
    numbers = pc.if_else(plain, cells, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers, pc.if_else(plain, None, cells)
