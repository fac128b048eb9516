"""Synthetic rows, and library models fitted on them."""

from functools import cache

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from screenline.models.manifest import Input, Manifest
from screenline.models.model import HOLD_ROWS, KERNELS, Model, kernel
from screenline.training.export import Coder, export

KINDS = list(KERNELS)
INPUTS = (
    Input(name="age"),
    Input(name="sugar", accepts_blank=True),
    Input(name="home", choices=("rural", "urban", "town"), accepts_blank=True),
    Input(name="item"),
)


def rows(count, seed=0, blanks=0.1):
    random = np.random.default_rng(seed)
    x = np.c_[
        random.normal(30, 6, count), random.normal(7, 2, count).round(1), random.integers(0, 3, (count, 2))
    ]
    y = (x[:, 0] - 30) / 6 + (x[:, 1] - 7) * (x[:, 2] == 1) + x[:, 3] - 1 + random.normal(size=count) > 0
    x[:, 1:3][random.random((count, 2)) < blanks] = np.nan
    return x, y.astype(int)


def numbers(width):
    return tuple(Input(name=f"x{place}", accepts_blank=True) for place in range(width))


def kernel_of(estimator, inputs, x, **options):
    return kernel(*export(estimator, inputs, x, **options))


def behind_coder(estimator):
    return make_pipeline(Coder(INPUTS), estimator).fit(*rows(300))


def keras_network(*sizes):
    """Untrained, with random biases: equality does not depend on the weights being good."""
    import keras

    keras.utils.set_random_seed(0)
    shape = [*((units, "relu") for units in sizes[1:]), (1, "sigmoid")]
    dense = [keras.layers.Dense(*layer, bias_initializer="random_normal") for layer in shape]
    return keras.Sequential([keras.Input(sizes[:1]), *dense])


def pgmpy_network(edges, states, seed=0):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    random, network = np.random.default_rng(seed), DiscreteBayesianNetwork(edges)
    for node in network.nodes:
        parents = network.get_parents(node)
        counts = [len(states[parent]) for parent in parents]
        table = random.dirichlet(np.full(len(states[node]), 2), int(np.prod(counts))).T
        names = {name: list(states[name]) for name in (node, *parents)}
        network.add_cpds(TabularCPD(node, len(table), table, parents or None, counts or None, names))
    return network


@cache
def estimator(kind):
    if kind == "bayesian":
        edges = [("item", "case"), ("age", "case"), ("case", "sugar"), ("case", "home"), ("item", "home")]
        states = {"age": (0, 25, 35), "sugar": (0, 7), "home": ("town", "rural", "urban"), "item": (2, 0, 1)}
        return pgmpy_network(edges, states | {"case": (1, 0)})
    if kind == "network":
        return make_pipeline(Coder(INPUTS).fit(rows(300)[0]), keras_network(6, 11, 7))
    if kind == "additive":
        from interpret.glassbox import ExplainableBoostingClassifier

        types = ["nominal" if read.choices else "continuous" for read in INPUTS]
        settings = {"interactions": 4, "outer_bags": 1, "max_rounds": 40, "smoothing_rounds": 10, "n_jobs": 1}
        return ExplainableBoostingClassifier(feature_types=types, **settings).fit(*rows(300))
    if kind == "trees":
        forest = RandomForestClassifier(20, random_state=0)
        return make_pipeline(Coder(INPUTS, standardise=False, keep_blanks=True), forest).fit(*rows(300))
    return behind_coder(
        {"linear": LogisticRegression(), "svm": SVC(), "neighbours": KNeighborsClassifier()}[kind]
    )


def model(kind="trees", **stated):
    head, arrays = export(estimator(kind), INPUTS, rows(300)[0])
    usual = {"study": "made-up", "outcome": "case", "origin": "synthetic", "inputs": INPUTS, "high": head}
    usual |= {"high_from": 0.5, "holds_training_rows": kind in HOLD_ROWS}
    return Model(Manifest(**usual | stated), {"high": arrays})
