"""Charts of what a fitted model does with its inputs. They show means over many rows, never a row."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from screenline.models.model import to_probability
from screenline.studies.columns import spell
from screenline.training import plots
from screenline.training.page import Block, Picture
from screenline.training.train import Run

SAMPLE = 200
MOST_BARS = 20
MOST_PANELS = 6
MOST_POINTS = 24
MOST_TICKS = 6


@dataclass(frozen=True)
class Axis:
    """The values at which an input is tried."""

    column: int
    label: str
    points: np.ndarray
    ticks: list[str]
    """A name for each point, if they are choices or few."""

    def draw(self, axes: Any, heights: np.ndarray) -> None:
        if self.ticks:
            axes.plot(heights, "o")
            axes.set_xticks(range(len(self.ticks)), self.ticks, fontsize=7.5)
            axes.set_xlim(-0.5, len(self.ticks) - 0.5)
        else:
            axes.plot(self.points, heights)
        axes.set_title(self.label)
        axes.grid(axis="y", alpha=0.3)


class Effects:
    def __init__(self, run: Run) -> None:
        self.run, self.data = run, run.data.only(run.fitted.names)
        self.sample = np.random.default_rng(run.recipe.seed).permutation(self.data.x)[:SAMPLE]
        weights = np.abs(run.model.predict(self.data.x[: 10 * SAMPLE]).contributions).mean(axis=0)
        order = np.argsort(-weights, kind="stable")
        self.importance = {self.data.names[column]: float(weights[column]) for column in order}
        self.axes = [self._axis(column) for column in order[:MOST_PANELS]]

    def blocks(self) -> list[Block]:
        caption = "Partial dependence on two of the weightiest inputs together."
        surfaces = (
            self._surface(self.axes[0], other, self._mean_probability, "probability", caption)
            for other in self.axes[1:3]
        )
        return [self._importances(), self._dependence(), *surfaces]

    def shapes(self) -> list[Block]:
        """An Explainable Boosting Machine's own terms."""
        ebm = self.run.fitted.estimator
        if not hasattr(ebm, "term_features_"):
            return []

        def term(*axes: Axis) -> np.ndarray:
            place = ebm.term_features_.index(tuple(sorted(axis.column for axis in axes)))
            return self._over(axes, self.sample[:1], lambda x: ebm.eval_terms(x)[:, place])

        caption = "The model adds up a shape for each input; these weigh the most. Above 0 raises the risk."
        blocks: list[Block] = [self._panels(term, "log-odds, before calibration", caption)]
        terms = zip(ebm.term_importances(), ebm.term_features_, strict=True)
        for _, pair in sorted((term for term in terms if len(term[1]) == 2), reverse=True)[:2]:
            blocks.append(
                self._surface(
                    self._axis(pair[0]),
                    self._axis(pair[1]),
                    term,
                    "log-odds",
                    "What this pair adds to the two inputs' own shapes.",
                )
            )
        return blocks

    def _importances(self) -> Picture:
        top = {self.run.study.label(name): weight for name, weight in [*self.importance.items()][:MOST_BARS]}
        label = f"mean contribution, up or down ({self.run.model.manifest.high.scale})"
        caption = (
            f"The {len(top)} weightiest of the model's {len(self.importance)} inputs."
            if len(top) < len(self.importance)
            else "How much each input moves the score."
        )
        return plots.picture(caption, lambda axes: plots.bars(axes, top, label), (10, 0.8 + 0.22 * len(top)))

    def _dependence(self) -> Picture:
        caption = (
            "Partial dependence: the mean probability if everyone gave this answer and kept their others."
        )
        return self._panels(self._mean_probability, "probability", caption)

    def _panels(self, heights: Callable[..., np.ndarray], label: str, caption: str) -> Picture:
        def draw(panels: np.ndarray) -> None:
            for panel, axis in zip(panels.flat, self.axes, strict=False):
                panel.sharey(panels.flat[0])
                axis.draw(panel, heights(axis))
            for panel in panels.flat[len(self.axes) :]:
                panel.remove()
            for panel in panels.flat[::3]:
                panel.set_ylabel(label)

        lines = math.ceil(len(self.axes) / 3)
        return plots.picture(caption, draw, (10, 2.5 * lines), (lines, 3))

    def _surface(
        self, across: Axis, up: Axis, heights: Callable[..., np.ndarray], label: str, caption: str
    ) -> Picture:
        def draw(axes: Any) -> None:
            places = [np.arange(len(axis.ticks)) if axis.ticks else axis.points for axis in (across, up)]
            mesh = axes.pcolormesh(*places, heights(across, up).T, cmap="YlOrBr", rasterized=True)
            axes.figure.colorbar(mesh, label=label).outline.set_visible(False)
            for side, axis in ((axes.xaxis, across), (axes.yaxis, up)):
                side.set_label_text(axis.label)
                if axis.ticks:
                    side.set_ticks(range(len(axis.ticks)), axis.ticks, fontsize=7.5)

        return plots.picture(caption, draw)

    def _mean_probability(self, *axes: Axis) -> np.ndarray:
        model = self.run.model
        return self._over(
            axes, self.sample, lambda x: to_probability(model.manifest.high, model.kernels["high"].predict(x))
        )

    def _over(
        self, axes: tuple[Axis, ...], rows: np.ndarray, score: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The rows' mean score with the axes' inputs set to each mix of their points."""
        mesh = np.stack(np.meshgrid(*(axis.points for axis in axes), indexing="ij"), axis=-1)
        x = np.tile(rows, (mesh[..., 0].size, 1))
        x[:, [axis.column for axis in axes]] = mesh.reshape(-1, len(axes)).repeat(len(rows), axis=0)
        return score(x).reshape(*mesh.shape[:-1], len(rows)).mean(axis=-1)

    def _axis(self, column: int) -> Axis:
        read = self.data.inputs[column]
        variable, label = self.run.study.variables[read.name], self.run.study.label(read.name)
        label = textwrap.fill(f"{label} ({read.unit})" if read.unit else label, 44)
        low, high = read.trained_on or (0, len(read.choices) - 1)
        if not read.choices and not (getattr(variable, "whole", False) and high - low < MOST_TICKS):
            return Axis(column, label, np.linspace(low, high, MOST_POINTS), [])
        points = np.arange(low, high + 1.0)
        names = read.choices or [variable.answers.get(spell(point), spell(point)) for point in points]
        return Axis(column, label, points, [textwrap.fill(name, max(44 // len(names), 6)) for name in names])
