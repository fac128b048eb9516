"""Picks a model's settings by cross-validation on the rows that it is given, and on no others."""

import numpy as np

from screenline.statistics import auc
from screenline.training.folds import Fold
from screenline.training.labelled import Labelled
from screenline.training.methods.learners import margin
from screenline.training.methods.parts import MODELS, TUNERS
from screenline.training.recipe import Candidate, Settings


def held_out(method: str, settings: Settings, data: Labelled, folds: list[Fold], seed: int) -> np.ndarray:
    """Each row's margin, from a model fitted on the other folds."""
    margins = np.empty(len(data.x))
    for fit, test in folds:
        margins[test] = margin(MODELS[method](data.take(fit), seed, **settings), data.x[test])
    return margins


def tuned(candidate: Candidate, data: Labelled, folds: list[Fold], seed: int) -> Settings:
    """The candidate's fixed settings, with those from its search that gave the highest AUC."""

    def score(settings: Settings) -> float:
        margins = held_out(candidate.method, candidate.settings | settings, data, folds, seed)
        return float(np.nanmean([auc(data.y[test], margins[test]) for _, test in folds]))

    return candidate.settings | (
        TUNERS[candidate.tuner](score, candidate.search, seed) if candidate.search else {}
    )
