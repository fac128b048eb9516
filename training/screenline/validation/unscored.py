"""Counts why records have no score. It names fields, and never a value."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from screenline.scoring.results import Results
from screenline.studies.definition import Study
from screenline.studies.findings import problems_in

CAUSES = {
    "missing": "no {}",
    "needs_one_of": "none of several values, of which the study needs one",
    "bound": "{} known only as a bound",
    "impossible": "an impossible or unreadable {}",
    "not_below": "{} too high for the value that it must stay under",
    "total_differs": "{} at odds with its items",
    "beyond_training": "{} beyond what the model was trained on",
    "unseen_choice": "a choice of {} that the model has not seen",
    "no_inputs": "none of the model's inputs",
    "not_eligible": "not eligible",
}
"""The kinds of problem that stand in the way of a score. The others are cautions."""


def causes(study: Study, results: Results, rows: np.ndarray) -> dict[str, int]:
    """Among these rows, the commonest first. A record counts under each cause that it has."""
    counts: Counter[str] = Counter()
    for distinct in pc.value_counts(results.problems.json.filter(rows & ~results.scored)).to_pylist():
        found = [
            CAUSES[problem.kind].format(study.label(problem.field) if problem.field else "")
            for problem in problems_in(distinct["values"])
            if problem.kind in CAUSES
        ]
        counts.update(dict.fromkeys(found or ["another cause"], distinct["counts"]))
    return dict(counts.most_common())
