"""Everything that is learnt from rows: the inputs, the model, its calibration and its cut-offs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from screenline.models.manifest import Head, Manifest
from screenline.models.model import HOLD_ROWS, Arrays, Model
from screenline.statistics import expit, platt
from screenline.training.export import export
from screenline.training.folds import Fold, folds
from screenline.training.labelled import Labelled
from screenline.training.methods.parts import MODELS
from screenline.training.methods.selectors import select
from screenline.training.recipe import CutOff, Recipe, Settings
from screenline.training.tuning import held_out

FLATTEST = 1e-3
"""Calibration may flatten a model's scores, but never turn them upside down."""
CLEARANCE = 1e-6
"""Between a cut-off and the score that set it, so that a last digit cannot move people across."""


@dataclass(frozen=True)
class Prepared:
    """Rows with their selected inputs, and the folds among them that tune and calibrate."""

    data: Labelled
    folds: list[Fold]


@dataclass(frozen=True)
class Fitted:
    model: Model
    """As yet with no study, outcome or figures."""
    estimator: Any
    """The library's own form of the head that gives `probability`."""

    @property
    def names(self) -> list[str]:
        return [read.name for read in self.model.manifest.inputs]


def prepare(data: Labelled, recipe: Recipe) -> Prepared:
    narrowed = data.only(select(recipe.select, data, recipe.seed)).with_blanks(recipe.seed)
    return Prepared(narrowed, folds(data.level, data.groups, recipe.inner_folds, recipe.seed))


def fit(method: str, settings: Settings, prepared: Prepared, recipe: Recipe) -> Fitted:
    """Calibration and cut-offs come from held-out scores, since a model flatters its own rows."""

    def head(data: Labelled) -> tuple[Any, Labelled, Head, Arrays, np.ndarray]:
        margins = held_out(method, settings, data, prepared.folds, recipe.seed)
        slope, intercept = platt(data.y, margins)
        calibration = (max(slope, FLATTEST), intercept)
        estimator = MODELS[method](data, recipe.seed, **settings)
        read = data.only(getattr(estimator, "reads_", data.names))
        exported, arrays = export(getattr(estimator, "model_", estimator), read.inputs, read.x)
        probability = expit(calibration[0] * margins + intercept)
        return estimator, read, replace(exported, calibration=calibration), arrays, probability

    data, wider = prepared.data, prepared.data.at_least(1)
    estimator, read, high, high_arrays, probability = head(data)
    arrays, high_from, mid = {"high": high_arrays}, cut_off(recipe.high, data.y, probability), None
    # A model that picks its own inputs could pick others for a second head, so it gets none.
    if data.case_from > 1 and not hasattr(estimator, "reads_"):
        *_, mid, arrays["mid"], probability = head(wider)
    manifest = Manifest(
        study="",
        outcome="",
        origin="trained",
        inputs=tuple(
            replace(one, accepts_blank=one.accepts_blank or MODELS[method].takes_blanks)
            for one in read.inputs
        ),
        high=high,
        high_from=high_from,
        mid=mid,
        mid_from=min(cut_off(recipe.mid, wider.y, probability), 1 if mid else high_from),
        holds_training_rows=high.kind in HOLD_ROWS,
    )
    return Fitted(Model(manifest, arrays), estimator)


def cut_off(wanted: CutOff, y: np.ndarray, probability: np.ndarray) -> float:
    """The highest cut-off that reaches the sensitivity, or the lowest that reaches the specificity."""
    if wanted.sensitivity:
        at = -np.quantile(-probability[y == 1], wanted.sensitivity, method="inverted_cdf") - CLEARANCE
    else:
        at = np.quantile(probability[y == 0], wanted.specificity or 1, method="inverted_cdf") + CLEARANCE
    return float(np.clip(at, 0, 1))
