import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fhir.resources.R4B.bundle import Bundle
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from screenline.formats.writers import excel
from screenline.formats.writers.results import FORMATS, encode
from screenline.formats.writers.spreadsheets import guarded
from screenline.scoring.results import KEYS
from screenline.scoring.wording import RESULT

SCORED = {
    "outcome": "risk",
    "flag": "none",
    "status": "scored",
    "risk": "mid",
    "probability": 0.23,
    "reasons": "Why.",
}
ROWS = [
    SCORED
    | {
        "record_id": "007",
        "subject_id": "p 1",
        "observed_at": "2026-03-02T10:00:00",
        "contributions": {"age": 0.1},
    },
    {
        "record_id": "=1+1",
        "outcome": "risk",
        "flag": "urgent",
        "status": "invalid",
        "alerts": "fever (39 °C)",
    },
    SCORED
    | {"record_id": "c", "subject_id": "p2", "observed_at": "2026-03-02T10:00:00+00:00", "flag": "review"},
]
BATCH = pa.RecordBatch.from_pylist(ROWS, pa.schema([*((key, pa.string()) for key in KEYS), *RESULT]))


def written(format, batches=(BATCH[:1], BATCH[:0], BATCH[1:])):
    return b"".join(encode(batches, format))


def test_csv_has_one_header_and_no_formula():
    rows = list(csv.DictReader(io.StringIO(written("csv").decode())))
    assert [row["record_id"] for row in rows] == ["007", "'=1+1", "c"]
    assert (rows[1]["probability"], "contributions" in rows[0]) == ("", False)


def test_excel_puts_the_worst_first_in_colour_and_as_text():
    rows = list(openpyxl.load_workbook(io.BytesIO(written("xlsx"))).active)[1:]
    assert [(row[0].value, row[0].data_type) for row in rows] == [("=1+1", "s"), ("c", "s"), ("007", "s")]
    assert len({row[4].fill.fgColor.rgb for row in rows}) == 3


def test_what_a_sheet_cannot_hold_goes_on_the_next(monkeypatch):
    monkeypatch.setattr(excel, "SHEET_ROWS", 2)
    assert [sheet.max_row for sheet in openpyxl.load_workbook(io.BytesIO(written("xlsx")))] == [3, 2]


def test_json_and_parquet_hold_the_contributions():
    rows = json.loads(written("json"))
    assert [row["contributions"] for row in rows] == [{"age": 0.1}, None, None]
    assert rows == list(map(json.loads, written("ndjson").splitlines()))
    read_back = pq.read_table(io.BytesIO(written("parquet"))).to_pylist()
    assert read_back == [row | {"findings": []} for row in BATCH.to_pylist()]


def test_risk_assessments_are_valid_and_in_percent():
    entries = Bundle.model_validate_json(written("fhir")).entry
    scored, unscored, _ = (entry.resource.prediction[0] for entry in entries)
    assert (scored.probabilityDecimal, scored.qualitativeRisk.coding[0].code) == (23, "moderate")
    assert (unscored.probabilityDecimal, unscored.qualitativeRisk) == (None, None)
    assert entries[1].resource.code.text == "urgent"
    assert len({entry.fullUrl for entry in entries}) == 3


def test_every_format_copes_with_no_results():
    empty = {format: written(format, []) for format in FORMATS}
    assert (json.loads(empty["json"]), empty["ndjson"], empty["csv"].count(b"\n")) == ([], b"", 1)
    assert Bundle.model_validate_json(empty["fhir"]).entry is None
    assert len(pq.read_table(io.BytesIO(empty["parquet"]))) == 0
    assert openpyxl.load_workbook(io.BytesIO(empty["xlsx"])).active.max_row == 1


def test_the_first_batch_sets_the_columns():
    assert (
        json.loads(written("json", [BATCH[:1], BATCH[1:].drop_columns("subject_id")]))[2]["subject_id"]
        is None
    )


def test_only_csv_for_a_spreadsheet_has_a_byte_order_mark():
    assert b"".join(encode([BATCH], "csv", for_spreadsheet=True)) == b"\xef\xbb\xbf" + written("csv")
    assert written("csv").startswith(b"record_id,")


@pytest.mark.parametrize("outcome", [None, ""])
def test_every_format_writes_a_checked_result_with_its_notes(outcome):
    result = {
        "record_id": "a",
        "subject_id": "urn:anc|2026/17",
        "outcome": outcome,
        "flag": "none",
        "status": "checked",
    }
    batch = pa.RecordBatch.from_pylist([result | {"notes": "measure again"}], BATCH.schema)
    files = {format: written(format, [batch]) for format in FORMATS}
    assert all(
        b"checked" in files[text] and b"measure again" in files[text]
        for text in ("csv", "json", "ndjson", "fhir")
    )
    assert pq.read_table(io.BytesIO(files["parquet"]))["notes"].to_pylist() == ["measure again"]
    assert "measure again" in list(openpyxl.load_workbook(io.BytesIO(files["xlsx"])).active.values)[1]
    assessment = Bundle.model_validate_json(files["fhir"]).entry[0].resource
    assert (assessment.prediction, assessment.subject.identifier.value) == (None, "2026/17")


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(st.text(min_size=1) | st.sampled_from(["<a>&", " _x000D_ ", "a\r\nb", "\x01", "=1"]), min_size=1)
)
def test_any_text_comes_back_from_excel_as_it_was(texts):
    batch = pa.record_batch(
        {"record_id": texts, "flag": ["none"] * len(texts), "probability": [1e-7] * len(texts)}
    )
    book = CalamineWorkbook.from_filelike(io.BytesIO(written("xlsx", [batch])))
    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:] == [
        [text, "none", 1e-7] for text in texts
    ]


@given(st.lists(st.none() | st.text("=a é", max_size=3), max_size=8), st.integers(0, 8))
def test_a_formula_is_found_in_any_part_of_a_column(texts, start):
    expected = [f"'{text}" if text and text[0] == "=" else text for text in texts[start:]]
    assert guarded(pa.array(texts, pa.string())[start:]).to_pylist() == expected
