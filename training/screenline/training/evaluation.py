"""The leak-free comparison: whatever is learnt from rows is learnt again in each fold, without its test rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from screenline.errors import Refused
from screenline.statistics import auc
from screenline.training.fitting import Prepared, fit, prepare
from screenline.training.folds import folds
from screenline.training.labelled import Labelled
from screenline.training.methods.learners import margin
from screenline.training.methods.parts import MODELS
from screenline.training.metrics import Interval, intervals, measure
from screenline.training.recipe import Candidate, Recipe, Settings
from screenline.training.tuning import tuned

Track = Callable[[Sequence[Any], str], Iterable[Any]]
"""Goes through the steps of some work, which it may show under a description."""


def silently(steps: Sequence[Any], description: str) -> Iterable[Any]:
    return steps


@dataclass(frozen=True)
class Split:
    repeat: int
    fit: Prepared
    test: np.ndarray


@dataclass(frozen=True)
class Trial:
    """A candidate's results, fold by fold."""

    candidate: Candidate
    settings: list[Settings]
    margins: np.ndarray
    """Each row's held-out score in the first repeat."""
    auc: float
    """The mean over all folds."""
    error: float
    """Its standard error. Repeats reuse the same rows, so they do not shrink it."""
    faults: tuple[str, ...]
    """For each constraint, the gravest first: how the candidate breaks it, or nothing."""

    @property
    def title(self) -> str:
        return MODELS[self.candidate.method].title


@dataclass(frozen=True)
class HeldOut:
    """What each row got from the whole procedure, fitted without it. An array has a line for each repeat."""

    y: np.ndarray
    groups: np.ndarray
    probability: np.ndarray
    risk: np.ndarray

    def figures(self, rows: np.ndarray) -> dict[str, float]:
        """The mean over the repeats, for these rows."""
        runs = [
            measure(self.y[rows], probability[rows], risk[rows] == 2)
            for probability, risk in zip(self.probability, self.risk, strict=True)
        ]
        return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}

    def intervals(self, seed: int) -> dict[str, Interval]:
        return intervals(self.figures, self.groups, seed)


def split(data: Labelled, recipe: Recipe, track: Track = silently) -> list[Split]:
    parts = [
        (repeat, *fold)
        for repeat in range(recipe.repeats)
        for fold in folds(data.level, data.groups, recipe.folds, recipe.seed + repeat)
    ]
    return [
        Split(repeat, prepare(data.take(rows), recipe), test)
        for repeat, rows, test in track(parts, "selecting inputs" if recipe.select else "making folds")
    ]


def try_out(
    candidate: Candidate, data: Labelled, splits: list[Split], recipe: Recipe, track: Track = silently
) -> Trial:
    """Calibration and cut-offs cannot change a fold's AUC, so they are left for the winner."""
    learner, margins = MODELS[candidate.method], np.empty((recipe.repeats, len(data.x)))
    settings, aucs = [], []
    for part in track(splits, f"trying {learner.title}"):
        settings.append(tuned(candidate, part.fit.data, part.fit.folds, recipe.seed))
        estimator = learner(part.fit.data, recipe.seed, **settings[-1])
        margins[part.repeat, part.test] = margin(estimator, data.only(part.fit.data.names).x[part.test])
        aucs.append(auc(data.y[part.test], margins[part.repeat, part.test]))
    mean, error = float(np.nanmean(aucs)), float(np.nanstd(aucs, ddof=1) / np.sqrt(recipe.folds))
    faults = {
        "cannot be served": not learner.servable,
        "holds training rows": learner.holds_rows,
        "may go against the recipe's directions": bool(data.directions) and not learner.monotone,
        f"has an AUC under {recipe.least_auc}": mean < recipe.least_auc,
    }
    return Trial(
        candidate, settings, margins[0], mean, error, tuple(text * held for text, held in faults.items())
    )


def choose(trials: Sequence[Trial]) -> Trial:
    """Of those that best meet the constraints, the simplest within one standard error of the best AUC."""

    def broken(trial: Trial) -> list[bool]:
        return [bool(fault) for fault in trial.faults]

    allowed = [trial for trial in trials if broken(trial) == min(map(broken, trials))]
    best = max(allowed, key=lambda trial: trial.auc)
    if not MODELS[best.candidate.method].servable:
        raise Refused(f"a {best.title} can be compared but not served: list another model beside it")
    close = (trial for trial in allowed if trial is best or trial.auc >= best.auc - best.error)
    return min(close, key=lambda trial: list(MODELS).index(trial.candidate.method))


def hold_out(
    trial: Trial, data: Labelled, splits: list[Split], recipe: Recipe, track: Track = silently
) -> HeldOut:
    """Each fold's model is bundled and scores through the kernels, as the served one will."""
    shape = (recipe.repeats, len(data.x))
    held = HeldOut(data.y, data.groups, np.empty(shape), np.empty(shape, int))
    for part, settings in zip(track(splits, "calibrating in each fold"), trial.settings, strict=True):
        fitted = fit(trial.candidate.method, settings, part.fit, recipe)
        prediction = fitted.model.predict(data.only(fitted.names).x[part.test])
        held.probability[part.repeat, part.test] = prediction.probability
        held.risk[part.repeat, part.test] = prediction.risk
    return held
