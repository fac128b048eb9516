"""A Bayesian network in which every edge touches the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

OUTCOME = "Outcome"
"""Its node. No field's name has a capital."""


@dataclass(frozen=True)
class Star:
    """Variables are known by their column in a table of codes from 0, where -1 is a blank."""

    parents: dict[int, np.ndarray]
    """How often each parent takes each of its states."""
    chance: np.ndarray
    """Of the outcome, with an axis for each parent."""
    children: dict[int, np.ndarray]
    """How often each child takes each of its states: a row without the outcome, and a row with it."""

    @classmethod
    def fit(
        cls,
        codes: np.ndarray,
        y: np.ndarray,
        states: Sequence[int],
        edges: Sequence[tuple[int, bool]],
        prior: float,
    ) -> "Star":
        """Bayesian (BDeu) estimates: `prior` imaginary people are spread evenly over each table.

        An edge is a column, and whether it is a parent. Each table counts all who have its answers.
        """
        table, sizes = np.column_stack([codes, y]).astype(int), np.array([*states, 2])

        def estimate(*columns: int) -> np.ndarray:
            rows, shape = table[:, columns], sizes[list(columns)]
            counts = np.full(shape, prior / shape.prod())
            np.add.at(counts, tuple(rows[(rows >= 0).all(axis=1)].T), 1)
            return counts / counts.sum(axis=-1, keepdims=True)

        parents = {column: estimate(column) for column, is_parent in edges if is_parent}
        children = {column: estimate(-1, column) for column, is_parent in edges if not is_parent}
        return cls(parents, estimate(*parents, -1)[..., 1], children)

    def probability(self, codes: np.ndarray) -> np.ndarray:
        """Exact inference. Each table gains a last entry for a blank, which is where -1 points."""
        chance = self.chance
        for axis, frequency in enumerate(self.parents.values()):
            chance = np.append(chance, np.average(chance, axis, frequency, keepdims=True), axis)
        before = np.broadcast_to(chance[tuple(codes[:, list(self.parents)].T)], len(codes))
        odds = before / (1 - before)
        for column, (without, having) in self.children.items():
            odds *= np.append(having / without, 1)[codes[:, column]]
        return odds / (1 + odds)

    def to_pgmpy(self, names: Sequence[str], levels: Sequence[Sequence[float]]) -> Any:
        """`names` and `levels` give each column's node and its states."""
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork

        states = {name: list(values) for name, values in zip(names, levels, strict=True)} | {OUTCOME: [0, 1]}
        parents = [names[column] for column in self.parents]
        tables = [
            *((names[column], [], frequency) for column, frequency in self.parents.items()),
            (OUTCOME, parents, np.array([1 - self.chance, self.chance])),
            *((names[column], [OUTCOME], table.T) for column, table in self.children.items()),
        ]
        network = DiscreteBayesianNetwork([(source, node) for node, given, _ in tables for source in given])
        for node, given, table in tables:
            named = {name: states[name] for name in (node, *given)}
            values = table.reshape(len(table), -1)
            network.add_cpds(TabularCPD(node, len(table), values, given, table.shape[1:], named))
        return network
