"""Puts contributions into plain words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.studies.columns import Column, join_runs
from screenline.studies.definition import Study

MOST = 3
"""How many answers are named on each side."""
NOTABLE = 0.1
"""An answer is named only if it weighs at least this share of the row's weightiest one."""


def phrases(study: Study, name: str, column: Column, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """A phrase such as `blood sugar 15 mmol/L` for each distinct value, and each row's index into them."""
    label = study.label(name)
    separator = " " if column.variable.unit else ": "
    texts, indices = column.spelled(rows)
    return [
        label + separator + ("not answered" if text == "?" else column.with_unit(text)) for text in texts
    ], indices


def reasons(
    study: Study, columns: dict[str, Column], rows: np.ndarray, contributions: np.ndarray
) -> pa.Array:
    """For each of `rows`, the answers that raise its risk most and those that protect most."""
    said: list[str] = []
    contributions = contributions.copy()
    phrase_of = np.empty(contributions.shape, np.int32)
    for place, (name, column) in enumerate(columns.items()):
        distinct, indices = phrases(study, name, column, rows)
        phrase_of[:, place] = indices + len(said)
        said += distinct
        if normal := column.variable.normal:
            # A model may score a pressure of 85 as the safest of all, but no nurse should read that it protects.
            abnormal = (column.value[rows] < normal[0]) | (column.value[rows] > normal[1])
            contributions[abnormal & (contributions[:, place] < 0), place] = 0
    vocabulary = pa.array(said, pa.string())

    order = np.argsort(contributions, axis=1, kind="stable") + np.arange(len(rows))[:, None] * len(columns)
    weights, phrase_of = contributions.ravel()[order], phrase_of.ravel()[order]
    floor = np.maximum(NOTABLE * np.maximum(-weights[:, :1], weights[:, -1:]), 1e-9)

    def side(heading: str, weights: np.ndarray, phrase_of: np.ndarray) -> pa.Array:
        named = weights[:, :MOST] >= floor
        listed = join_runs(vocabulary.take(phrase_of[:, :MOST][named]), named.sum(axis=1), "; ")
        return pc.binary_join_element_wise(heading, listed, ". ", "").fill_null("")

    sides = [
        side("Raises risk: ", weights[:, ::-1], phrase_of[:, ::-1]),
        side("Protects: ", -weights, phrase_of),
    ]
    text = pc.ascii_rtrim(
        pc.binary_join_element_wise(*(sides[::-1] if study.strengths_first else sides), ""), " "
    )
    return pc.if_else(pc.equal(text, ""), "No answer stands out.", text)
