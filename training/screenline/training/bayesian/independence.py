"""The G-test of conditional independence, of one variable against all the others in one pass."""

import math
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import xlogy


class Observations(NamedTuple):
    """Distinct rows of answers, laid out so that counting is the adding of whole rows."""

    codes: np.ndarray
    """By variable and row: the answer's code from 0, or -1 for a blank."""
    tallies: np.ndarray
    """By row, and by each answer of each variable: how many people of that row gave it."""
    people: np.ndarray
    """By row."""
    starts: np.ndarray
    """Where each variable's answers start in a row of `tallies`, and where the last one's end."""
    n_log_n: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> "Observations":
        """From a table of codes with a row for each person."""
        distinct, people = np.unique(table.astype(np.int64), axis=0, return_counts=True)
        levels = np.maximum(distinct.max(axis=0) + 1, 1)
        answers = np.hstack([codes[:, None] == range(n) for codes, n in zip(distinct.T, levels, strict=True)])
        tallies, n = (answers * people[:, None]).astype(np.int32), np.arange(len(table) + 1)
        return cls(distinct.T.copy(), tallies, people, np.r_[0, levels.cumsum()], xlogy(n, n))

    def resampled(self, random: np.random.Generator) -> "Observations":
        """A bootstrap sample."""
        people = random.multinomial(self.people.sum(), self.people / self.people.sum())
        drawn = people > 0
        tallies = (self.tallies[drawn] > 0) * people[drawn, None].astype(np.int32)
        return self._replace(codes=self.codes.compress(drawn, axis=1), tallies=tallies, people=people[drawn])


@numba.njit(cache=True)
def dependence(data: Observations, target: int, given: np.ndarray, first: int, last: int) -> np.ndarray:
    """The evidence that each variable from `first` to `last` depends on the target, as a z-score.

    A test leaves out the people who have a blank in one of its variables.
    """
    levels, starts = np.diff(data.starts), data.starts[first : last + 2]
    counts = _counts(data.codes, levels, target, given, data.tallies, starts[0], starts[-1])
    z = _g(counts, starts - starts[0], data.n_log_n)
    for place, g in enumerate(z):
        freedom = (levels[target] - 1) * (levels[first + place] - 1) * len(counts)
        # Wilson and Hilferty's cube root of chi-square. Unlike a p-value, it cannot underflow to a tie.
        variance = 2 / (9 * max(freedom, 1))
        z[place] = (np.cbrt(g / freedom) - 1 + variance) / math.sqrt(variance) if freedom else -np.inf
    return z


@numba.njit(cache=True)
def _counts(
    codes: np.ndarray,
    levels: np.ndarray,
    target: int,
    given: np.ndarray,
    tallies: np.ndarray,
    low: int,
    high: int,
) -> np.ndarray:
    """People by stratum of the given variables, by the target's answer, and by column of `tallies`."""
    strata, stratum, known = 1, np.zeros(len(tallies), np.int64), codes[target] >= 0
    for variable in given:
        for row, code in enumerate(codes[variable]):
            stratum[row] += code * strata
            known[row] &= code >= 0
        strata *= levels[variable]
    counts, width = np.zeros((strata, levels[target], high - low), np.int32), np.uint64(high - low)
    into, source = counts.ravel(), tallies.ravel()
    for row, answer in enumerate(codes[target]):
        if known[row]:
            # Flat, unsigned indices let the compiler add many columns in one instruction.
            cell = np.uint64(stratum[row] * levels[target] + answer) * width
            start = np.uint64(row * tallies.shape[1] + low)
            for column in range(width):
                into[cell + column] += source[start + column]
    return counts


@numba.njit(cache=True)
def _g(counts: np.ndarray, starts: np.ndarray, n_log_n: np.ndarray) -> np.ndarray:
    g = np.zeros(len(starts) - 1)
    together = np.zeros(counts.shape[2], np.int32)
    for table in counts:
        together[:] = 0
        for row in table:
            _add_entropy(g, -2, row, starts, n_log_n)
            for column, count in enumerate(row):
                together[column] += count
        _add_entropy(g, 2, together, starts, n_log_n)
    return g


@numba.njit(cache=True, inline="always")
def _add_entropy(g: np.ndarray, times: int, row: np.ndarray, starts: np.ndarray, n_log_n: np.ndarray) -> None:
    """Add the entropy of each variable's answers, summed over the people."""
    for variable in range(len(g)):
        people, spread = 0, 0.0
        for column in range(np.uint64(starts[variable]), np.uint64(starts[variable + 1])):
            people += row[column]
            spread -= n_log_n[np.uint32(row[column])]
        g[variable] += times * (spread + n_log_n[np.uint64(people)])
