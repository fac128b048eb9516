"""Ways to search a model's settings."""

import functools
from collections.abc import Callable

from sklearn.model_selection import ParameterGrid

from screenline.training.recipe import Settings, Space

TRIALS = 12
RANDOM_TRIALS = 5


def grid(score: Callable[[Settings], float], space: Space, seed: int) -> Settings:
    return max(ParameterGrid(space), key=score)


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
