"""More models, a selector and a tuner: those that the Bayesian network is compared with."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from screenline.training.folds import folds
from screenline.training.labelled import Labelled
from screenline.training.learners import coded, directions
from screenline.training.recipe import Settings, Space
from screenline.training.tuning import grid

TRIALS = 12
RANDOM_TRIALS = 5


def sgd(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    return coded(data, SGDClassifier(random_state=seed, **{"loss": "log_loss", "alpha": 0.01} | settings))


def xgboost(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    from xgboost import XGBClassifier

    settings = {"n_estimators": 100, "max_depth": 3, "learning_rate": 0.05} | settings
    if (signs := directions(data)) is not None:
        settings["monotone_constraints"] = tuple(signs.tolist())
    return coded(data, XGBClassifier(random_state=seed, n_jobs=1, **settings), standardise=False)


def rvm(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    from fastrvm import RVC

    fitted = coded(data, RVC(**{"fit_intercept": True} | settings))
    # With no relevance vector left the model is its intercept, and fastrvm fails to predict.
    return fitted if len(fitted[-1].relevance_vectors_) else coded(data, DummyClassifier())


def rfecv(data: Labelled, seed: int, inner_folds: int = 4, **settings: Any) -> list[str]:
    """Drop a logistic regression's weakest column again and again, and keep the set with the best AUC."""
    splits = folds(data.y, data.groups, inner_folds, seed)
    fitted = coded(data, RFECV(LogisticRegression(max_iter=1000), cv=splits, scoring="roc_auc", **settings))
    sources = fitted[0].coding_.source[fitted[-1].support_]
    by_weight = sources[np.argsort(-np.abs(fitted[-1].estimator_.coef_[0]), kind="stable")]
    return list(dict.fromkeys(data.names[place] for place in by_weight))


def bayesian_search(score: Callable[[Settings], float], space: Space, seed: int) -> Settings:
    """Optuna's TPE, which takes neighbours in a list of numbers to be alike. A small space is tried whole."""
    import optuna

    if len(ParameterGrid(space)) <= TRIALS:
        return grid(score, space, seed)

    def settings(places: tuple[int, ...]) -> Settings:
        return {name: values[place] for (name, values), place in zip(space.items(), places, strict=True)}

    def suggest(trial: optuna.Trial, name: str) -> int:
        if all(type(value) in (int, float) for value in space[name]):
            return trial.suggest_int(name, 0, len(space[name]) - 1)
        return trial.suggest_categorical(name, range(len(space[name])))

    scored = functools.cache(lambda places: score(settings(places)))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    search = optuna.create_study(sampler=sampler, direction="maximize")
    search.optimize(lambda trial: scored(tuple(suggest(trial, name) for name in space)), TRIALS)
    return settings(tuple(search.best_params[name] for name in space))
