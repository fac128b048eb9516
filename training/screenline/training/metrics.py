"""How well scores and calls match the outcomes."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from screenline.models.model import log_odds

RESAMPLES = 500
Interval = tuple[float, float, float]
"""A figure, then the ends of its 95% interval."""


def auc(y: np.ndarray, score: np.ndarray) -> float:
    """NaN without both cases and others."""
    cases = int(y.sum())
    return _ratio(rankdata(score)[y == 1].sum() - cases * (cases + 1) / 2, cases * (len(y) - cases))


def rates(y: np.ndarray, called: np.ndarray) -> dict[str, float]:
    cleared, false_alarms, missed, found = np.bincount(2 * y + called, minlength=4)
    return {
        "accuracy": _ratio(found + cleared, len(y)),
        "sensitivity": _ratio(found, found + missed),
        "specificity": _ratio(cleared, cleared + false_alarms),
        "precision": _ratio(found, found + false_alarms),
        "f1": _ratio(2 * found, 2 * found + missed + false_alarms),
    }


def measure(y: np.ndarray, probability: np.ndarray, called: np.ndarray) -> dict[str, float]:
    return {
        "auc": auc(y, probability),
        **rates(y, called),
        "calibration_slope": platt(y, log_odds(probability))[0],
        "brier": float(np.mean((probability - y) ** 2)),
    }


def platt(y: np.ndarray, score: np.ndarray) -> tuple[float, float]:
    """The slope and intercept that turn scores into log-odds. Platt's soft targets keep both finite."""
    cases, others = y.sum(), len(y) - y.sum()
    target = np.where(y, (cases + 1) / (cases + 2), 1 / (others + 2))
    design, weights = np.column_stack([score, np.ones(len(y))]), np.zeros(2)
    for _ in range(50):
        fitted = expit(design @ weights)
        step = np.linalg.lstsq(design.T * (fitted * (1 - fitted)) @ design, design.T @ (target - fitted))[0]
        weights += step
        if np.abs(step).max() < 1e-9:
            break
    return float(weights[0]), float(weights[1])


def net_benefit(y: np.ndarray, called: np.ndarray, threshold: float) -> float:
    """Cases found for each person, less the false alarms at the price that acting on `threshold` implies."""
    return float(np.mean(called * np.where(y, 1, -threshold / (1 - threshold))))


def intervals(
    statistic: Callable[[np.ndarray], dict[str, float]], groups: np.ndarray, seed: int
) -> dict[str, Interval]:
    """The figures that `statistic` gives for some rows, with intervals from resampling whole groups."""
    random, rows = np.random.default_rng(seed), np.arange(len(groups))
    distinct, group_of = np.unique(groups, return_inverse=True)
    draws = (
        np.bincount(random.integers(len(distinct), size=len(distinct)), minlength=len(distinct))
        for _ in range(RESAMPLES)
    )
    resampled = np.array([[*statistic(rows.repeat(drawn[group_of])).values()] for drawn in draws])
    lows, highs = np.nanquantile(resampled, (0.025, 0.975), axis=0)
    return {
        name: (value, float(low), float(high))
        for (name, value), low, high in zip(statistic(rows).items(), lows, highs, strict=True)
    }


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below else float("nan")
