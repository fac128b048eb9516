"""Every input gives records or one clear error, and rows in equal rows accounted for."""

import csv
import gzip
import io
import json
from contextlib import suppress

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.errors import Refused
from screenline.formats.reading import read
from screenline.formats.words import CONTROL
from screenline.scoring.preview import preview
from screenline.scoring.scorer import Scorer
from tests.formats.helpers import ANXIETY, CLEAN, MOOD, VITALS, as_file, column, take, workbook

HEADERS = """
id date dob age BP pulse temp_f glucose glucose_unit patient_id updated_at name gad2 phq9 sps1 background
redcap_repeat_instance redcap_event_name event programStage dataElement value deleted screenline_source
screenline_repeat screenline_key records columns data pager resourceType entry resource code coding
valueQuantity component item answer linkId subject reference encounter effectiveDateTime birthDate
"""
NAMES = st.sampled_from(HEADERS.split())
WORDS = st.sampled_from(
    ["", "27", "1,250", "98.6 F", "120/80", "-1e308", "NA", "yes", "01/02/2026", "2026-03-02", "0001-01-01T00:00+05:00",
     "Total", "Observation", "Bundle", "Patient", "QuestionnaireResponse", "8867-4", "true", "mg/dL", '"', "\n"]
)  # fmt: skip
CELLS = WORDS | NAMES | st.text(max_size=8) | st.text("0123456789.,-/ e:T", max_size=12)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | CELLS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=5),
    max_leaves=15,
)
STUDIES = st.sampled_from([VITALS, VITALS, ANXIETY, MOOD])
FRAME = pd.read_csv(io.StringIO(CLEAN))
SAMPLES = [
    CLEAN.encode(),
    gzip.compress(CLEAN.encode(), mtime=0),
    FRAME.to_parquet(),
    workbook(A=[["age"], [27]]),
]


def as_csv(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def sound_or_refused(content, study=VITALS, mapping=None):
    with suppress(Refused):
        records, summary = take(content, study, mapping)
        assert len(records) == summary.received
        keys = {
            tuple(r[name] for name in ("source", "record_id", "numbered", "observed_at", "repeat"))
            for r in records
        }
        assert len(keys) == len(records)
        cells = [cell for record in records for name in study.fields if (cell := record[name])]
        assert all(len(cell) <= 24 and not CONTROL.search(cell) for cell in cells)
    with suppress(Refused), read(study, as_file(content)) as reading:
        report = preview(reading, Scorer(study, {}))
        assert sum(report.counts.values()) == sum(report.flags.values()) == reading.summary.received


@settings(max_examples=150)
@given(
    STUDIES,
    st.lists(NAMES, max_size=6),
    st.lists(st.lists(CELLS, max_size=8), max_size=5),
    st.sampled_from(",;\t"),
)
def test_any_table(study, header, rows, separator):
    sound_or_refused(as_csv([[*header, "age"], *rows], separator), study)


@settings(max_examples=150)
@given(STUDIES, JSON | st.lists(st.dictionaries(NAMES, CELLS | JSON, max_size=6), max_size=3))
def test_any_json(study, document):
    sound_or_refused(json.dumps(document), study)


@given(
    st.sampled_from(["Observation", "Bundle", "QuestionnaireResponse"]),
    st.dictionaries(NAMES, JSON, max_size=2),
)
def test_any_fhir(kind, changes):
    good = {"resourceType": "Observation", "code": {"coding": [{"code": "8867-4"}]}, "valueInteger": 76}
    sound_or_refused([good, good | {"resourceType": kind} | changes])


@settings(max_examples=150)
@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.binary(max_size=4), st.integers(0, 4))
def test_any_damage(sample, where, put, cut):
    place = int(where * len(sample))
    sound_or_refused(sample[:place] + put + sample[place + cut :])


@given(
    st.dictionaries(
        st.sampled_from(["age", "body_temp", "record_id", "observed_at", "birth_date"]),
        st.tuples(NAMES, WORDS, WORDS),
    ),
    CELLS,
)
def test_any_mapping(columns, cell):
    text = json.dumps
    lines = (
        f"columns.{to} = {{ column = {text(c)}, values = {{ {text(a)} = {text(b)} }} }}"
        for to, (c, a, b) in columns.items()
    )
    sound_or_refused(as_csv([["id", "date", "age", "name"], [cell] * 4]), VITALS, "\n".join(lines))


@given(st.lists(st.lists(CELLS, max_size=5), max_size=8), st.sampled_from([1, 200]))
def test_rows_in_equal_rows_accounted_for(rows, copies):
    with suppress(Refused):
        summary = take(as_csv([["record_id", *VITALS.fields], *rows * copies]))[1]
        assert summary.received + sum(summary.skipped.values()) == len(rows) * copies


@given(st.lists(st.integers(300, 450), min_size=1), st.booleans(), st.booleans())
def test_a_temperature_survives_any_unit_and_decimal_mark(tenths, fahrenheit, comma):
    written = [f"{tenth * 0.18 + 32 if fahrenheit else tenth / 10:.2f}" for tenth in tenths]
    text = as_csv([["id", "temp"], *enumerate(written)], ";").replace(".", "," if comma else ".")
    assert column("body_temp", text) == [f"{tenth / 10:g}" for tenth in tenths]
