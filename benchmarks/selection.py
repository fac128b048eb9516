"""Bootstrapped IAMB beside pgmpy's PC, on synthetic answers drawn from a random network."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pgmpy.causal_discovery import PC

from benchmarks.measure import Sample, Target, timed
from screenline.training.bayesian.iamb import ALPHA, edge_confidence
from screenline.training.bayesian.independence import Observations

ROWS, VARIABLES, BOOTSTRAPS, PC_RUNS = 400, 40, 1000, 50


def answers(seed: int = 0) -> np.ndarray:
    """Items with two to four answers, each of which follows up to two earlier ones."""
    random = np.random.default_rng(seed)
    table = np.zeros((ROWS, VARIABLES), int)
    for item in range(VARIABLES):
        parents = random.choice(item, min(item, random.integers(3)), replace=False)
        tendency = table[:, parents].sum(axis=1) + random.normal(size=ROWS)
        cuts = np.quantile(tendency, np.linspace(0, 1, random.integers(3, 6))[1:-1])
        table[:, item] = np.searchsorted(cuts, tendency)
    return table


def targets(quick: bool) -> Iterator[Target]:
    table = answers()
    frame = pd.DataFrame(table).add_prefix("item")
    edge_confidence(Observations.of(table), 1, seed=0)  # compiles the test
    ours = timed(
        lambda: edge_confidence(Observations.of(table), BOOTSTRAPS, seed=0), 1 if quick else 3, warm=False
    )
    peer = PC(ci_test="g_sq", significance_level=ALPHA, n_jobs=1, show_progress=False)
    each = timed(lambda: peer.fit(frame), 5 if quick else PC_RUNS)
    yield Target(
        f"IAMB on {BOOTSTRAPS:,} bootstraps of {ROWS} rows and {VARIABLES} variables",
        ours,
        f"pgmpy's PC, {PC_RUNS} times the median of {len(each.values)} runs",
        Sample(tuple(seconds * PC_RUNS for seconds in each.values)),
        at_most=1,
    )
