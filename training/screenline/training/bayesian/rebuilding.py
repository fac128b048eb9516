"""Rebuilds a network from the probabilities that its paper printed, where it did not print the tables."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit, rel_entr, softmax

from screenline.training.bayesian.star import Star

DECIMALS = 6
"""Rounding hides the solver's last digits, which differ between machines."""
FREQUENCY_WEIGHT = 10
"""How much a parent's frequencies resist moving, beside the outcome's table leaving additivity."""


def rebuild(
    prior: float,
    alone: Sequence[np.ndarray],
    parents: dict[int, np.ndarray],
    asked: np.ndarray,
    printed: np.ndarray,
) -> Star:
    """The plainest network whose `probability(asked)` is `printed`.

    `alone` has, for each column, the outcome's probability given that answer only. `parents` has the
    frequencies that each parent should stay near. Every other column is a child.
    """
    children = {
        column: _child(prior, chances) for column, chances in enumerate(alone) if column not in parents
    }
    shape = tuple(map(len, parents.values()))

    def network(free: np.ndarray) -> Star:
        *frequencies, log_odds = np.split(free, np.cumsum(shape))
        fitted = dict(zip(parents, map(softmax, frequencies), strict=True))
        return Star(fitted, expit(log_odds).reshape(shape), children)

    def strain(free: np.ndarray) -> float:
        star = network(free)
        moved = sum(
            rel_entr(near / near.sum(), star.parents[column]).sum() for column, near in parents.items()
        )
        return np.square(_interaction(logit(star.chance))).mean() + FREQUENCY_WEIGHT * moved

    # What only children answer follows from the prior alone, so the prior stands in for those figures.
    open_figures = (asked[:, list(parents)] >= 0).any(axis=1)
    codes = np.vstack([asked[open_figures], np.full(len(alone), -1)])
    wanted = logit(np.append(printed[open_figures], prior))
    solved = minimize(
        lambda free: strain(free) + 1e4 * np.square(logit(network(free).probability(codes)) - wanted).sum(),
        np.zeros(sum(shape) + np.prod(shape)),
        method="BFGS",
        jac="3-point",
    )
    star = network(solved.x)
    return Star(
        {column: _rounded(frequency) for column, frequency in star.parents.items()},
        star.chance.round(DECIMALS),
        {column: _rounded(table) for column, table in children.items()},
    )


def _child(prior: float, alone: np.ndarray) -> np.ndarray:
    """The figures fix a child's likelihood ratios. Of the frequencies that fit them, take the most even."""
    tilt = brentq(lambda tilt: softmax(tilt * alone) @ alone - prior, -1e3, 1e3)
    return softmax(tilt * alone) * np.array([(1 - alone) / (1 - prior), alone / prior])


def _interaction(table: np.ndarray) -> np.ndarray:
    """What is left of a table after its mean and each axis's own effect."""
    axes = set(range(table.ndim))
    table = table - table.mean()
    return table - sum(table.mean(tuple(axes - {axis}), keepdims=True) for axis in axes)


def _rounded(frequencies: np.ndarray) -> np.ndarray:
    rounded = frequencies.round(DECIMALS)
    return rounded / rounded.sum(axis=-1, keepdims=True)
