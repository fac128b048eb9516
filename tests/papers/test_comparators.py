import numpy as np
import pytest

from screenline.models.manifest import Input
from screenline.statistics import auc
from screenline.training.labelled import Labelled
from screenline.training.methods.learners import margin
from screenline.training.methods.parts import MODELS, SELECTORS
from screenline.training.methods.tuners import TRIALS, bayesian_search


def synthetic(rows=400, **more):
    """Only the first two of eight inputs matter."""
    random = np.random.default_rng(0)
    x = random.integers(4, size=(rows, 8)).astype(float)
    level = (x[:, 0] + x[:, 1] + random.normal(size=rows) > 3).astype(int)
    return Labelled(tuple(Input(name=f"x{at}") for at in range(8)), x, level, np.arange(rows), **more)


@pytest.mark.parametrize("method", ["sgd", "xgboost", "rvm", "bayesian"])
def test_a_model_learns_and_the_same_seed_gives_the_same_scores(method):
    data = synthetic()
    training, test = data.take(np.arange(300)), data.take(np.arange(300, 400))
    first, second = (margin(MODELS[method](training, 0, **MODELS[method].quick), test.x) for _ in range(2))
    assert auc(test.y, first) > 0.85
    assert np.array_equal(first, second)


def test_xgboost_keeps_to_a_direction_that_the_data_contradict():
    data = synthetic(directions={"x0": -1})
    fitted = MODELS["xgboost"](data, 0)
    assert (margin(fitted, data.x + np.eye(8)[0]) <= margin(fitted, data.x)).all()


def test_a_relevance_vector_machine_that_keeps_no_vector_still_scores():
    data = synthetic(60).only(["x5"])
    assert np.ptp(margin(MODELS["rvm"](data, 0, gamma=1e-6), data.x)) < 0.01


@pytest.mark.parametrize("method", ["rfecv", "iamb"])
def test_a_selector_puts_the_inputs_that_matter_first(method):
    assert set(SELECTORS[method](synthetic(), 0, **SELECTORS[method].quick)[:2]) == {"x0", "x1"}


def test_bayesian_search_returns_the_best_that_it_tried_within_its_budget():
    tried = {}

    def score(settings):
        tried[settings["size"], settings["kind"]] = found = -abs(settings["size"] - 70) - 5 * (
            settings["kind"] != "b"
        )
        return found

    best = bayesian_search(score, {"size": list(range(100)), "kind": ["a", "b"]}, seed=0)
    assert (best["size"], best["kind"]) == max(tried, key=tried.get)
    assert len(tried) <= TRIALS
    assert abs(best["size"] - 70) < 15
