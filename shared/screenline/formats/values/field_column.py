"""One column of a field. All of it is surveyed before any is converted, since its cells share a unit."""

import functools
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.formats.chunks import FEW, TEXT, each_distinct, tally
from screenline.formats.columns.plans import Pick
from screenline.formats.values import units
from screenline.formats.values.cells import CACHED, Lexicon
from screenline.formats.values.converter import converter_for
from screenline.formats.values.numbers import Number, code
from screenline.formats.words import NO, YES, plain
from screenline.studies.definition import Field

USUAL = "the study's unit"
TIE = "assumed: its values fit other units as well"
INFERRED = "most values fit it"
ONE_NUMBER = re.compile(r"\s*\d+(\.\d)?[\sa-zA-Z]*")
TICKS = YES | NO | {"neg", "negative", "pos", "positive", "trace", "done"}
"""With plus signs, the cells of a column that says whether a test was done, or grades a dipstick."""


class Traits(NamedTuple):
    """What kind of cell one is. A column's traits count its cells of each kind."""

    filled: int
    fitting: int
    abnormal: int
    several: int
    """Holds more than one reading."""
    with_digits: int
    pairs: int
    small_codes: int
    """0 to 4."""
    ticks: int


class Weights(NamedTuple):
    """What numbers that name no unit show about their unit."""

    bare: int
    by_unit: dict[str, tuple[int, int, float]]
    """How many are possible in it, how many are so in no unit before it, and the sum of their strangeness."""


class Values:
    def __init__(self, lexicon: Lexicon, pick: Pick, marks: set[str]) -> None:
        self.lexicon, self.field, self.pick = lexicon, lexicon.field, pick
        self.marks = marks
        """The decimal marks that the table's numbers show beyond doubt, shared by all its fields."""
        self.units = units.units_of(self.field) or [""]
        self._traits: dict[Traits, int] = defaultdict(int)
        self.bare = 0
        """How many numbers name no unit."""
        self.named: Counter[str] = Counter()
        self.possible: Counter[str] = Counter()
        self.first_possible: Counter[str] = Counter()
        """By unit, the bare numbers that are possible in it and in no unit that the study lists before it."""
        self.strangeness = dict.fromkeys(self.units, 0.0)
        self.codes: Counter[str] = Counter()
        self.unit = self.why = ""
        self.in_other_unit: set[str] = set()
        """The cells, of the batch converted last, that were read in another unit than the one given."""
        self.remarked: set[str] = set()
        """Likewise, those that hold more than their readings."""
        yes_no = len(self.field.choices) == 2 and lexicon.words.keys() >= {"yes", "no"}
        scale = (0, 1) if yes_no else self.field.range if self.field.answers else None
        self.scale = None if lexicon.source.values or lexicon.source.reversed else scale
        """The lowest and highest code, unless a mapping has said what the codes mean."""

    def survey(self, cells: pa.Array) -> None:
        if self._varied(cells):
            if pc.any(pc.match_substring_regex(cells, r"^\d+\.(\d\d?|\d{4,})$")).as_py():
                self.marks.add(".")
            numbers, cells = _plain_numbers(cells)
            numbers = numbers[np.isfinite(numbers)]
            self._count(weights := _weigh(self.field, numbers, np.ones(len(numbers), int)))
            fitting = sum(first_possible for _, first_possible, _ in weights.by_unit.values())
            self._traits[Traits(len(numbers), fitting, 0, 0, len(numbers), 0, 0, 0)] += 1
        bare: dict[float, int] = defaultdict(int)
        for text, count in tally(cells):
            traits, readings = _surveyed(self.lexicon, text, self.pick.paired)
            self._traits[traits] += count
            if self.scale and len(text) <= 4:
                self.codes[code(text) if len(text) > 1 else text] += count
            for cell in readings:
                if cell.mark and cell.grouped is None:
                    self.marks.add(cell.mark)
                if cell.unit:
                    self.named[cell.unit] += count
                else:
                    bare[cell.value] += count
        if self.field.other_units and len(bare) > FEW:
            self._count(_weigh(self.field, np.array(list(bare), float), np.array(list(bare.values()), int)))
        elif self.field.other_units:
            for number, count in bare.items():
                self._count(_weigh_one(self.lexicon, number), count)

    @functools.cached_property
    def counts(self) -> Traits:
        """Ask only once the survey has ended."""
        weighted = ([trait * count for trait in traits] for traits, count in self._traits.items())
        return Traits(*map(sum, zip([0] * len(Traits._fields), *weighted, strict=True)))

    def settle(self) -> None:
        """Choose the unit of the cells that name none."""
        if self.field.other_units and self.named and not self.bare:
            self.unit, self.why = " and ".join(self.named), "each cell says so"
        elif self.pick.unit:
            self.unit, self.why = self.pick.unit, self.pick.why
        elif not self.first_possible.total() or not self.field.other_units:
            self.unit, self.why = self.field.unit, USUAL
        else:
            # A unit is only guessed if some cell names it, or is possible in no more usual one.
            shown = [unit for unit in self.units if self.first_possible[unit] or self.named[unit]]
            self.unit = min(shown, key=lambda unit: (self.strangeness[unit], -self.named[unit]))
            others = (
                unit
                for unit in set(self.units) - {self.unit}
                if self.possible[unit] >= self.possible[self.unit]
            )
            # What is impossible in this unit is read in another, and casts no doubt on the rest.
            doubt = self.strangeness[self.unit] - units.IMPOSSIBLE * (self.bare - self.possible[self.unit])
            is_close = any(self.strangeness[unit] <= 2 * doubt for unit in others)
            self.why = "its cells say so" if self.named[self.unit] else TIE if is_close else INFERRED

    @property
    def likelier_unit(self) -> str:
        """Another unit in which the numbers are ordinary, if they are far from it in the column's own."""
        if not self.field.other_units or self.unit not in self.units or not self.bare:
            return ""
        likely = min(self.units, key=self.strangeness.__getitem__)
        return likely if self.strangeness[self.unit] > self.bare > 3 * self.strangeness[likely] else ""

    def convert(self, cells: pa.Array) -> pa.Array:
        pick, marks = self.pick, frozenset(self.marks)
        converter = converter_for(self.lexicon, pick.paired, self.unit, bool(pick.unit), marks)
        self.in_other_unit, self.remarked = set(), set()

        def convert(cell: str) -> str | None:
            text, in_other_unit, is_remarked = converter.convert(cell)
            if in_other_unit:
                self.in_other_unit.add(cell)
            if is_remarked:
                self.remarked.add(cell)
            return text

        if not self._varied(cells) or "," in self.marks:
            return each_distinct(cells, convert)
        numbers = _plain_numbers(cells)[0]
        done = units.possible(self.field, numbers, self.unit) & ~converter.is_in_study_unit(numbers)
        spelled = pa.array(units.convert(self.field, numbers, self.unit).round(9), mask=~done).cast(TEXT)
        return pc.coalesce(spelled, each_distinct(pc.if_else(done, None, cells), convert))

    def _count(self, weights: Weights, times: int = 1) -> None:
        """Count bare numbers towards each unit."""
        self.bare += weights.bare * times
        for unit, (possible, first_possible, strangeness) in weights.by_unit.items():
            self.possible[unit] += possible * times
            self.first_possible[unit] += first_possible * times
            self.strangeness[unit] += strangeness * times

    def _varied(self, cells: pa.Array) -> bool:
        """Unrounded numbers hardly repeat, so reading each distinct cell once would not be quick."""
        is_plain = self.lexicon.literal and not self.pick.paired and not self.pick.guess
        return is_plain and len(cells) > 1000 and len(cells[:1000].unique()) > 600


@functools.lru_cache(maxsize=2 * CACHED)
def _surveyed(lexicon: Lexicon, text: str, paired: bool) -> tuple[Traits, tuple[Number, ...]]:
    """A cell's traits, and the numbers among its readings."""
    readings = lexicon.readings(text, paired)
    filled, fitting = any(readings), any(map(lexicon.is_possible, readings))
    with_digits = any(map(str.isdigit, text))
    traits = Traits(
        filled,
        fitting,
        abnormal=any(map(lexicon.is_abnormal, readings)),
        several=len(readings) > 1,
        with_digits=with_digits,
        pairs=paired and with_digits and not ONE_NUMBER.fullmatch(text),
        small_codes=filled and text.removesuffix(".0") in ("0", "1", "2", "3", "4"),
        ticks=filled and not fitting and (plain(text) in TICKS or text.endswith("+")),
    )
    return traits, tuple(cell for cell in readings if isinstance(cell, Number))


def _weigh(field: Field, numbers: np.ndarray, counts: np.ndarray) -> Weights:
    numbers = numbers.clip(-1e12, 1e12)  # So that no conversion overflows.
    unexplained, by_unit = np.ones(len(numbers), bool), {}
    for unit in units.units_of(field) or [""]:
        possible = units.possible(field, numbers, unit)
        strangeness = float(counts @ units.strangeness(field, numbers, unit))
        by_unit[unit] = int(counts[possible].sum()), int(counts[possible & unexplained].sum()), strangeness
        unexplained &= ~possible
    return Weights(int(counts.sum()), by_unit)


@functools.lru_cache(maxsize=CACHED)
def _weigh_one(lexicon: Lexicon, number: float) -> Weights:
    """So that a number which an earlier file held costs nothing."""
    return _weigh(lexicon.field, np.array([number], float), np.ones(1, int))


def _plain_numbers(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The cells such as 36.8123 as numbers, with NaN for the others; and those others."""
    plain = pc.match_substring_regex(cells, r"^\d{1,6}(\.\d{1,20})?$")
    numbers = pc.if_else(plain, cells, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers, pc.if_else(plain, None, cells)
