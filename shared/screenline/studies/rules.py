"""Fires a study's safety rules. They read every valid value, whatever else is wrong with its row."""

import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.studies.columns import Column, Remarks
from screenline.studies.conditions import condition
from screenline.studies.definition import Study, Trigger

FLAGS = ("none", "unknown", "review", "urgent")
"""From the least to the most pressing; code holds a flag as its index here."""
NONE, UNKNOWN, REVIEW, URGENT = range(4)


def fire(study: Study, columns: dict[str, Column], records: pa.RecordBatch) -> tuple[np.ndarray, pa.Array]:
    """Each row's highest level that a rule reached, and its alerts in words."""
    level = np.full(records.num_rows, NONE, np.int8)
    alerts = Remarks(records.num_rows)
    for rule in study.rules:
        quiet = np.ones(records.num_rows, bool)
        for flag, trigger in rule.triggers.items():
            rows = np.flatnonzero(condition(trigger.when).holds(columns) & quiet)
            if len(rows):
                quiet[rows] = False
                level[rows] = np.maximum(level[rows], FLAGS.index(flag))
                quoted = _quote(rule.show, columns, rows)
                alerts.add(rows, trigger.name, *quoted, _assumed(trigger, records, rows))
    return level, alerts.joined()


def shown_names(show: str) -> list[str]:
    return [name for _, name, _, _ in string.Formatter().parse(show) if name is not None]


def _quote(show: str, columns: dict[str, Column], rows: np.ndarray) -> list[str | pa.Array]:
    parts: list[str | pa.Array] = []
    for literal, name, _, _ in string.Formatter().parse(show):
        parts += [literal, columns[name].texts(rows)] if name else [literal]
    return [" (", *parts, ")"] if parts else []


def _assumed(trigger: Trigger, records: pa.RecordBatch, rows: np.ndarray) -> str | pa.Array:
    """A warning for the rows where the trigger read a field whose unit the file left open."""
    if "assumed" not in records.schema.names or records["assumed"].null_count == records.num_rows:
        return ""
    names = "|".join(comparison.name for comparison in condition(trigger.when).comparisons())
    assumed = pc.match_substring_regex(records["assumed"].take(rows), rf"\b({names})\b")
    return pc.if_else(assumed.fill_null(False), " (unit assumed)", "")
