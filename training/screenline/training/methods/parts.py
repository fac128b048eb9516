"""The methods that a recipe can name. Each is a function, imported only when it is used.

- A model is `fit(data, seed, **settings)`, and returns a fitted scikit-learn classifier of raw inputs.
- A selector is `select(data, seed, **settings)`, and returns the names that it picks, best first.
- A tuner is `tune(score, space, seed)`, and returns the settings for which `score` was highest.
"""

import pkgutil
from dataclasses import dataclass, field
from typing import Any

from screenline.errors import Refused


@dataclass(frozen=True)
class Part:
    function: str
    title: str
    quick: dict[str, Any] = field(default_factory=dict)
    """Settings that make it cheap, for the short form of a recipe."""

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        function = pkgutil.resolve_name(f"screenline.training.{self.function}")
        try:
            return function(*arguments, **settings)
        except (TypeError, ValueError) as error:
            if not settings:
                raise
            raise Refused(f"{self.title} failed with the settings {settings}: {error}") from error


@dataclass(frozen=True)
class Learner(Part):
    monotone: bool = False
    """Whether it keeps to the recipe's `rising` and `falling` by construction."""
    holds_rows: bool = False
    servable: bool = True
    takes_blanks: bool = False
    """Whether it scores from any answers that it is given, so that every input is optional."""


FEW_BOOTSTRAPS = {"bootstraps": 20, "repeats": 1}
MODELS = {
    "logistic": Learner("methods.learners:logistic", "logistic regression", monotone=True),
    "sgd": Learner("methods.learners:sgd", "linear model by stochastic gradient descent"),
    "tree": Learner("methods.learners:tree", "pruned tree", monotone=True),
    "bayesian": Learner("bayesian.nested:network", "Bayesian network", FEW_BOOTSTRAPS, takes_blanks=True),
    "ebm": Learner(
        "methods.learners:ebm",
        "Explainable Boosting Machine",
        {"outer_bags": 1, "max_rounds": 50},
        monotone=True,
    ),
    "xgboost": Learner("methods.learners:xgboost", "XGBoost", {"n_estimators": 10}, monotone=True),
    "forest": Learner("methods.learners:forest", "random forest", {"n_estimators": 20}, monotone=True),
    "network": Learner("methods.network:network", "neural network", {"epochs": 5}),
    "svm": Learner("methods.learners:svm", "support vector machine", holds_rows=True),
    "neighbours": Learner("methods.learners:neighbours", "nearest neighbours", holds_rows=True),
    "rvm": Learner("methods.learners:rvm", "relevance vector machine", holds_rows=True, servable=False),
}
"""From the simplest to the least simple. Boosting's shallow trees have fewer leaves than a forest's."""

SELECTORS = {
    "relief": Part("methods.selectors:relief", "ReliefF inside TuRF", {"most_rows": 100}),
    "forest": Part("methods.selectors:forest_importance", "forest importance", {"n_estimators": 30}),
    "rfecv": Part("methods.selectors:rfecv", "recursive elimination (RFECV)"),
    "iamb": Part("bayesian.nested:select", "bootstrapped IAMB", FEW_BOOTSTRAPS),
}

TUNERS = {
    "grid": Part("methods.tuners:grid", "grid search"),
    "bayesian": Part("methods.tuners:bayesian_search", "Bayesian search"),
}
