"""Learns a network's structure with IAMB (incremental association Markov blanket), and bootstraps it.

A graph is a square boolean matrix: `[a, b]` alone is the arrow a → b, and both ways is an edge whose
direction the data leave open.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from screenline.training.bayesian.independence import Observations, dependence

ALPHA = 0.05


def markov_blanket(data: Observations, target: int, alpha: float = ALPHA) -> list[int]:
    """Add the most associated variable while any is, then drop those that the later ones explain."""
    blanket: list[int] = []
    significant = -ndtri(alpha)
    while True:
        z = dependence(data, target, np.array(blanket, np.int64), 0, len(data.codes) - 1)
        z[target] = -np.inf  # the members need no mask: given itself, a variable tells nothing
        if z[best := int(z.argmax())] < significant:
            break
        blanket.append(best)
    for member in blanket[:-1]:
        if _z(data, target, member, [other for other in blanket if other != member]) < significant:
            blanket.remove(member)
    return blanket


def learn_graph(data: Observations, alpha: float = ALPHA) -> np.ndarray:
    size, significant = len(data.codes), -ndtri(alpha)
    found = [markov_blanket(data, variable, alpha) for variable in range(size)]
    blankets = [{other for other in blanket if own in found[other]} for own, blanket in enumerate(found)]

    def evidence(a: int, b: int, middle: int = -1, always: tuple[int, ...] = ()) -> Iterator[float]:
        """That `a` and `b` are dependent, given `always` and each subset of the smaller of their blankets."""
        pool = min((sorted(blankets[end] - {a, b, middle}) for end in (a, b)), key=len)
        for count in range(len(pool) + 1):
            yield from (_z(data, a, b, subset + always) for subset in combinations(pool, count))

    graph = np.zeros((size, size), bool)
    for a, blanket in enumerate(blankets):
        for b in blanket:
            if a < b and all(z >= significant for z in evidence(a, b)):
                graph[a, b] = graph[b, a] = True

    colliders = [
        (min(evidence(a, b, middle, (middle,))), a, b, middle)
        for middle, blanket in enumerate(blankets)
        for a, b in combinations(sorted(blanket), 2)
        if graph[a, middle] and graph[b, middle] and not graph[a, b]
    ]
    for z, a, b, middle in sorted(colliders, reverse=True):  # where two disagree, the surer one stands
        # Repeated rows inflate every test, so knowing the middle must also add to the dependence.
        if z >= significant and graph[a, middle] and graph[b, middle] and z > min(evidence(a, b, middle)):
            graph[middle, [a, b]] = False
    return _propagate(graph)


def _z(data: Observations, a: int, b: int, given: Sequence[int]) -> float:
    return dependence(data, a, np.array(given, np.int64), b, b)[0]


def _propagate(graph: np.ndarray) -> np.ndarray:
    """Direct each open edge whose other direction would force a new collider or a cycle (Meek's rules)."""
    apart = ~(graph | graph.T | np.eye(len(graph), dtype=bool))
    while True:
        arrows, open_edges = graph & ~graph.T, graph & graph.T
        for a, b in np.argwhere(open_edges):
            sides = np.flatnonzero(open_edges[a] & arrows[:, b])
            if (
                (arrows[:, a] & apart[b]).any()
                or (arrows[a] & arrows[:, b]).any()
                or (len(sides) > 1 and apart[np.ix_(sides, sides)].any())
            ):
                graph[b, a] = False
                break
        else:
            return graph


def edge_confidence(
    data: Observations, bootstraps: int, seed: int, alpha: float = ALPHA
) -> tuple[np.ndarray, np.ndarray]:
    """Strength and direction of each edge `[a, b]`.

    Strength is the share of bootstrap samples whose graph has the edge. Direction is the share of
    those in which it runs a → b, where an open edge counts half.
    """
    random = np.random.default_rng(seed)
    votes = np.zeros((len(data.codes), len(data.codes)))
    for _ in range(bootstraps):
        graph = learn_graph(data.resampled(random), alpha)
        votes += graph - (graph & graph.T) / 2
    present = votes + votes.T
    return present / bootstraps, votes / np.maximum(present, 1)
