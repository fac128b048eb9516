"""An Explainable Boosting Machine: a sum of looked-up terms, each of one input or two."""

from typing import Any

import numpy as np

from screenline.models.arrays import compiled, require, take
from screenline.models.bins import Bins
from screenline.models.coding import Coded
from screenline.models.model import Arrays

ROWS = 1024
"""Taken through every step together, so that they stay in the cache."""


class Additive(Coded):
    """An input contributes its own term and half of each pair's.

    Along each axis of a term's `scores` come a blank, then the bins that its `cuts` begin.
    """

    def __init__(self, arrays: Arrays, options: dict[str, Any]) -> None:
        super().__init__(arrays)
        self.baseline = float(take(arrays, "intercept", float))
        axes, scores, size = [], [], 0
        while f"columns{len(scores)}" in arrays:
            term = len(scores)
            columns = take(arrays, f"columns{term}", np.int64, None)
            require(len(columns) in (1, 2) and set(columns) <= set(range(self.coding.size)), "bad columns")
            cuts = [take(arrays, f"cuts{term}_{axis}", float, None) for axis in range(len(columns))]
            require(all((np.diff(each) > 0).all() for each in cuts), "a term's cuts are out of order")
            scores.append(take(arrays, f"scores{term}", float, *(len(each) + 2 for each in cuts)))
            # A term of one input is a pair whose second axis never moves.
            stride = scores[-1][0].size
            axes += [(columns[0], cuts[0], stride, size), (columns[-1], cuts[-1], len(columns) - 1, 0)]
            size += scores[-1].size
        require(size > 0, "an additive model needs a term")

        # A column is binned once, by all its terms' cuts. `steps` leads from that bin into each term.
        merged = [
            np.unique(np.concatenate([[], *(cuts for column, cuts, _, _ in axes if column == place)]))
            for place in range(self.coding.size)
        ]
        self.bins = Bins([np.nextafter(cuts, -np.inf) for cuts in merged])
        steps = [
            start + stride * np.r_[1, 1 + np.searchsorted(cuts, merged[column], "right"), 0]
            for column, cuts, stride, start in axes
        ]
        self.columns = np.array([column for column, *_ in axes]).reshape(-1, 2)
        self.tables = (
            np.concatenate(steps).astype(np.uint32),
            np.cumsum([0, *map(len, steps)])[:-1].reshape(-1, 2),
            np.concatenate([each.ravel() for each in scores]),
        )

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.explain(x)[0]

    def explain(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        contributions, scores = self._sum(x, self.coding.source[self.columns], self.width)
        return scores, contributions, self.baseline

    def terms(self, x: np.ndarray) -> np.ndarray:
        """Each term's value for each row, pairs kept whole."""
        return self._sum(x, np.arange(self.columns.size).reshape(-1, 2) // 2, len(self.columns))[0]

    def _sum(self, x: np.ndarray, into: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        sums, scores = np.empty((len(x), width)), np.full(len(x), self.baseline)
        for first in range(0, len(x), ROWS):
            rows = slice(first, first + ROWS)
            bins = self.bins.of(self.coding.apply(x[rows])).view(np.uint32)
            _add_terms(self.tables, self.columns, into, bins, sums[rows], scores[rows])
        return sums, scores


@compiled
def _add_terms(
    tables: tuple,
    columns: np.ndarray,
    into: np.ndarray,
    bins: np.ndarray,
    sums: np.ndarray,
    total: np.ndarray,
) -> None:
    steps, start, scores = tables
    lines, half = np.zeros((sums.shape[1], len(total))), np.empty(len(total))
    for term in range(len(columns)):
        one, other = bins[columns[term, 0]], bins[columns[term, 1]]
        down, across = steps[start[term, 0] :], steps[start[term, 1] :]
        for row in range(len(total)):
            half[row] = scores[down[one[row]] + across[other[row]]] / 2
        for place in into[term]:
            line = lines[place]
            for row in range(len(total)):
                line[row] += half[row]
    for row in range(len(total)):
        for place in range(len(lines)):
            sums[row, place] = lines[place, row]
    for line in lines:
        for row in range(len(total)):
            total[row] += line[row]
