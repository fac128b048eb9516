"""The models that scikit-learn, XGBoost, fastrvm and interpret fit. Settings are those libraries' own."""

import warnings
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from screenline.models.model import log_odds
from screenline.statistics import expit
from screenline.training.export import Coder
from screenline.training.labelled import Labelled


def margin(estimator: Any, x: np.ndarray) -> np.ndarray:
    """A fitted model's score on the scale that calibration applies to: log-odds, or a margin."""
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(x)
    return log_odds(estimator.predict_proba(x)[:, -1].astype(float))


def coder(data: Labelled, standardise: bool = True) -> Coder:
    """Choices get a column each, unless there are only two or the recipe gives their order a direction."""
    inputs = [
        read if len(read.choices) > 2 and read.name not in data.directions else replace(read, choices=())
        for read in data.inputs
    ]
    return Coder(inputs, standardise).fit(data.x)


def coded(data: Labelled, estimator: Any, standardise: bool = True) -> Pipeline:
    """The estimator, fitted behind a coder."""
    return make_pipeline(coder(data, standardise), estimator).fit(data.x, data.y)


def directions(data: Labelled) -> np.ndarray | None:
    """The direction of each of the coder's columns, if any has one."""
    signs = np.array([data.directions.get(name, 0) for name in data.names])
    return signs[coder(data).coding_.source] if signs.any() else None


class LogisticWithSigns(LogisticRegression):
    """Ridge logistic regression in which no weight goes against its sign."""

    def __init__(self, signs: np.ndarray, C: float = 1.0) -> None:
        super().__init__(C=C)
        self.signs = signs

    def fit(self, x: np.ndarray, y: np.ndarray) -> "LogisticWithSigns":
        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            score, slopes = x @ weights[1:] + weights[0], weights[1:]
            error = expit(score) - y
            value = (np.logaddexp(0, score) - y * score).sum() + slopes @ slopes / (2 * self.C)
            return value, np.r_[error.sum(), error @ x + slopes / self.C]

        bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (0, *self.signs)]
        weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12).x
        self.classes_, self.intercept_, self.coef_ = np.array([0, 1]), weights[:1], weights[None, 1:]
        return self


def logistic(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    if (signs := directions(data)) is not None:
        return coded(data, LogisticWithSigns(signs, **settings))
    return coded(data, LogisticRegression(**{"max_iter": 1000, "random_state": seed} | settings))


def sgd(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    return coded(data, SGDClassifier(random_state=seed, **{"loss": "log_loss", "alpha": 0.01} | settings))


def tree(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    settings = {"criterion": "entropy", "ccp_alpha": 0.002, "min_samples_leaf": 5} | settings
    estimator = DecisionTreeClassifier(random_state=seed, monotonic_cst=directions(data), **settings)
    return coded(data, estimator, standardise=False)


def forest(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    settings = {"n_estimators": 100, "min_samples_leaf": 5, "max_depth": 8} | settings
    estimator = RandomForestClassifier(random_state=seed, monotonic_cst=directions(data), **settings)
    return coded(data, estimator, standardise=False)


def xgboost(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    from xgboost import XGBClassifier

    settings = {"n_estimators": 100, "max_depth": 3, "learning_rate": 0.05} | settings
    if (signs := directions(data)) is not None:
        settings["monotone_constraints"] = tuple(signs.tolist())
    return coded(data, XGBClassifier(random_state=seed, n_jobs=1, **settings), standardise=False)


def svm(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    return coded(data, SVC(random_state=seed, **settings))


def rvm(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    from fastrvm import RVC

    fitted = coded(data, RVC(**{"fit_intercept": True} | settings))
    # With no relevance vector left the model is its intercept, and fastrvm fails to predict.
    return fitted if len(fitted[-1].relevance_vectors_) else coded(data, DummyClassifier())


def neighbours(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    return coded(data, KNeighborsClassifier(**{"n_neighbors": min(15, len(data.x))} | settings))


def ebm(data: Labelled, seed: int, **settings: Any) -> Any:
    """Pair terms leave out the inputs that have a direction, so that they keep it."""
    from interpret.glassbox import ExplainableBoostingClassifier

    signs = [data.directions.get(name, 0) for name in data.names]
    free = signs.count(0)
    defaults = {
        "interactions": 5,
        "outer_bags": 4,
        "max_bins": 32,
        "max_interaction_bins": 8,
        "learning_rate": 0.04,
        "smoothing_rounds": 25,
        "early_stopping_rounds": 30,
    }
    settings = defaults | settings | ({} if free > 1 else {"interactions": 0})
    estimator = ExplainableBoostingClassifier(
        feature_names=data.names,
        feature_types=["nominal" if read.choices else "continuous" for read in coder(data).inputs],
        monotone_constraints=signs if any(signs) else None,
        random_state=seed,
        n_jobs=1,
        **settings,
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # About its own charts of blanks.
        return estimator.fit(data.x, data.y)
