"""What makes labelled rows unfit to train on, and what their owner should know before trusting a model."""

from collections.abc import Iterator

import pandas as pd

from screenline.errors import Refused
from screenline.training.evaluation import Trial
from screenline.training.labelled import Labelled, in_words
from screenline.training.leaks import giveaways
from screenline.training.metrics import Interval
from screenline.training.recipe import Recipe

FEWEST = 30
FEW = 100
MANY_LEFT_OUT = 0.1
TOO_GOOD = 0.98


def require_enough(data: Labelled, outcome: str, recipe: Recipe) -> None:
    left_out = f" (left out: {in_words(data.left_out)})" if data.left_out else ""
    for what, rows in {"cases": data.y == 1, "rows that are not cases": data.level == 0}.items():
        if rows.sum() < FEWEST:
            raise Refused(
                f"too few {what} to train {outcome}: {rows.sum()} of {len(rows):,} usable rows{left_out}, "
                f"and a model needs at least {FEWEST}"
            )
        if (groups := len(set(data.groups[rows]))) < (needed := max(recipe.folds, 10)):
            raise Refused(
                f"too few distinct {what} to train {outcome}: rows with equal inputs, or of one person, "
                f"count once, which leaves {groups}, and testing a model needs {needed}"
            )


def require_skill(outcome: str, auc: Interval) -> None:
    if not auc[1] > 0.5:
        raise Refused(
            f"the inputs do not predict {outcome} better than chance (AUC {auc[0]:.2f}, "
            f"95% interval {auc[1]:.2f} to {auc[2]:.2f}), so no model was made"
        )


def about_rows(data: Labelled, outcome: str, recipe: Recipe) -> Iterator[str]:
    for name, auc in giveaways(pd.DataFrame(data.x, columns=data.names), data.y).items():
        yield (
            f"{name} alone predicts {outcome} with an AUC of {auc:.2f}, so it may give the outcome away. "
            "If it is known only with the outcome, or is part of it, take it out of the inputs."
        )
    if unused := [name for name in recipe.inputs if name not in data.names]:
        yield f"These inputs are blank or the same in every row, so no model reads them: {', '.join(unused)}."
    if (lost := sum(data.left_out.values())) > MANY_LEFT_OUT * (lost + len(data.x)):
        yield f"{lost:,} of {lost + len(data.x):,} rows were left out: {in_words(data.left_out)}."
    if (rarer := min(data.y.sum(), len(data.y) - data.y.sum())) < FEW:
        yield f"Only {rarer} rows are on the rarer side of {outcome}, so the figures and cut-offs are rough."


def about_model(chosen: Trial) -> Iterator[str]:
    if faults := " and ".join(filter(None, chosen.faults)):
        yield f"No model tried meets every constraint: the {chosen.title} {faults}."
    if chosen.auc >= TOO_GOOD:
        yield f"An AUC of {chosen.auc:.3f} is rare in screening. Check that no inputs add up to the outcome."
