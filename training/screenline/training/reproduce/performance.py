"""The steps that measure models: on the test rows, by cross-validation, and along one setting."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from screenline.statistics import auc
from screenline.training.labelled import Labelled
from screenline.training.methods.learners import margin
from screenline.training.metrics import rates
from screenline.training.pages import plots
from screenline.training.pages.page import Picture
from screenline.training.reproduce.figures import Cell, Figures, Finding, summarised
from screenline.training.reproduce.protocol import Curve, Test, Validate
from screenline.training.reproduce.run import Run

Measured = dict[str, list[dict[str, float]]]
"""By model, the figures of each fold or trial."""


def measure(model: Any, data: Labelled) -> dict[str, float]:
    called = model.predict(data.x)
    if data.y.max() > 1:
        return {"accuracy": np.mean(called == data.y), "macro F1": f1_score(data.y, called, average="macro")}
    found = rates(data.y, called)
    found["F1"] = found.pop("f1")
    return found | {
        "AUC": auc(data.y, margin(model, data.x)),
        "AUC on labels": auc(data.y, called),
        "false positive rate": 1 - found["specificity"],
        "false negative rate": 1 - found["sensitivity"],
    }


def test(run: Run, step: Test) -> Iterator[Finding]:
    measured: Measured = {name: [] for name in step.models}
    curves = {}
    for name, trials in measured.items():
        for trial in range(count := run.protocol.models[name].trials):
            run.progress(f"{name}, trial {trial + 1} of {count}")
            model = run.fit(name, trial=trial)
            trials.append(measure(model, run.test))
            if trial == 0 and len(run.levels) == 2:
                curves[name] = run.test.y, margin(model, run.test.x)
    repeated = {name: trials for name, trials in measured.items() if len(trials) > 1}

    yield Figures("test", _summaries(run, measured), "model")
    yield [
        f"{name}: mean ± standard deviation of {len(trials)} trials." for name, trials in repeated.items()
    ] + _tuned(run, step.models)
    if curves:
        yield plots.picture(
            "ROC curves on the test rows, with their AUC.", lambda axes: plots.roc(axes, curves)
        )
    else:
        accuracy = {name: trials[0]["accuracy"] for name, trials in measured.items()}
        yield plots.picture(
            "Accuracy on the test rows.", lambda axes: plots.bars(axes, accuracy, "accuracy"), (4.8, 2)
        )
    if repeated:
        yield _each("trials", "trial", repeated)
    for name, trials in repeated.items():
        columns = [column for column in trials[0] if not column.startswith("false")]
        yield _boxes(
            f"The {len(trials)} trials of {name}.",
            {column: [trial[column] for trial in trials] for column in columns},
        )


def validate(run: Run, step: Validate) -> Iterator[Finding]:
    folds = run.folds(run.training, step.folds, step.repeats)
    held: Measured = {name: [] for name in step.models}
    fitted_on: Measured = {name: [] for name in step.models}
    curves = {name: (run.training.y, np.empty(len(run.training.y))) for name in step.models}
    for name in step.models:
        for number, rows in enumerate(folds, 1):
            run.progress(f"{name}, fold {number} of {len(folds)}")
            training, validation = map(run.training.take, rows)
            model = run.fit(name, training, run.tune(name, training) if step.nested else None)
            held[name].append(measure(model, validation))
            fitted_on[name].append(measure(model, training))
            if len(run.levels) == 2:
                curves[name][1][rows[1]] = margin(model, validation.x)

    spread = {
        "deviation": "their standard deviation",
        "interval": "its 95% interval",
        "range": "the lowest and highest",
    }
    yield f"On the held-out rows: the mean of {len(folds)} folds, with {spread[step.spread]}."
    yield Figures("validation", _summaries(run, held), "model", step.spread)
    yield "On the rows that each fold's model was fitted on:"
    yield Figures("training", _summaries(run, fitted_on), "model")
    yield _each("folds", "fold", held)
    if not step.nested:
        yield _tuned(run, step.models)
    if len(run.levels) == 2:
        yield plots.picture("ROC curves of the held-out rows together.", lambda axes: plots.roc(axes, curves))
        yield _boxes(
            "The AUC of each fold.", {name: [fold["AUC"] for fold in each] for name, each in held.items()}
        )


def curve(run: Run, step: Curve) -> Iterator[Finding]:
    models = [
        run.fit(step.model, settings=run.settings(step.model) | {step.setting: at}) for at in step.values
    ]
    parts = {"training": run.training, "test": run.test}
    rows = {
        str(at): {part: measure(model, data)["accuracy"] for part, data in parts.items()}
        for at, model in zip(step.values, models, strict=True)
    }

    def draw(axes: Any) -> None:
        for part in parts:
            axes.plot(step.values, [row[part] for row in rows.values()], ".-", label=part)
        axes.set(xlabel=step.setting, ylabel="accuracy")
        axes.legend()

    yield Figures(f"{step.model} by {step.setting}", rows, step.setting, shown=False)
    yield plots.picture(f"The accuracy of {step.model} at each {step.setting}.", draw)


def _summaries(run: Run, measured: Measured) -> dict[str, dict[str, Cell]]:
    found = {name: summarised(each) for name, each in measured.items()}
    if len(run.levels) > 2:
        return found
    return {name: {metric: row[metric] for metric in run.protocol.metrics} for name, row in found.items()}


def _tuned(run: Run, names: Sequence[str]) -> list[str]:
    chosen = {
        name: [f"{key} = {run.settings(name)[key]}" for key in run.protocol.models[name].search]
        for name in names
    }
    return [
        f"{name}: the search chose {', '.join(settings)}." for name, settings in chosen.items() if settings
    ]


def _each(table: str, unit: str, measured: Measured) -> Figures:
    rows = {f"{name}, {unit} {n}": row for name, each in measured.items() for n, row in enumerate(each, 1)}
    return Figures(table, rows, "model", shown=False)


def _boxes(caption: str, values: Mapping[str, list[float]]) -> Picture:
    def draw(axes: Any) -> None:
        known = [np.array(each)[~np.isnan(each)] for each in values.values()]
        axes.boxplot(known, tick_labels=list(values), orientation="horizontal")
        axes.invert_yaxis()

    return plots.picture(caption, draw)
