"""The step that looks at one model class by class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.pipeline import Pipeline
from sklearn.tree import plot_tree

from screenline.training.pages import plots
from screenline.training.reproduce.figures import Figures, Finding
from screenline.training.reproduce.protocol import Classes
from screenline.training.reproduce.run import Run

DRAWN_DEPTH = 2


def classes(run: Run, step: Classes) -> Iterator[Finding]:
    model = run.fit(step.model)
    called, order = model.predict(run.test.x), np.argsort(run.levels)
    levels = [run.levels[place] for place in order]  # alphabetical, as scikit-learn's tables in papers are

    matrix = confusion_matrix(run.test.y, called, labels=order)
    yield "The confusion matrix: a row for each true class, a column for each predicted one."
    yield _figures(f"{step.model} confusion", "true class", levels, levels, matrix)
    found = precision_recall_fscore_support(run.test.y, called, labels=order, zero_division=0)[:3]
    yield _figures(
        f"{step.model} classes", "class", levels, ["precision", "recall", "F1"], np.transpose(found)
    )
    if isinstance(model, Pipeline):
        yield from _weights(run, step.model, model)


def _weights(run: Run, name: str, model: Pipeline) -> Iterator[Finding]:
    coding, fitted = model[0].coding_, model[-1]
    inputs = [run.training.inputs[source] for source in coding.source]
    columns = [
        read.name if choice < 0 else f"{read.name}: {read.choices[choice]}"
        for read, choice in zip(inputs, coding.choice, strict=True)
    ]
    if hasattr(fitted, "feature_importances_"):
        weights, label = fitted.feature_importances_, "share of the information gained"
    elif hasattr(fitted, "coef_"):
        weights, label = np.abs(fitted.coef_).mean(axis=0), "mean size of the standardised coefficients"
    else:
        return
    yield _figures(f"{name} importance", "input", columns, ["importance"], weights[:, None], shown=False)
    ranked = {columns[place]: weights[place] for place in np.argsort(-weights)[:20]}
    yield plots.picture(
        f"What {name} weighs.", lambda axes: plots.bars(axes, ranked, label), (4.8, 1 + 0.25 * len(ranked))
    )

    def draw(axes: Any) -> None:
        FigureCanvasAgg(axes.figure)  # plot_tree measures its text
        plot_tree(
            fitted,
            max_depth=DRAWN_DEPTH,
            feature_names=columns,
            class_names=list(run.levels),
            ax=axes,
            fontsize=8,
        )

    if hasattr(fitted, "tree_"):
        caption = (
            f"The top of a tree of {fitted.get_n_leaves()} leaves. Values count {', '.join(run.levels)}."
        )
        yield plots.picture(caption, draw, (10, 4.5))


def _figures(
    name: str, corner: str, rows: list[str], columns: list[str], values: np.ndarray, shown: bool = True
) -> Figures:
    table = {
        row: dict(zip(columns, each, strict=True)) for row, each in zip(rows, values.tolist(), strict=True)
    }
    return Figures(name, table, corner, shown=shown)
