"""A batch's values and remarks, held column by column."""

import functools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.studies.definition import Variable


@functools.lru_cache(maxsize=2**14)
def spell(number: float, decimals: int = 9) -> str:
    """A number as people write it: 37 and 36.8, never 37.0 or 36.800000000000004."""
    return f"{round(number, decimals) + 0.0:.15g}"


@dataclass
class Column:
    """One variable of a batch. A choice is held as its index, and what is blank or impossible as NaN."""

    variable: Variable
    value: np.ndarray
    at_least: np.ndarray
    """With `at_most`, what the answers given prove: the value, unless a total has blank items."""
    at_most: np.ndarray
    decimals: int = 9

    @classmethod
    def exact(cls, variable: Variable, value: np.ndarray, decimals: int = 9) -> "Column":
        return cls(variable, value, value, value, decimals)

    @property
    def choices(self) -> tuple[str, ...]:
        return self.variable.choices

    def spelled(self, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The distinct values of these rows as text, and each row's index into them."""
        unknown = np.isnan(value := self.value[rows])
        distinct = pc.dictionary_encode(pa.array(np.where(unknown, self.at_least[rows], value)))
        texts = [self._spell(number) for number in distinct.dictionary.to_pylist()]
        indices = distinct.indices.to_numpy()
        if self.at_least is self.value:
            return texts, indices
        return texts + [
            text if text == "?" else f"at least {text}" for text in texts
        ], indices + unknown * len(texts)

    def texts(self, rows: np.ndarray) -> pa.Array:
        texts, indices = self.spelled(rows)
        return pa.array(texts, pa.string()).take(indices)

    def with_unit(self, text: str) -> str:
        """A value with its unit, or with the meaning of its code."""
        meaning = self.variable.answers.get(text)
        return f"{text} ({meaning})" if meaning else f"{text} {self.variable.unit}".rstrip()

    def _spell(self, number: float) -> str:
        if number != number:
            return "?"
        return self.choices[int(number)] if self.choices else spell(number, self.decimals)


class Remarks:
    """Short texts about some rows of a batch, joined into one text for each row."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._rows: list[np.ndarray] = []
        self._texts: list[pa.Array] = []

    def add(self, rows: np.ndarray, *parts: str | pa.Array) -> None:
        """Say of the rows with these indices what the parts spell; an array has an entry for each of them."""
        if len(rows):
            text = pc.binary_join_element_wise(*parts, "")
            self._rows.append(rows)
            self._texts.append(pa.repeat(text, len(rows)) if isinstance(text, pa.Scalar) else text)

    def copy(self) -> "Remarks":
        other = Remarks(self.size)
        other._rows, other._texts = self._rows.copy(), self._texts.copy()
        return other

    def joined(self) -> pa.Array:
        """One text a row, null where nothing was said."""
        if not self._rows:
            return pa.nulls(self.size, pa.string())
        rows = np.concatenate(self._rows)
        texts = pa.concat_arrays(self._texts).take(np.argsort(rows, kind="stable"))
        return join_runs(texts, np.bincount(rows, minlength=self.size), "; ")


def join_runs(texts: pa.Array, lengths: np.ndarray, separator: str) -> pa.Array:
    """Join consecutive runs of texts; a run of none gives null."""
    offsets = np.concatenate(([0], lengths.cumsum())).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts, mask=pa.array(lengths == 0)), separator)
