"""What a protocol may say: a paper's split, models and steps, and the figures that it printed."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from screenline.errors import Refused
from screenline.studies.definition import Field, Name, Section, Span, Study
from screenline.training.methods.parts import MODELS, SELECTORS, TUNERS
from screenline.training.recipe import About, Candidate, Recipe, Settings

SHIPPED = Path(__file__).with_name("protocols")
Count = Annotated[int, msgspec.Meta(ge=1)]
Names = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
Metric = Literal[
    "accuracy", "sensitivity", "specificity", "precision", "F1", "AUC", "AUC on labels",
    "false positive rate", "false negative rate",
]  # fmt: skip
Printed = dict[str, dict[str, dict[str, int | float]]]
Spread = Literal["deviation", "interval", "range"]


class Model(Candidate, frozen=True):
    trials: Count = 1
    """How many times it is fitted for the test rows, each time from the next seed."""


class Step(Section, tag_field="step", tag=str.lower, kw_only=True, frozen=True):
    title: str
    text: str = ""


class Describe(Step, frozen=True):
    """Each input's range and centre, and how the outcome is spread."""


class Select(Step, frozen=True):
    """Narrows the inputs for the steps that follow."""

    method: str
    settings: Settings = {}
    reviewed: bool = False
    """Whether the `keep` and `drop` lists of the outcome's recipe have the last word."""


class Curve(Step, frozen=True):
    """Training and test accuracy, as one setting of a model moves."""

    model: str
    setting: str
    values: tuple[float, ...]


class Test(Step, frozen=True):
    """Fits on the training rows, and measures on the test rows."""

    models: Names


class Classes(Step, frozen=True):
    """On the test rows: the confusion matrix, each class's figures, and what the model weighs."""

    model: str


class Validate(Step, frozen=True):
    """Cross-validation within the training rows."""

    models: Names
    folds: Annotated[int, msgspec.Meta(ge=2, le=20)] = 10
    repeats: Count = 1
    nested: bool = False
    """Tune inside each fold. Otherwise a model is tuned once, on the rows that then measure it."""
    spread: Spread = "deviation"


class Explain(Step, frozen=True):
    """An EBM's terms, beside SHAP, LIME and partial dependence for a forest."""

    ebm: str
    forest: str


class Network(Step, frozen=True):
    """A Bayesian network's edges, its nested networks, and scenarios."""

    model: str


class Published(Section, frozen=True):
    """What, with the printed `alone` and `together`, rebuilds a paper's Bayesian network."""

    prior: float
    threshold: float
    people: int
    parents: dict[str, tuple[float, ...]]
    """The frequencies that each parent should stay near."""
    about: About = About()


class ForOutcome(Section, frozen=True):
    inputs: tuple[str, ...] = ()
    """What the paper's models read. Without it, they read what our selection picks."""
    picked: tuple[str, ...] = ()
    """What the paper's selection picked."""
    settings: dict[str, Settings] = {}
    """By model."""
    printed: Printed = {}
    """The paper's figures by table, row and column."""
    published: Published | None = None


class Protocol(Section, kw_only=True, frozen=True):
    format: Literal[1] = 1
    citation: str = ""
    private: bool = False
    """Whether the paper's data are closed, so that any file holds other people."""
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    test_share: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0
    stratify: bool = True
    tuning_folds: Annotated[int, msgspec.Meta(ge=2, le=20)] = 10
    tune_by: Literal["AUC", "accuracy"] = "AUC"
    every_level: bool = False
    """Predict each level of the outcome, not only whether it is a case."""
    candidates: tuple[str, ...] = ()
    """By default, the inputs of the outcome's recipe."""
    fields: dict[Name, Field] = {}
    """Variables that the paper read and the study does not."""
    ranges: dict[str, Span] = {}
    """Wider ranges, for a paper that kept values which the study calls impossible."""
    models: dict[str, Model] = {}
    steps: Annotated[
        tuple[Describe | Select | Curve | Test | Classes | Validate | Explain | Network, ...],
        msgspec.Meta(min_length=1),
    ]
    metrics: tuple[Metric, ...] = (
        "accuracy",
        "sensitivity",
        "specificity",
        "precision",
        "F1",
        "AUC",
        "AUC on labels",
    )
    """What the tables show of a model with two classes."""
    headline: tuple[str, ...] = ("accuracy", "AUC")
    """The columns that lead the report."""
    gaps: tuple[str, ...] = ()
    outcomes: dict[str, ForOutcome] = {}

    def of(self, outcome: str) -> ForOutcome:
        return self.outcomes.get(outcome, ForOutcome())

    def shortened(self) -> "Protocol":
        """Every step still runs, on a few folds and trials, with small models and short searches."""
        models = {
            name: replace(Recipe(models=(model,)).shortened().models[0], trials=min(model.trials, 2))
            for name, model in self.models.items()
        }
        outcomes = {
            outcome: replace(
                own,
                settings={
                    name: _quick(self.models[name].method, MODELS, settings)
                    for name, settings in own.settings.items()
                },
            )
            for outcome, own in self.outcomes.items()
        }
        return replace(
            self, models=models, outcomes=outcomes, steps=tuple(map(_shortened, self.steps)), tuning_folds=2
        )


def _shortened(step: Any) -> Any:
    if isinstance(step, Select):
        return replace(step, settings=_quick(step.method, SELECTORS, step.settings))
    return replace(step, folds=2, repeats=1) if isinstance(step, Validate) else step


def _quick(method: str, parts: dict[str, Any], settings: Settings) -> Settings:
    return settings | parts[method].quick


def protocol_of(study: Study, like: str | None = None) -> Protocol:
    """The study's own `[paper]` table, laid over the shipped protocol that it is `like`, or of its name."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    own = {} if like else dict(study.paper)
    name = str(like or own.pop("like", "" if own else study.name))
    if name and name not in shipped:
        raise Refused(
            f'there is no protocol called "{name}": give --like one of {", ".join(shipped)}, '
            "or write a [paper] table in the study file"
        )
    base = tomllib.loads(shipped[name].read_text("utf-8")) if name else {}
    if name != study.name:  # only the method carries over to another study
        base = {key: base[key] for key in base.keys() - {"candidates", "fields", "ranges", "outcomes"}}
    try:
        protocol = msgspec.convert(base | own, Protocol)
        faults = list(_faults(study, protocol))
    except msgspec.ValidationError as error:
        faults = [str(error)]
    if faults:
        raise Refused(f"the protocol for {study.name} is not valid: {'; '.join(faults)}")
    return protocol


def _faults(study: Study, protocol: Protocol) -> Iterator[str]:
    variables = study.variables | protocol.fields
    named: list[tuple[str, Any, Any]] = [
        ("method", [model.method for model in protocol.models.values()], MODELS),
        ("tuner", [model.tuner for model in protocol.models.values()], TUNERS),
        ("field", protocol.candidates, variables),
        ("field", protocol.ranges, study.fields),
        ("outcome", protocol.outcomes, study.outcomes),
    ]
    for own in protocol.outcomes.values():
        named += [("field", own.inputs + own.picked, variables), ("model", own.settings, protocol.models)]
    for step in protocol.steps:
        match step:
            case Select():
                named.append(("selector", [step.method], SELECTORS))
            case Test() | Validate():
                named.append(("model", step.models, protocol.models))
            case Curve() | Classes():
                named.append(("model", [step.model], protocol.models))
            case Explain():
                named += [_of_method(protocol, "ebm", step.ebm), _of_method(protocol, "forest", step.forest)]
            case Network():
                named.append(_of_method(protocol, "bayesian", step.model))
        if isinstance(step, Curve | Test | Classes | Network) and not protocol.test_share:
            yield f'"{step.title}" needs a test_share'
        if isinstance(step, Select | Explain | Network) and protocol.every_level:
            yield f'"{step.title}" cannot be used with every_level'
    for kind, names, known in named:
        yield from (f'no {kind} is called "{name}"' for name in names if name not in known)
    if (
        protocol.every_level
        and protocol.tune_by == "AUC"
        and any(model.search for model in protocol.models.values())
    ):
        yield 'a search with every_level needs tune_by = "accuracy"'
    if len({step.title for step in protocol.steps}) < len(protocol.steps):
        yield "two steps share a title"
    yield from (
        f"{name} is already in the study"
        for name in protocol.fields
        if name in study.with_outcomes().variables
    )


def _of_method(protocol: Protocol, method: str, name: str) -> tuple[str, list[str], list[str]]:
    return (
        f"{method} model",
        [name],
        [key for key, model in protocol.models.items() if model.method == method],
    )
