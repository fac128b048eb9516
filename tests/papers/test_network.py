import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.parameter_estimator import DiscreteBayesianEstimator

from screenline.errors import Refused
from screenline.models.manifest import Input
from screenline.models.model import kernel
from screenline.training.bayesian.nested import NestedNetworks
from screenline.training.bayesian.star import OUTCOME, Star
from screenline.training.export import export

NAMES, STATES = ["a", "b", "c"], [2, 3, 4]
LEVELS = [range(count) for count in STATES]


@settings(max_examples=10)
@given(st.integers(0, 1000), st.permutations(range(3)), st.tuples(*[st.booleans()] * 3))
def test_estimates_and_inference_equal_pgmpys(seed, order, is_parent):
    random = np.random.default_rng(seed)
    codes, y = random.integers(STATES, size=(60, 3)), random.integers(2, size=60)
    star = Star.fit(codes, y, STATES, list(zip(order, is_parent, strict=True)), prior=3)
    ours = star.to_pgmpy(NAMES, LEVELS)
    states = {name: list(levels) for name, levels in zip(NAMES, LEVELS, strict=True)} | {OUTCOME: [0, 1]}
    theirs = DiscreteBayesianNetwork(ours.edges).fit(
        pd.DataFrame(codes, columns=NAMES).assign(**{OUTCOME: y}),
        DiscreteBayesianEstimator(states, equivalent_sample_size=3),
    )

    for answers in itertools.product((-1, 1), (-1, 0, 2), (-1, 3)):
        known = {name: answer for name, answer in zip(NAMES, answers, strict=True) if answer >= 0}
        for network in (ours, theirs):
            expected = VariableElimination(network).query([OUTCOME], known).values[1]
            assert star.probability(np.array([answers]))[0] == pytest.approx(expected)


def test_the_exported_network_scores_numbers_choices_and_blanks_as_the_fitted_one():
    random = np.random.default_rng(0)
    y = random.integers(2, size=1500)
    x = np.column_stack(
        [random.normal(size=1500), random.normal(70 + 8 * y, 6), random.binomial(2, 0.3 + 0.4 * y)]
    )
    x[random.random(x.shape) < 0.1] = np.nan
    inputs = [Input(name="noise"), Input(name="age"), Input(name="home", choices=("a", "b", "c"))]

    fitted = NestedNetworks(inputs, bootstraps=10, alpha=1e-6, repeats=1).fit(x, y)

    assert fitted.reads_ == ["age", "home"]
    served = kernel(*export(fitted.model_, inputs[1:], None))
    assert served.predict(x[:, 1:]) == pytest.approx(fitted.predict_proba(x)[:, 1])


def test_no_network_is_made_from_answers_that_tell_nothing():
    with pytest.raises(Refused, match="linked no answer"):
        NestedNetworks([Input(name="a")], bootstraps=5).fit(np.ones((40, 1)), np.arange(40) % 2)
