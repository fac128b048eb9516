"""shap's and LIME's view of one prediction.

Both compare a person with other people. A bundle holds no one, so the others are synthetic: each input is
drawn on its own from the histogram that the bundle keeps of it.
"""

from collections.abc import Callable

import numpy as np
import shap
from lime.lime_tabular import LimeTabularExplainer

from screenline.models.manifest import Histogram, Input
from screenline.models.model import Model
from screenline.scoring.explanation import View
from screenline.studies.definition import Study

PEOPLE = 1000
SHAP_PEOPLE = 50
FEW_VALUES = 10
"""Up to this many, LIME takes an input's values as categories. Beyond it, it takes their quartiles."""


def views(study: Study, model: Model, row: np.ndarray) -> list[View]:
    """A blank stays blank throughout, so only the answers given are explained."""
    given = np.flatnonzero(~np.isnan(row))
    inputs = [model.manifest.inputs[place] for place in given]
    if not all(read.choices or read.trained_on for read in inputs):
        return []
    random = np.random.default_rng(0)
    people = np.column_stack([_draw(study, read, random) for read in inputs])

    def probability(answers: np.ndarray) -> np.ndarray:
        x = np.full((len(answers), len(row)), np.nan)
        x[:, given] = answers
        return model.assess(x)[0]

    return [view([read.name for read in inputs], probability, people, row[given]) for view in (_shap, _lime)]


def _draw(study: Study, read: Input, random: np.random.Generator) -> np.ndarray:
    whole = bool(read.choices) or getattr(study.variables[read.name], "whole", False)
    low, high = (0, len(read.choices) - 1) if read.choices or not read.trained_on else read.trained_on
    spread = read.spread or Histogram((), (1,))
    edges = np.array([low - whole / 2, *spread.cuts, high + whole / 2])
    bins = random.choice(len(spread.counts), PEOPLE, p=np.divide(spread.counts, sum(spread.counts)))
    values = random.uniform(edges[bins], edges[bins + 1])
    return (values.round() if whole else values).clip(low, high)


def _shap(names: list[str], probability: Callable, people: np.ndarray, answers: np.ndarray) -> View:
    np.random.seed(0)  # It has no seed of its own.
    explainer = shap.KernelExplainer(probability, people[:SHAP_PEOPLE])
    found = explainer.shap_values(answers, nsamples=1024 + 2 * len(names), l1_reg=False, silent=True)
    note = (
        f"Each answer's share of the step from the mean probability of {SHAP_PEOPLE} synthetic people, "
        f"{explainer.expected_value:.3f}, to this person's. It compares with other people than the model's "
        "own contributions do, so the two differ."
    )
    return View("shap's view", note, dict(zip(names, found.tolist(), strict=True)))


def _lime(names: list[str], probability: Callable, people: np.ndarray, answers: np.ndarray) -> View:
    categories = [place for place, values in enumerate(people.T) if len(set(values)) <= FEW_VALUES]
    explainer = LimeTabularExplainer(people, "regression", categorical_features=categories, random_state=0)
    found = explainer.explain_instance(answers, probability, num_features=len(names))
    note = (
        "How the probability differs between synthetic people with an answer like this one and the rest, by a "
        f"straight-line fit that accounts for {found.score:.0%} of its variation. These do not add up to it. "
        "A measurement is lumped with the quarter of people whose values are nearest, milder or worse."
    )
    return View("LIME's view", note, {names[place]: float(weight) for place, weight in found.as_map()[1]})
