"""Tells the rows that are no one from records: column numbers, totals and remarks. In doubt, a row is a record."""

import itertools
import math
import re
from collections.abc import Callable, Sequence

from screenline.formats.columns.planner import Planner
from screenline.formats.columns.plans import Plan
from screenline.formats.values.numbers import Number

TOTAL_ENDS = (
    r"^(((sub|sous)[ -]?)?tota(l|ls|les|ux)( |:|$)|n ?= ?\d+$"
    r"|(sum|average|avg|mean|median|minimum|maximum|count|promedio|moyenne|m[eé]dia|suma|soma|somme)$)",
    r"([ -](sub)?totals?| average| mean)$",
)
"""How a total's label starts, and how it ends. Apart, neither search has to go through the whole of a long id."""
TOTAL = re.compile("|".join(TOTAL_ENDS))
"""In lower case: `Subtotal`, `Total for March`, `Ward A total`."""
SURELY_TOTAL = re.compile(r"^(sub|sous)|^total (for|of) |[ -](sub)?totals?$|average$")
"""The others may be an answer or a name, as `Total hysterectomy` and `Sok Mean` are."""
STATISTICS = {"min", "max", "sd", "std", "std dev", "stdev", "n", "mode", "range"}
"""Right under a total, these label further figures."""
REMARK = re.compile(r"# |[*(]|.*: |([^\W\d]+ ){2}[^\W\d]")
"""How a remark below a table starts, unlike an id or a value."""
COUNTER = re.compile(r"(?:col(?:umn)?\.? ?)?[-(\[]?(?:(\d{1,3})[a-z]?|([a-z]{1,6}))[)\].]?")
"""`3`, `(3)`, `3a`, `(c)` or `iii`. A spreadsheet takes `(3)` for -3."""
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
ROMAN = {"x" * (number // 10) + _ROMAN_UNITS[number % 10]: number for number in range(1, 40)}


def numbers_the_columns(cells: Sequence[str], plan: Plan, planner: Planner) -> bool:
    """Whether a row counts up from cell to cell, as under the header of a printed register."""
    counters = [COUNTER.fullmatch(cell.lower()) for cell in cells if cell]
    found = [counter for counter in counters if counter]
    fitting = planner.fitting(plan, cells)
    if len(found) < max(3, len(counters)) or (fitting and all(fitting)):
        return False
    if all(counter[1] for counter in found):
        # `4a` and `4b` share a number.
        return _counts_up([number for number, _ in itertools.groupby(int(counter[1]) for counter in found)])
    words = [counter[2] or "" for counter in found]
    return _counts_up(list(map(_letters, words))) or _counts_up([ROMAN.get(word, 0) for word in words])


def is_total(cells: Sequence[str], plan: Plan, planner: Planner) -> bool:
    """Whether a row whose first filled cell reads like `Total` is one."""
    place, label = next(((at, cell) for at, cell in enumerate(cells) if cell.strip(" :")), (0, ""))
    if any(planner.fitting(plan, cells[: place + 1])):
        return False
    if place in plan.taken - plan.places_of_names:
        return True
    ids = [at for key in ("record_id", "subject_id") if key in plan.keys for at in plan.keys[key].places]
    if any(cells[at] for at in ids if at < len(cells)):
        return False
    if SURELY_TOTAL.search(label.lower()) or (place in plan.taken and label.lower().startswith("tota")):
        return True
    return not all(planner.fitting(plan, cells)) if ids else not planner.is_record(plan, cells)


def adds_up(
    cells: Sequence[str], above: Callable[[int], list[str | None]], plan: Plan, planner: Planner
) -> bool:
    """Whether a row is the sum of those above it, whatever its label. `above` gives a column's cells there."""
    ids = [at for key in ("record_id", "subject_id") if key in plan.keys for at in plan.keys[key].places]
    has_id = not ids or any(cells[at] for at in ids if at < len(cells))
    if has_id and all(planner.fitting(plan, cells)):
        return False
    sums = 0
    for name, pick in plan.fields.items():
        lexicon, at = planner.lexicons[name], pick.places[0]
        if lexicon.field.normal and at < len(cells) and isinstance(total := lexicon.read(cells[at]), Number):
            parts = [
                one.value for text in above(at) if text and isinstance(one := lexicon.read(text), Number)
            ]
            if len(parts) < 2 or not math.isclose(sum(parts), total.value):
                return False
            sums += 1
    return sums > 1


def is_remark(cells: Sequence[str], first: int, plan: Plan, planner: Planner) -> bool:
    """Whether one of a table's last rows is a remark. `first` is the table's first column."""
    lead = cells[first].strip(" :").lower() if first < len(cells) else ""
    if not REMARK.match(lead) or any(planner.fitting(plan, cells[: first + 1])):
        return False
    # A row that was saved with another separator is one cell too.
    alone = not any(cells[first + 1 :]) and len(plan.headers) > 1 and not re.search(r"[,;|\t]\d", lead)
    return alone and (first in plan.taken or ": " in lead)


def _counts_up(numbers: list[int]) -> bool:
    """From 1 or, on a register's second page, from anywhere if the run is too long to be chance."""
    run = list(range(numbers[0], numbers[0] + len(numbers)))
    return numbers == run and len(run) >= (3 if run[0] == 1 else 5)


def _letters(word: str) -> int:
    """As a spreadsheet counts its columns: `a` is 1 and `aa` is 27."""
    return sum((ord(letter) - ord("a") + 1) * 26**power for power, letter in enumerate(reversed(word)))
