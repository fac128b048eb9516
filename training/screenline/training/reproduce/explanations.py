"""The step that explains models with the libraries that the paper used: interpret, shap and lime."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import shap
from lime.lime_tabular import LimeTabularExplainer
from sklearn.pipeline import Pipeline

from screenline.studies.columns import spell
from screenline.training.pages import plots
from screenline.training.pages.effects import dependence
from screenline.training.pages.page import Picture
from screenline.training.reproduce.figures import Cell, Figures, Finding
from screenline.training.reproduce.protocol import Explain
from screenline.training.reproduce.run import Run

SHOWN = 10
MOST_ROWS = 500
"""Means over rows are taken on a sample of this size."""


def explain(run: Run, step: Explain) -> Iterator[Finding]:
    run.progress("explaining")
    data, names = run.training, run.training.names
    ebm, forest = run.fit(step.ebm), run.fit(step.forest)
    x = _filled(data.x)
    sample = np.random.default_rng(run.protocol.seed).permutation(x)[:MOST_ROWS]

    terms = _ranked(dict(zip(ebm.term_names_, ebm.term_importances(), strict=True)))
    shapley = _ranked(dict(zip(names, np.abs(_shap(forest, sample)).mean(axis=0), strict=True)))
    yield _bars("Everyone: the EBM's weightiest terms.", terms, "mean size, log-odds")
    yield _bars("Everyone: SHAP on the forest.", shapley, "mean size, probability")
    alone = [name for name in terms if name in names]
    ranking: dict[str, dict[str, Cell]] = {
        name: {
            "EBM rank": rank,
            "SHAP rank": [*shapley].index(name) + 1,
            "EBM": terms[name],
            "SHAP": shapley[name],
        }
        for rank, name in enumerate(alone, 1)
    }
    yield Figures("ranking", ranking, "input")
    yield Figures("terms", {name: {"importance": size} for name, size in terms.items()}, "term", shown=False)

    fifths = np.array_split(x[np.argsort(ebm.predict_proba(data.x)[:, 1], kind="stable")], 5)
    for risk, rows in {"lowest": fifths[0], "highest": fifths[-1]}.items():
        yield from _person(run, risk, _middle(rows), x, ebm, forest)
    weightiest = [names.index(name) for name in [*shapley][:3]]
    yield from dependence(run.study, data.inputs, sample, lambda x: forest.predict_proba(x)[:, 1], weightiest)


def _person(
    run: Run, risk: str, person: np.ndarray, x: np.ndarray, ebm: Any, forest: Pipeline
) -> Iterator[Finding]:
    names = run.training.names
    lime = LimeTabularExplainer(
        x,
        categorical_features=[at for at, read in enumerate(run.training.inputs) if read.choices],
        random_state=run.protocol.seed,
    )
    weights = lime.explain_instance(person, forest.predict_proba, num_features=len(names)).as_map()[1]
    views = {
        "EBM": dict(zip(ebm.term_names_, ebm.eval_terms(person[None])[0], strict=True)),
        "SHAP": dict(zip(names, _shap(forest, person[None])[0], strict=True)),
        "LIME": {names[at]: weight for at, weight in weights},
    }
    answers = {name: f"{name}: {_answer(run, at, person[at])}" for at, name in enumerate(names)}
    rows = {
        answers.get(term, term): {view: found[term] for view, found in views.items() if term in found}
        for term in _ranked(views["EBM"])
    }
    yield Figures(f"{risk} fifth", rows, "answer", shown=False)

    top = list(rows)[:SHOWN]

    def draw(panels: Any) -> None:
        for axes, view in zip(panels, views, strict=True):
            values = {answer: rows[answer].get(view, 0) for answer in top}
            plots.bars(axes, values, view)
            for bar, value in zip(axes.patches, values.values(), strict=True):
                bar.set_color(plots.AMBER if value > 0 else plots.TEAL)
            axes.locator_params(axis="x", nbins=4)
            axes.label_outer()

    chances = (model.predict_proba(person[None])[0, 1] for model in (ebm, forest))
    caption = (
        "The middle answers of the fifth at {} risk (EBM {:.2f}, forest {:.2f}). Bars to the left protect."
    )
    yield plots.picture(caption.format(risk, *chances), draw, (10, 3), (1, 3))


def _shap(forest: Pipeline, x: np.ndarray) -> np.ndarray:
    values = shap.TreeExplainer(forest[-1]).shap_values(forest[0].transform(x))[..., 1]
    return forest[0].coding_.gather(values)


def _middle(x: np.ndarray) -> np.ndarray:
    return np.nanquantile(x, 0.5, axis=0, method="lower")


def _filled(x: np.ndarray) -> np.ndarray:
    """lime takes no blanks."""
    return np.where(np.isnan(x), _middle(x), x)


def _answer(run: Run, column: int, value: float) -> str:
    choices = run.training.inputs[column].choices
    return choices[int(value)] if choices else spell(value, 2)


def _ranked(values: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(values.items(), key=lambda item: -abs(item[1])))


def _bars(caption: str, values: Mapping[str, float], label: str) -> Picture:
    return plots.picture(caption, lambda axes: plots.bars(axes, dict([*values.items()][:SHOWN]), label))
