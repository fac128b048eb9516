"""Timing, and the targets that timings are held to."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    """Repeated measurements of one thing."""

    values: tuple[float, ...]
    unit: str = "s"

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def rate(self, rows: int) -> "Sample":
        return Sample(tuple(rows / seconds for seconds in self.values), "rows/s")

    def __str__(self) -> str:
        middle, low, high = map(figure, (self.median, min(self.values), max(self.values)))
        return f"{middle} {self.unit}" + (f" ({low}–{high})" if len(self.values) > 1 else "")


@dataclass(frozen=True)
class Target:
    """Our median over the other side's, which must be at least `at_least` or at most `at_most`."""

    work: str
    ours: Sample
    beside: str
    theirs: Sample
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours.median / self.theirs.median

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.ratio <= (self.at_most or float("inf"))


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def timed(work: Callable[[], object], runs: int = 5, warm: bool = True) -> Sample:
    if warm:
        work()
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return Sample(tuple(seconds))
