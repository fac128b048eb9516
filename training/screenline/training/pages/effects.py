"""Charts of what a fitted model does with its inputs. They show means over many rows, never a row."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from screenline.models.manifest import Input
from screenline.studies.columns import spell
from screenline.studies.definition import Study
from screenline.training.pages import plots
from screenline.training.pages.page import Picture

MOST_PANELS = 6
MOST_POINTS = 24
MOST_TICKS = 6
LETTERS = 44
"""That fit across a panel."""

Score = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Axis:
    """The values at which an input is tried."""

    column: int
    label: str
    points: np.ndarray
    ticks: list[str]
    """A name for each point, if they are choices or few."""

    @classmethod
    def of(cls, study: Study, inputs: Sequence[Input], column: int) -> "Axis":
        read = inputs[column]
        variable, label = study.variables[read.name], study.label(read.name)
        label = textwrap.fill(f"{label} ({read.unit})" if read.unit else label, LETTERS)
        low, high = read.trained_on or (0, len(read.choices) - 1)
        if not read.choices and not (getattr(variable, "whole", False) and high - low < MOST_TICKS):
            return cls(column, label, np.linspace(low, high, MOST_POINTS), [])
        points = np.arange(low, high + 1.0)
        names = read.choices or [variable.answers.get(spell(point), spell(point)) for point in points]
        return cls(
            column, label, points, [textwrap.fill(name, max(LETTERS // len(names), 10)) for name in names]
        )

    def mark(self, side: Any) -> None:
        if self.ticks:
            crowded = len(self.ticks) > 5 and side.axis_name == "x"
            side.set_ticks(self.points, self.ticks, fontsize=7.5, rotation=90 * crowded)


def dependence(
    study: Study, inputs: Sequence[Input], sample: np.ndarray, probability: Score, columns: Sequence[int]
) -> list[Picture]:
    """Partial dependence on the first of these columns, one by one and in two pairs."""
    axes = [Axis.of(study, inputs, column) for column in columns[:MOST_PANELS]]
    alone = "Partial dependence: the mean probability if everyone gave this answer and kept their others."
    paired = "Partial dependence on two inputs together."
    pairs = [(axes[0], other) for other in axes[1:3]]
    return [
        _panels(axes, [_mean_over([axis], sample, probability) for axis in axes], "probability", alone),
        *(_surface(pair, _mean_over(pair, sample, probability), "probability", paired) for pair in pairs),
    ]


def shapes(study: Study, inputs: Sequence[Input], ebm: Any, columns: Sequence[int]) -> list[Picture]:
    """An Explainable Boosting Machine's own terms for the first of these columns, and for its strongest pairs."""

    def term(*axes: Axis) -> np.ndarray:
        place = ebm.term_features_.index(tuple(axis.column for axis in axes))
        return _mean_over(axes, np.zeros((1, len(inputs))), lambda x: ebm.eval_terms(x)[:, place])

    axes = [Axis.of(study, inputs, column) for column in range(len(inputs))]
    shown = [axes[column] for column in columns[:MOST_PANELS]]
    terms = [ebm.term_features_[place] for place in np.argsort(-ebm.term_importances(), kind="stable")]
    pairs = [[axes[column] for column in pair] for pair in terms if len(pair) == 2][:2]
    alone = "The model adds up a shape for each input; these weigh the most. Above 0 raises the risk."
    paired = "What this pair adds to the two inputs' own shapes."
    return [
        _panels(shown, [term(axis) for axis in shown], "log-odds", alone),
        *(_surface(pair, term(*pair), "log-odds", paired) for pair in pairs),
    ]


def _mean_over(axes: Sequence[Axis], rows: np.ndarray, score: Score) -> np.ndarray:
    """The rows' mean score with the axes' inputs set to each mix of their points."""
    mesh = np.stack(np.meshgrid(*(axis.points for axis in axes), indexing="ij"), axis=-1)
    x = np.tile(rows, (mesh[..., 0].size, 1))
    x[:, [axis.column for axis in axes]] = mesh.reshape(-1, len(axes)).repeat(len(rows), axis=0)
    return score(x).reshape(*mesh.shape[:-1], len(rows)).mean(axis=-1)


def _panels(axes: Sequence[Axis], heights: Sequence[np.ndarray], label: str, caption: str) -> Picture:
    def draw(panels: np.ndarray) -> None:
        for panel, axis, line in zip(panels.flat, axes, heights, strict=False):
            panel.sharey(panels.flat[0])
            panel.plot(axis.points, line, "o:" if axis.ticks else "-")
            panel.set(title=axis.label, xmargin=0.12 if axis.ticks else 0.03)
            panel.grid(axis="y", alpha=0.3)
            axis.mark(panel.xaxis)
        for panel in panels.flat[::3]:
            panel.set_ylabel(label)
        for panel in panels.flat[len(axes) :]:
            panel.remove()

    lines = math.ceil(len(axes) / 3)
    return plots.picture(caption, draw, (10, 2.5 * lines), (lines, 3))


def _surface(pair: Sequence[Axis], heights: np.ndarray, label: str, caption: str) -> Picture:
    def draw(panel: Any) -> None:
        mesh = panel.pcolormesh(*(axis.points for axis in pair), heights.T, cmap="YlOrBr", rasterized=True)
        panel.figure.colorbar(mesh, label=label).outline.set_visible(False)
        for side, axis in zip((panel.xaxis, panel.yaxis), pair, strict=True):
            side.set_label_text(axis.label)
            axis.mark(side)

    return plots.picture(caption, draw)
