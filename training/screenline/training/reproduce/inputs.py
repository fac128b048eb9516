"""The steps that describe the inputs and choose among them."""

from collections.abc import Callable, Iterator

import numpy as np

from screenline.errors import Refused
from screenline.training.methods import selectors
from screenline.training.methods.parts import SELECTORS
from screenline.training.pages import plots
from screenline.training.recipe import Selection, recipe_of
from screenline.training.reproduce.figures import Cell, Figures, Finding
from screenline.training.reproduce.protocol import Describe, Select
from screenline.training.reproduce.run import Run

SCORES: dict[str, tuple[Callable, str]] = {
    "relief": (selectors.relief_scores, "threshold"),
    "forest": (selectors.forest_scores, "count"),
}
"""The selectors that score every input, each with the setting that only says where to cut."""
STATISTICS: dict[str, Callable] = {
    "mean": np.nanmean,
    "lowest": np.nanmin,
    "median": np.nanmedian,
    "highest": np.nanmax,
}


def describe(run: Run, step: Describe) -> Iterator[Finding]:
    data = run.everyone.only(run.training.names)
    counts = np.bincount(data.y, minlength=len(run.levels)).tolist()
    levels = {
        level: {"rows": n, "share": n / len(data.y)} for level, n in zip(run.levels, counts, strict=True)
    }
    yield Figures("outcome", levels, run.outcome)
    numbers = {
        read.name: {"unit": read.unit} | {name: float(of(values)) for name, of in STATISTICS.items()}
        for read, values in zip(data.inputs, data.x.T, strict=True)
        if not read.choices
    }
    if numbers:
        yield Figures("inputs", numbers, "input", shown=len(numbers) <= 10)


def select(run: Run, step: Select) -> Iterator[Finding]:
    data, seed = run.training, run.protocol.seed
    selector, people = SELECTORS[step.method], recipe_of(run.study, run.outcome).select
    if step.reviewed and people:
        ours = selectors.select(Selection(step.method, step.settings, people.keep, people.drop), data, seed)
    else:
        ours = selector(data, seed, **step.settings)
    yield f"With {selector.title} we pick {len(ours)} of {len(data.names)} inputs: {', '.join(ours) or 'none'}."
    if run.own.picked:
        yield f"The paper picked {', '.join(run.own.picked)}."

    rows: dict[str, dict[str, Cell]] = {name: {} for name in data.names}
    if step.method in SCORES:
        score, cut = SCORES[step.method]
        scores = score(data, seed, **{key: value for key, value in step.settings.items() if key != cut})
        rows = {name: {"score": scores[name]} if name in scores else {} for name in [*scores, *rows]}
        top = dict(list(scores.items())[:20])
        yield plots.picture(
            "The highest scores.", lambda axes: plots.bars(axes, top, "score"), (10, 0.8 + 0.2 * len(top))
        )
    picked = {name: row | {"picked": int(name in ours)} for name, row in rows.items()}
    yield Figures("selection", picked, "input", shown=False)

    theirs = [name for name in run.own.inputs if name in run.everyone.names]
    if theirs:
        yield "The models below read the paper's inputs, so that they have the paper's shape."
    elif not ours:
        raise Refused(f"{selector.title} left no input for {run.outcome}: loosen its settings")
    run.use(theirs or ours)
