"""A network of dense ReLU layers with one sigmoid output, explained by DeepSHAP."""

from typing import Any

import numpy as np

from screenline.models.arrays import compiled, require, take
from screenline.models.coding import Coded
from screenline.models.model import Arrays

MOST_REFERENCES = 1000


class Network(Coded):
    """Contributions follow DeepLIFT's rescale rule, averaged over the rows of `background`."""

    def __init__(self, arrays: Arrays, options: dict[str, Any]) -> None:
        super().__init__(arrays)
        sizes, weights, biases = [self.coding.size], [], [np.zeros(self.coding.size)]
        while f"weights{len(weights)}" in arrays:
            layer = take(arrays, f"weights{len(weights)}", float, sizes[-1], None)
            biases.append(take(arrays, f"bias{len(weights)}", float, layer.shape[1]))
            weights.append(layer)
            sizes.append(layer.shape[1])
        require(len(sizes) > 1 and sizes[-1] == 1, "a network ends in one output")
        # The inputs and all layers' units lie in one line, and so do the weights, in both directions.
        self.first = np.cumsum([0, *sizes])
        self.offset = np.cumsum([0, *(layer.size for layer in weights)])
        self.forwards = np.concatenate([layer.ravel() for layer in weights])
        self.backwards = np.concatenate([layer.T.ravel() for layer in weights])
        self.bias = np.concatenate(biases)
        background = take(arrays, "background", float, None, self.coding.size)
        require(0 < len(background) <= MOST_REFERENCES, f"background must have 1 to {MOST_REFERENCES} rows")
        self.references = self._forward(background)
        self.baseline = float(self.references[1][:, -1].mean())

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._forward(self.coding.apply(x))[1][:, -1].copy()

    def explain(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        before, after = self._forward(self.coding.apply(x))
        contributions = _backward(self.first, self.offset, self.backwards, before, after, *self.references)
        return after[:, -1].copy(), self.coding.gather(contributions), self.baseline

    def _forward(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _forward(self.first, self.offset, self.forwards, self.bias, columns)


@compiled
def _multiply(vector: np.ndarray, matrix: np.ndarray, into: np.ndarray) -> None:
    """Not BLAS, whose rounding depends on how many rows come together."""
    for i, factor in enumerate(vector):
        if factor != 0:
            line = matrix[i * len(into) :]
            for j in range(len(into)):
                into[j] += factor * line[j]


@compiled
def _forward(
    first: np.ndarray, offset: np.ndarray, weights: np.ndarray, bias: np.ndarray, x: np.ndarray
) -> tuple:
    """Each unit's value before and after its activation."""
    before, after = np.empty((len(x), len(bias))), np.empty((len(x), len(bias)))
    for row in range(len(x)):
        for unit in range(len(bias)):
            before[row, unit] = after[row, unit] = x[row, unit] if unit < first[1] else bias[unit]
        for layer in range(len(offset) - 1):
            low, middle, high = first[layer], first[layer + 1], first[layer + 2]
            _multiply(after[row, low:middle], weights[offset[layer] :], before[row, middle:high])
            for unit in range(middle, high):
                after[row, unit] = 0 if before[row, unit] < 0 else before[row, unit]
        after[row, -1] = 1 / (1 + np.exp(-before[row, -1]))
    return before, after


@compiled
def _backward(
    first: np.ndarray,
    offset: np.ndarray,
    weights: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    usual_before: np.ndarray,
    usual_after: np.ndarray,
) -> np.ndarray:
    contributions, slope = np.zeros((len(before), first[1])), np.empty(first[-1])
    for row in range(len(before)):
        for reference in range(len(usual_before)):
            slope[:] = 0
            slope[-1] = 1 / len(usual_before)
            for layer in range(len(offset) - 2, -1, -1):
                low, middle, high = first[layer], first[layer + 1], first[layer + 2]
                for unit in range(middle, high):
                    change, value = before[row, unit] - usual_before[reference, unit], after[row, unit]
                    if abs(change) >= 1e-6:
                        slope[unit] *= (value - usual_after[reference, unit]) / change
                    else:
                        slope[unit] *= value * (1 - value) if unit == len(slope) - 1 else value > 0
                _multiply(slope[middle:high], weights[offset[layer] :], slope[low:middle])
            for unit in range(first[1]):
                contributions[row, unit] += slope[unit] * (after[row, unit] - usual_after[reference, unit])
    return contributions
