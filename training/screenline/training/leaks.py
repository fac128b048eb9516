"""Spots a column that gives the outcome away. Drafting uses it too, so it needs no training library."""

import numpy as np
import pandas as pd

from screenline.statistics import auc

SUSPECT = 0.9
"""An AUC that one honest answer seldom reaches alone."""
PARTS = 5
MOST_VALUES = 32


def auc_alone(values: pd.Series, y: np.ndarray) -> float:
    """The AUC of guessing each row from the share of cases among other rows with a value like its own."""
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > MOST_VALUES:
        values = values.rank(pct=True).mul(MOST_VALUES / 2).round()
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    part = np.argsort(np.argsort(y, kind="stable")) % PARTS
    cases, rows = np.zeros((2, codes.max() + 1, PARTS))
    np.add.at(cases, (codes, part), y)
    np.add.at(rows, (codes, part), 1)
    cases, rows = (counts.sum(axis=1)[codes] - counts[codes, part] for counts in (cases, rows))
    return auc(y, (cases + y.mean()) / (rows + 1))


def giveaways(columns: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    """The suspect columns, each with its AUC."""
    aucs = {str(name): auc_alone(values, y) for name, values in columns.items()}
    return {name: value for name, value in aucs.items() if value >= SUSPECT}
