"""How well a model does within parts of its population."""

from collections.abc import Iterator, Sequence

import numpy as np

from screenline.statistics import auc
from screenline.studies.columns import spell
from screenline.training.metrics import intervals
from screenline.training.pages.page import Table
from screenline.training.train import Run

FEWEST = 10
HEADER = ("Subgroup", "Records", "AUC (95% interval)", "Sensitivity", "Specificity", "Cases", "Predicted")


def subgroups(run: Run, names: Sequence[str]) -> Table:
    lines = [
        (f"{run.study.label(name)}: {part}", *_figures(run, np.flatnonzero(rows)))
        for name in names
        for part, rows in _parts(run, name)
        if rows.any()
    ]
    return Table(HEADER, lines)


def _figures(run: Run, rows: np.ndarray) -> tuple[object, ...]:
    y, repeats = run.data.y[rows], run.held_out.probability[:, rows]
    if min(y.sum(), len(y) - y.sum()) < FEWEST:
        return len(y) if len(y) >= FEWEST else f"under {FEWEST}", "too few to judge", *[None] * 4

    def mean_auc(some: np.ndarray) -> dict[str, float]:
        return {"auc": float(np.mean([auc(y[some], probability[some]) for probability in repeats]))}

    figures, interval = (
        run.held_out.figures(rows),
        intervals(mean_auc, run.data.groups[rows], run.recipe.seed),
    )
    shares = (figures["sensitivity"], figures["specificity"], y.mean(), repeats.mean())
    return len(y), interval["auc"], *(f"{share:.0%}" for share in shares)


def _parts(run: Run, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Each choice, or up to three bands of a number."""
    if name in run.data.aside:
        values, choices = run.data.aside[name], run.study.variables[name].choices
    else:
        values, choices = run.data.only([name]).x[:, 0], run.data.only([name]).inputs[0].choices
    yield from ((choice, values == place) for place, choice in enumerate(choices))
    if not choices and not np.isnan(values).all():
        low, high = np.nanquantile(values, (1 / 3, 2 / 3), method="lower")
        yield f"up to {spell(low, 2)}", values <= low
        yield f"over {spell(low, 2)}, up to {spell(high, 2)}", (values > low) & (values <= high)
        yield f"over {spell(high, 2)}", values > high
