"""The statistics that both training and the watch on a live model need, in NumPy alone."""

import numpy as np


def auc(y: np.ndarray, score: np.ndarray) -> float:
    """NaN without both cases and others."""
    cases, others = score[y == 1], score[y == 0]
    return float(placements(cases, others).mean()) if len(cases) and len(others) else float("nan")


def placements(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each score, the share of `among` that lies below it. A tie counts as half."""
    ordered = np.sort(among)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / (2 * len(among))


def expit(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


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
