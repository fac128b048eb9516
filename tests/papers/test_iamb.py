import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab

from screenline.training.bayesian.iamb import edge_confidence, learn_graph, markov_blanket
from screenline.training.bayesian.independence import Observations, dependence

GRANDPARENT, FATHER, MOTHER, TARGET, SPOUSE, CHILD, GRANDCHILD = range(7)
PARENTS = {FATHER: [GRANDPARENT], TARGET: [FATHER, MOTHER], CHILD: [TARGET, SPOUSE], GRANDCHILD: [CHILD]}


def family(rows, seed):
    """Synthetic answers from the network above, and five variables that have nothing to do with it."""
    random = np.random.default_rng(seed)
    table = random.integers(3, size=(rows, 12))
    for node, parents in PARENTS.items():
        table[:, node] = random.binomial(2, 0.15 + 0.35 * table[:, parents].mean(axis=1))
    return table


@pytest.mark.parametrize("seed", range(5))
def test_iamb_recovers_parents_child_and_spouse(seed):
    blanket = markov_blanket(Observations.of(family(5000, seed)), TARGET, alpha=0.001)
    assert sorted(blanket) == [FATHER, MOTHER, SPOUSE, CHILD]


def test_blanks_do_not_hide_the_blanket():
    table = family(8000, 0)
    table[np.random.default_rng(0).random(table.shape) < 0.1] = -1
    assert sorted(markov_blanket(Observations.of(table), TARGET, 0.001)) == [FATHER, MOTHER, SPOUSE, CHILD]


def test_the_graph_has_every_direction_that_the_data_can_show():
    expected = {(parent, node) for node, parents in PARENTS.items() for parent in parents}
    expected.add((FATHER, GRANDPARENT))
    graph = learn_graph(Observations.of(family(5000, 0)), alpha=0.001)
    assert set(map(tuple, np.argwhere(graph).tolist())) == expected


def test_true_edges_are_strongest_and_point_the_right_way():
    strength, direction = edge_confidence(Observations.of(family(3000, 0)), bootstraps=50, seed=0)
    assert set(np.argsort(-strength[TARGET])[:3]) == {FATHER, MOTHER, CHILD}
    assert min(direction[FATHER, TARGET], direction[MOTHER, TARGET], direction[TARGET, CHILD]) > 0.5
    assert np.allclose((direction + direction.T)[strength > 0], 1)


def test_bootstrapping_does_not_turn_a_common_cause_into_a_common_effect():
    random = np.random.default_rng(0)
    cause = random.integers(2, size=(400, 1))
    table = np.hstack([cause, random.binomial(3, 0.25 + 0.5 * cause, (400, 2))])
    _, direction = edge_confidence(Observations.of(table), bootstraps=100, seed=0)
    assert direction[1:, 0] == pytest.approx([0.5, 0.5], abs=0.05)


@given(arrays(int, st.tuples(st.integers(1, 60), st.just(4)), elements=st.integers(-1, 2), fill=st.nothing()))
def test_the_statistic_is_scipys_g_summed_over_strata(table):
    known, levels = table[(table >= 0).all(axis=1)], np.maximum(table.max(axis=0) + 1, 1)
    strata = (known[(known[:, 2:] == key).all(axis=1)] for key in np.unique(known[:, 2:], axis=0))
    counts = (crosstab(rows[:, 0], rows[:, 1]).count for rows in strata)
    g = sum(chi2_contingency(count, False, "log-likelihood").statistic for count in counts)
    freedom = (levels[0] - 1) * (levels[1] - 1) * levels[2:].prod()

    z = dependence(Observations.of(table), 0, np.array([2, 3]), 0, 3)[1]

    if freedom:
        variance = 2 / (9 * freedom)
        assert freedom * (z * variance**0.5 + 1 - variance) ** 3 == pytest.approx(g, abs=1e-8)
    else:
        assert z == -np.inf
