"""From labelled records to a model with its card."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from importlib.metadata import version
from typing import Any, Literal

import msgspec
import pyarrow as pa
from threadpoolctl import threadpool_limits

from screenline.models.model import Model
from screenline.studies.definition import Study
from screenline.training import cautions
from screenline.training.evaluation import HeldOut, Track, Trial, choose, hold_out, silently, split, try_out
from screenline.training.fitting import Fitted, fit, prepare
from screenline.training.labelled import Labelled, histogram, labelled
from screenline.training.metrics import Interval
from screenline.training.recipe import Recipe, Settings
from screenline.training.tuning import tuned

LIBRARIES = {"ebm": "interpret", "network": "keras", "bayesian": "pgmpy", "xgboost": "xgboost"}


@dataclass(frozen=True)
class Run:
    """All that one outcome's training found. It holds rows, so it is never stored."""

    study: Study
    outcome: str
    origin: Literal["trained", "synthetic"]
    recipe: Recipe
    data: Labelled
    trials: list[Trial]
    chosen: Trial
    held_out: HeldOut
    figures: dict[str, Interval]
    settings: Settings
    fitted: Fitted
    warnings: list[str]

    def verdict(self, trial: Trial) -> str:
        return "chosen" if trial is self.chosen else "; ".join(filter(None, trial.faults))

    @cached_property
    def model(self) -> Model:
        """With all that its manifest says, but no card."""
        model, data, about = self.fitted.model, self.data, self.recipe.about
        method, title = self.chosen.candidate.method, self.chosen.title
        records = "synthetic records" if self.origin == "synthetic" else "records"
        described = f"{title[0].upper()}{title[1:]}, fitted on {len(data.x):,} {records}."
        metrics: dict[str, Any] = {name: round(value, 4) for name, (value, *_) in self.figures.items()}
        metrics |= {
            "intervals": {name: [round(end, 4) for end in ends] for name, (_, *ends) in self.figures.items()},
            "auc_over_folds": round(self.chosen.auc, 4),
            "method": method,
            "rows": len(data.x),
            "cases": int(data.y.sum()),
            "folds": self.recipe.folds,
            "repeats": self.recipe.repeats,
        }
        libraries = ["numpy", "sklearn", *filter(None, [LIBRARIES.get(method)])]
        manifest = msgspec.structs.replace(
            model.manifest,
            study=self.study.name,
            outcome=self.outcome,
            origin=self.origin,
            description=" ".join(filter(None, (described, about.population, about.credit))),
            spread=histogram(model.predict(data.only(self.fitted.names).x).probability),
            metrics=metrics,
            libraries={"screenline": version("screenline")}
            | {name: import_module(name).__version__ for name in libraries},
        )
        return replace(model, manifest=manifest)


def train(
    study: Study,
    outcome: str,
    records: pa.RecordBatch,
    recipe: Recipe,
    origin: Literal["trained", "synthetic"] = "trained",
    track: Track = silently,
    warn: Callable[[str], object] = lambda text: None,
) -> Run:
    """Compare the recipe's models, and fit the chosen one on all rows. `warn` hears of each doubt at once."""
    data = labelled(study, outcome, records, recipe)
    cautions.require_enough(data, outcome, recipe)
    for text in (warnings := list(cautions.about_rows(data, outcome, recipe))):
        warn(text)

    with threadpool_limits(1):  # Sums split over threads differ in their last digits.
        splits = split(data, recipe, track)
        trials = [try_out(candidate, data, splits, recipe, track) for candidate in recipe.models]
        chosen = choose(trials)
        held_out = hold_out(chosen, data, splits, recipe, track)
        figures = held_out.intervals(recipe.seed)
        cautions.require_skill(outcome, figures["auc"])
        prepared = prepare(data, recipe)
        settings = tuned(chosen.candidate, prepared.data, prepared.folds, recipe.seed)
        fitted = fit(chosen.candidate.method, settings, prepared, recipe)

    for text in cautions.about_model(chosen):
        warnings.append(text)
        warn(text)
    return Run(
        study, outcome, origin, recipe, data, trials, chosen, held_out, figures, settings, fitted, warnings
    )
