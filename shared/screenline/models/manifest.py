"""What a bundle says about its model."""

from typing import Any, Literal

import msgspec
import numpy as np

FORMAT = 1


class Histogram(msgspec.Struct, frozen=True):
    """How training values were spread: bin `i` holds those from `cuts[i - 1]` to just under `cuts[i]`."""

    cuts: tuple[float, ...]
    counts: tuple[int, ...]

    def count(self, values: np.ndarray) -> np.ndarray:
        """How many of these values, blanks aside, fall in each bin."""
        bins = np.searchsorted(self.cuts, values[~np.isnan(values)], side="right")
        return np.bincount(bins, minlength=len(self.cuts) + 1)


class Input(msgspec.Struct, frozen=True, kw_only=True):
    """A variable of the study that the model reads: a number, or the index of one of `choices`."""

    name: str
    unit: str = ""
    trained_on: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    accepts_blank: bool = False
    spread: Histogram | None = None


class Head(msgspec.Struct, frozen=True, kw_only=True):
    """One fitted function of the inputs."""

    kind: str
    """The kernel that runs it."""
    scale: Literal["probability", "log-odds", "margin"]
    """Of its score, which the baseline and the contributions sum to."""
    calibration: tuple[float, float] | None = None
    """Slope and intercept, applied to the score on the log-odds scale."""
    options: dict[str, Any] = {}


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    study: str
    outcome: str
    origin: Literal["trained", "published", "synthetic"]
    description: str = ""
    """The method, population and credit, in a sentence or two."""
    inputs: tuple[Input, ...]
    high: Head
    """Gives `probability`, and is the one explained."""
    high_from: float
    mid: Head | None = None
    """Gives the probability of at least `mid`. Without it, `mid_from` applies to `probability`."""
    mid_from: float | None = None
    holds_training_rows: bool = False
    spread: Histogram | None = None
    """Of `probability`, over the training data."""
    metrics: dict[str, Any] = {}
    libraries: dict[str, str] = {}
