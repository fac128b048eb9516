"""Fires a study's safety rules. They read every valid reading, whatever else is wrong with its row."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.studies import uses
from screenline.studies.columns import Column
from screenline.studies.conditions import Condition, Joined, condition
from screenline.studies.definition import Rule, Study
from screenline.studies.findings import FLAGS, NONE, Finding
from screenline.studies.row_lists import Items, RowLists, distinct_rows


def fire(study: Study, columns: dict[str, Column], records: pa.RecordBatch) -> tuple[np.ndarray, pa.Array]:
    """Each row's highest level that a rule reached, and its findings as JSON."""
    highest, findings = find(study, columns, records)
    return highest, findings.json


def find(study: Study, columns: dict[str, Column], records: pa.RecordBatch) -> tuple[np.ndarray, Items]:
    """Like `fire`, with the findings ready to be worded."""
    highest = np.full(records.num_rows, NONE, np.int8)
    findings = RowLists(records.num_rows)
    given = frozenset(name for name, column in columns.items() if not column.is_empty)
    for rule, steps in _rules_that_can_fire(study, given):
        fired: np.ndarray | None = None
        for level, when in steps:
            holds = when.holds(columns)
            [rows] = (holds if fired is None else holds & ~fired).nonzero()
            if not len(rows):
                continue
            fired = holds if fired is None else holds | fired
            if level in FLAGS:
                highest[rows] = np.maximum(highest[rows], FLAGS.index(level))
            assumed = _unit_assumed(study, when.names, records, rows)
            findings.add_distinct(rows, *_findings(rule, level, when, columns, rows, assumed))
    return highest, findings.items()


def is_abnormal(study: Study, name: str, columns: dict[str, Column]) -> np.ndarray:
    """Where a reading is outside its normal range, or past a threshold of any rule.

    So is the band of such a value, and each side of such a ratio.
    """
    abnormal = _is_out_of_line(study, name, columns)
    for other, derived in study.derived.items():
        if other == name and derived.of in columns:
            abnormal |= _is_out_of_line(study, derived.of, columns)
        elif name in (derived.ratio or ()) and other in columns:
            abnormal |= _is_out_of_line(study, other, columns)
    return abnormal


def _is_out_of_line(study: Study, name: str, columns: dict[str, Column]) -> np.ndarray:
    column = columns[name]
    abnormal = np.zeros(len(column.value), bool)
    if normal := column.variable.normal:
        abnormal |= (column.at_most < normal[0]) | (column.at_least > normal[1])
    for when in _conditions_on(study, name):
        abnormal |= when.holds(columns)
    return abnormal


@functools.lru_cache(maxsize=2**10)
def _conditions_on(study: Study, name: str) -> list[Condition]:
    """The parts of the rules that can fire on this variable alone."""

    def parts(when: Condition) -> Iterator[Condition]:
        if when.names == (name,):
            yield when
        elif isinstance(when, Joined) and not when.needs_all:
            for part in when.parts:
                yield from parts(part)

    triggers = (trigger for rule in study.rules for trigger in rule.triggers.values())
    return [part for trigger in triggers for part in parts(condition(trigger.when))]


@functools.lru_cache(maxsize=2**10)
def _rules_that_can_fire(
    study: Study, given: frozenset[str]
) -> list[tuple[Rule, list[tuple[str, Condition]]]]:
    """Each with those of its levels that can, the most pressing first."""
    found = []
    for rule in study.rules:
        steps = [(level, condition(trigger.when)) for level, trigger in rule.triggers.items()]
        if possible := [(level, when) for level, when in steps if when.can_hold(given)]:
            found.append((rule, possible))
    return found


def _findings(
    rule: Rule, level: str, when: Condition, columns: dict[str, Column], rows: np.ndarray, assumed: np.ndarray
) -> tuple[list[Finding], np.ndarray]:
    """The distinct findings of the rows for which a rule fired at this level, and each row's index into them."""
    quoted = {name: columns[name].spelled_in_full(rows) for name in rule.shown}
    compared = {name: columns[name].take(rows) for name in when.names}
    evidence = list(when.evidence(compared, np.ones(len(rows), bool)))
    examples, which = distinct_rows(
        [assumed, *(indices for _, indices in quoted.values()), *(numbers for _, numbers in evidence)]
    )
    values: list[dict[str, str]] = [{} for _ in range(len(examples))]
    for name, (texts, indices) in quoted.items():
        for found, index in zip(values, indices[examples].tolist(), strict=True):
            found[name] = texts[index]
    sides: dict[str, list[dict[str, float]]] = {}
    for comparison, numbers in evidence:
        if comparison.side not in sides:
            sides[comparison.side] = [{} for _ in values]
        for passed, number in zip(sides[comparison.side], numbers[examples].tolist(), strict=True):
            if not math.isnan(number):
                passed[comparison.name] = number
    above, below, equal = (sides.get(side, [{}] * len(values)) for side in ("above", "below", "equal"))
    finding = functools.partial(Finding, rule.id, level)
    return list(map(finding, values, above, below, equal, assumed[examples].tolist())), which


def _unit_assumed(
    study: Study, names: Sequence[str], records: pa.RecordBatch, rows: np.ndarray
) -> np.ndarray:
    """For each of these rows, whether the file left open the unit of a field behind these variables."""
    if records.schema.get_field_index("assumed") < 0 or records["assumed"].null_count == records.num_rows:
        return np.zeros(len(rows), bool)
    fields = uses.fields_behind(study, names)
    distinct = pc.dictionary_encode(records["assumed"].take(rows), null_encoding="encode")
    is_assumed = [not fields.isdisjoint((text or "").split()) for text in distinct.dictionary.to_pylist()]
    return np.array(is_assumed)[distinct.indices.to_numpy()]
