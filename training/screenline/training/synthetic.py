"""Invents labelled records, so that a study with no public data can still be tried."""

import math

import numpy as np
import pyarrow as pa
from scipy.special import ndtr

from screenline.errors import Refused
from screenline.studies.columns import spell
from screenline.studies.definition import Field, Study
from screenline.training.recipe import Recipe

OUTCOME_LOADING = 0.85
SKEW = 2
"""Above 1, most people give answers from the safer end of a scale."""


def invent(study: Study, outcome: str, recipe: Recipe) -> pa.RecordBatch:
    """Each person has one hidden trait. Every answer, and the outcome, is that trait blurred by chance."""
    if (plan := recipe.synthetic) is None:
        raise Refused(f"the recipe for {outcome} has no `synthetic` table, so training needs a labelled file")
    if unknown := sorted(set(plan.loadings) - set(study.fields)):
        raise Refused(f"the recipe for {outcome} has loadings for {', '.join(unknown)}, which is no field")
    random = np.random.default_rng(recipe.seed)
    trait = random.normal(size=plan.rows)

    def quantiles(loading: float) -> np.ndarray:
        return ndtr(loading * trait + math.sqrt(1 - loading**2) * random.normal(size=plan.rows))

    columns = {}
    for name, field in study.fields.items():
        loading = plan.loadings.get(name, 0)
        place = quantiles(abs(loading)) ** SKEW
        columns[name] = _answers(name, field, 1 - place if loading < 0 else place)
    is_case = quantiles(OUTCOME_LOADING) > 1 - plan.share
    columns[outcome] = _answers(outcome, study.outcomes[outcome].observed, is_case * 1.0)
    return pa.record_batch(columns)


def _answers(name: str, field: Field, place: np.ndarray) -> list[str]:
    """The answers that lie so far, from 0 to 1, along the field's choices or range."""
    if field.choices:
        return [field.choices[min(int(at * len(field.choices)), len(field.choices) - 1)] for at in place]
    low, high = field.range
    if not math.isfinite(high - low):
        raise Refused(f"{name} has no range, so no values can be invented for it")
    values = np.floor(low + place * (high - low + 1)) if field.whole else low + place * (high - low)
    return [spell(min(value, high), field.decimals) for value in values]
