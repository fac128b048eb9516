"""The numbers that a step finds, kept as numbers until the report and the CSV files spell them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from scipy.stats import norm

from screenline.training.pages.page import Block
from screenline.training.reproduce.protocol import Spread


class Summary(NamedTuple):
    """Of one figure over folds or trials. `low` and `high` bound the mean's 95% interval."""

    mean: float
    deviation: float
    low: float
    high: float
    least: float
    most: float


Cell = float | int | str | Summary


@dataclass(frozen=True)
class Figures:
    """A table. Its name is that of its CSV file, and of the paper's figures in the protocol."""

    name: str
    rows: Mapping[str, Mapping[str, Cell]]
    corner: str = ""
    """What the rows are."""
    spread: Spread = "deviation"
    shown: bool = True

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows.values() for column in row))


Finding = Figures | Block


def summarised(runs: Sequence[Mapping[str, float]]) -> dict[str, Cell]:
    if len(runs) == 1:
        return dict(runs[0])
    summaries: dict[str, Cell] = {}
    for name, values in pd.DataFrame(runs).items():
        mean, reach = values.mean(), norm.ppf(0.975) * values.sem()
        summaries[name] = Summary(mean, values.std(), mean - reach, mean + reach, values.min(), values.max())
    return summaries


def middle(cell: Cell) -> float | int | str:
    return cell.mean if isinstance(cell, Summary) else cell
