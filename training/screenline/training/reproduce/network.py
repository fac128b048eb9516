"""The step that learns a Bayesian network, tests it, and asks it questions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from screenline.statistics import auc
from screenline.training.bayesian.nested import NestedNetworks
from screenline.training.bayesian.star import Star
from screenline.training.metrics import rates
from screenline.training.pages import plots
from screenline.training.pages.page import Picture
from screenline.training.reproduce.figures import Cell, Figures, Finding, middle, summarised
from screenline.training.reproduce.protocol import Network
from screenline.training.reproduce.run import Run

EXTREMES = {"all lowest": 0, "all highest": -1}


def network(run: Run, step: Network) -> Iterator[Finding]:
    run.progress("bootstrapping IAMB")
    model: NestedNetworks = run.fit(step.model)
    names = run.training.names
    yield f"The outcome's edges in {model.bootstraps:,} bootstrap samples, strongest first."
    edges: dict[str, dict[str, Cell]] = {
        (f"{names[column]} → outcome" if is_parent else f"outcome → {names[column]}"): {
            "strength": strength,
            "direction": direction,
        }
        for column, is_parent, strength, direction in model.edges_
    }
    yield Figures("edges", edges, "edge")

    run.progress("comparing the nested networks")
    nested = _nested(model, run.training.x, run.training.y)
    yield f"Networks of the first edges, over {model.repeats} × {model.folds} folds. The best has {model.chosen_}."
    yield Figures("networks", nested, "edges")
    yield _growth(nested)
    yield drawing(model.star_, names, run.study.outcomes[run.outcome].label or run.outcome)

    chosen = nested[str(model.chosen_)]
    threshold = float(middle(chosen["threshold"]))
    parts = {"training": run.training, "test": run.test}
    training, test = (
        _measure(data.y, model.predict_proba(data.x)[:, 1], threshold) for data in parts.values()
    )
    yield "The chosen network, at the mean of the folds' Youden thresholds."
    validation = {"AUC": chosen["validation AUC"], "F1": chosen["validation F1"]}
    rows: dict[str, Any] = {
        "training": training,
        "validation": validation,
        "test": test | {"threshold": threshold},
    }
    yield Figures(step.model, rows, "rows")
    yield from scenarios(model.star_, names, [*map(len, model.levels_)])


def scenarios(star: Star, names: Sequence[str], states: Sequence[int]) -> Iterator[Finding]:
    """Questions are put in order as the paper did: next comes the one whose top answer raises the risk most."""

    def chance(answers: dict[int, int]) -> float:
        return float(star.probability(np.array([[answers.get(at, -1) for at in range(len(names))]]))[0])

    def at_end(columns: Sequence[int], end: int) -> float:
        return chance({column: range(states[column])[end] for column in columns})

    order: list[int] = []
    while rest := sorted({*star.parents, *star.children} - {*order}):
        order.append(max(rest, key=lambda column: at_end([*order, column], -1)))

    yield "The outcome's probability from one answer alone, by that answer's place on its scale."
    alone = {names[at]: {str(state): chance({at: state}) for state in range(states[at])} for at in order}
    yield Figures("alone", alone, "input")
    yield f"And from several, in the order to ask them: {', '.join(names[column] for column in order)}."
    asked = [order[:count] for count in range(1, len(order) + 1)]
    together = {
        ", ".join(sorted(names[at] for at in columns)): {
            name: at_end(columns, end) for name, end in EXTREMES.items()
        }
        for columns in asked
    }
    yield Figures("together", together, "inputs")


def drawing(star: Star, names: Sequence[str], outcome: str) -> Picture:
    def draw(axes: Any) -> None:
        box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": plots.TEAL}
        centre = axes.text(0.5, 0.5, outcome, ha="center", va="center", bbox=box, weight="bold")
        for columns, height, arrow in ((star.parents, 0.9, "-|>"), (star.children, 0.1, "<|-")):
            line = {"arrowstyle": arrow, "color": plots.GREY, "patchB": centre.get_bbox_patch()}
            for place, column in enumerate(columns):
                at = ((place + 0.5) / len(columns), height + 0.1 * (place % 2) * (len(columns) > 4))
                axes.annotate(
                    names[column], (0.5, 0.5), at, ha="center", va="center", bbox=box, arrowprops=line
                )
        axes.set_axis_off()

    return plots.picture("The network.", draw)


def _nested(model: NestedNetworks, x: np.ndarray, y: np.ndarray) -> dict[str, dict[str, Cell]]:
    folds: list[list[dict[str, float]]] = [[] for _ in model.edges_]
    for fitted, held, chances in model.trials(x, y):
        for each, chance in zip(folds, chances, strict=True):
            false_alarms, found, thresholds = (values[1:] for values in roc_curve(y[fitted], chance[fitted]))
            threshold = thresholds[np.argmax(found - false_alarms)]
            figures = {
                f"{part} {name}": value
                for part, rows in {"training": fitted, "validation": held}.items()
                for name, value in _measure(y[rows], chance[rows], threshold).items()
            }
            each.append(figures | {"threshold": threshold})
    return {str(size): summarised(each) for size, each in enumerate(folds, 1)}


def _measure(y: np.ndarray, chance: np.ndarray, threshold: float) -> dict[str, float]:
    return {"AUC": auc(y, chance), "F1": rates(y, chance >= threshold)["f1"]}


def _growth(nested: dict[str, dict[str, Cell]]) -> Picture:
    def draw(axes: Any) -> None:
        for part in ("training", "validation"):
            axes.plot(
                range(1, len(nested) + 1),
                [middle(row[f"{part} AUC"]) for row in nested.values()],
                "o-",
                label=part,
            )
        axes.set(xlabel="edges", ylabel="mean AUC", xticks=range(1, len(nested) + 1))
        axes.legend()

    return plots.picture("AUC as the network grows.", draw)
