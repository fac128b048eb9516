"""Results as data: what scoring gives, and what the store keeps."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.studies.findings import TO_CORRECT
from screenline.studies.row_lists import Items


class Status(IntEnum):
    """From the best to the worst. The numbers are stored."""

    SCORED = 0
    CHECKED = 1
    NOT_SCORED = 2
    NOT_ELIGIBLE = 3
    INVALID = 4


STATUSES = tuple(status.name.lower() for status in Status)
KEYS = ("record_id", "subject_id", "observed_at")
NO_RISK = -1


@dataclass
class Results:
    """A batch's results for one outcome, by one version of the study and of the model. A row for each record."""

    outcome: str
    study_version: str
    model_version: str | None
    inputs: tuple[str, ...]
    """What the model reads, in the order of the columns of `contributions`."""
    level: np.ndarray
    """The flag, as an index into `FLAGS`."""
    opens_work: np.ndarray
    """Whether the result belongs on the worklist."""
    status: np.ndarray
    findings: Items
    problems: Items
    risk: np.ndarray
    """An index into `RISKS`, or `NO_RISK`."""
    probability: np.ndarray
    """With `baseline` and `contributions`, NaN where there is no score."""
    baseline: np.ndarray
    contributions: np.ndarray

    @property
    def scored(self) -> np.ndarray:
        return self.status == Status.SCORED

    @property
    def to_correct(self) -> np.ndarray:
        return is_problem_row(self.status, self.problems.json)


def is_problem_row(status: np.ndarray, problems: pa.Array) -> np.ndarray:
    """Not assessed, for a cause that someone can put right in the file. `problems` is each row's JSON.

    A true reading beyond the model's range is no such cause, and nor is the lack of a model.
    """
    correctable = status == Status.INVALID
    if len(rows := np.flatnonzero(status == Status.NOT_SCORED)):
        kinds = rf'"kind":\s*"({"|".join(TO_CORRECT)})"'
        found = pc.match_substring_regex(problems.take(rows), kinds).fill_null(False)
        correctable[rows] = found.to_numpy(zero_copy_only=False)
    return correctable
