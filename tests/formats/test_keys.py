from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.errors import Refused
from screenline.formats.chunks import FEW
from screenline.formats.reading import read
from screenline.formats.values import keys
from tests.formats.helpers import ANXIETY, VITALS, as_file, column, take


def dates(*texts, header="date", mapping=None):
    return column(
        "observed_at", f"age;{header}\n" + "".join(f"27;{text}\n" for text in texts), mapping=mapping
    )


@pytest.mark.parametrize("copies", [1, 50])
def test_ids_stay_text(copies):
    ids = column("record_id", "id,age\n" + "007,27\n7,27\n1e3,27\n 1.10\0 ,27\n" * copies)
    assert ids == ["007", "7", "1e3", "1.10"] * copies


ODD_IDS = [*keys.NO_ID, *keys.DITTO, "UNKNOWN", "N/A", " 7", "7.0", "é", "a\0", "1.2E+11", "x" * 1000, None]


@settings(derandomize=True, max_examples=100)
@given(st.sampled_from(ODD_IDS), st.sampled_from(["7", "ANC-2026-0001"]), st.integers(0, 2))
def test_an_odd_id_is_read_alike_among_few_and_among_many(odd, usual, skipped):
    def first_two(count):
        cells = pa.array([" "] * skipped + [usual, odd] + [usual] * count, pa.string())[skipped:]
        try:
            return keys.without_dittos(keys.ids(cells), None)[:2].to_pylist()
        except Refused as refusal:
            return str(refusal)

    assert first_two(FEW) == first_two(0)


def test_a_repeated_id_is_kept_and_counted():
    records, summary = take("id,date,age\na,2026-03-02,27\na,2026-03-09,27\na,2 Mar 2026,28\nb,,29\nb,,29\n")
    assert [record["repeat"] for record in records] == [0, 0, 1, 0, 1]
    assert summary.repeated_ids == 2


def test_the_summary_says_what_a_missing_id_costs():
    summary = take("age\n27\n27\n")[1]
    assert (summary.received, summary.has_ids, summary.repeated_ids) == (2, False, 0)
    assert any("will add those records again" in note for note in summary.notes)


def test_a_persons_id_names_a_visit_only_with_a_date():
    records, _ = take("Patient ID,Visit date,age\np1,2026-03-02,27\np1,,27\n")
    assert [(r["record_id"], r["numbered"], r["subject_id"]) for r in records] == [
        ("p1", False, "p1"),
        ("2", True, "p1"),
    ]


@pytest.mark.parametrize(
    "text",
    ["2026-03-24", "2026/3/24", "20260324", "24/03/2026", "3/24/26", "24.03.2026", "24-Mar-26", "24MAR2026",
     "March 24, 2026", "Tue, 24th March 2026", "46105", "2026-03-24 00:00:00", "1774310400000"],
)  # fmt: skip
def test_dates_in_their_usual_spellings(text):
    assert dates(text) == ["2026-03-24"]


def test_times_have_one_spelling():
    assert set(dates("2026-03-24 14:05", "3/24/2026 2:05 PM", "24/03/2026 2.05 p.m.", "46105.586806")) == {
        "2026-03-24T14:05:00"
    }
    assert set(
        dates("2026-03-24T14:05:00+03:00", "2026-03-24T11:05:00.000Z", "2026/03/24 2:05:00 PM GMT+3")
    ) == {"2026-03-24T11:05:00+00:00"}
    assert column("edited_at", "age,updated_at\n27,2026-03-24T14:05+03:00\n") == [
        datetime(2026, 3, 24, 11, 5, tzinfo=UTC)
    ]


def test_day_and_month_are_never_guessed():
    for texts in (["01/02/2026"], ["01/02/2026", "13/02/2026", "02/13/2026"]):
        with pytest.raises(Refused, match=r"row 2 .* is ambiguous"):
            dates(*texts)
    assert dates("01/02/2026", "13/02/2026")[0] == "2026-02-01"
    assert dates("01/02/2026", "02/13/2026")[0] == "2026-01-02"
    assert dates("01/02/2026", header="Date (dd/mm/yyyy)") == ["2026-02-01"]
    assert dates("01/02/2026", mapping='dates = "month-first"') == ["2026-01-02"]


def test_a_reading_that_lies_in_the_future_is_ruled_out():
    def read_on(today, *texts):
        with read(
            VITALS, as_file("date,age\n" + "".join(f"{text},27\n" for text in texts)), today=today
        ) as reading:
            return next(reading.batches(9))["observed_at"].to_pylist()

    assert read_on(date(2027, 1, 5), "05/01/2027", "03/11/2026") == ["2027-01-05", "2026-11-03"]
    assert read_on(date(2027, 1, 5), "01/05/2027") == ["2027-01-05"]
    # A date that can be read only one way says more than one with a mistyped year.
    assert read_on(date(2027, 1, 5), "01/05/2027", "13/12/2026")[0] == "2027-05-01"
    for today, texts in [
        (date(2027, 5, 1), ["05/01/2027"]),
        (date(2027, 1, 5), ["05/01/2027", "01/04/2027"]),
    ]:
        with pytest.raises(Refused, match="ambiguous") as refusal:
            read_on(today, *texts)
        assert "day-first" in refusal.value.hint
        assert "day-first" not in str(refusal.value)


def test_a_birth_year_of_two_digits_is_in_the_past():
    rows = "".join(f"24/03/26,14/05/{year},2\n" for year in (55, 30, 26))
    assert column("age", f"date,dob,gad2\n{rows}", ANXIETY) == ["70", "95", "99"]


def test_a_mistyped_date_loses_no_record_and_is_reported():
    records, summary = take("id,date,age\na,2026-02-31,27\nb,2026-02-03,27\nc,N/A,27\n")
    assert [record["observed_at"] for record in records] == [None, "2026-02-03", None]
    assert any("in 1 row (first: 2)" in note for note in summary.notes)


@pytest.mark.parametrize(
    ("header", "cells"), [("date", ["31/02/2026", "31/04/2026"]), ("Visit no", ["1", "2"])]
)
def test_undated_visits_in_two_files_do_not_correct_each_other(header, cells):
    first, second, again = (
        column("repeat", f"id,{header},age\na,{cell},27\n") for cell in (*cells, cells[0])
    )
    assert first == again != second


def test_a_date_or_id_of_something_else_is_no_key():
    (record,), _ = take("ID (clinic),Date (LMP),age\nC1,2025-10-01,27\n")
    assert (record["numbered"], record["observed_at"]) == (True, None)


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize(
    ("cell", "cause"), [(b"1.23457E+11", "rounded the ids"), ("Zo\ufffd1".encode(), "not UTF-8")]
)
def test_ids_that_saving_has_spoilt_are_refused(cell, cause, copies):
    with pytest.raises(Refused, match=cause):
        take(b"id,age\n" + (cell + b",27\n") * copies)


def test_age_comes_from_the_birth_date_at_the_visit():
    pairs = [
        "2006-03-05,2026-03-05T01:00+03:00",
        "2006-03-06,2026-03-05",
        "14/6/45,2010-01-01",
        ",2026-03-05",
    ]
    records, summary = take("DOB,date,pulse\n" + "".join(f"{pair},76\n" for pair in pairs))
    assert [record["age"] for record in records] == ["20", "19", "64", None]
    assert "2006" not in str(records)
    assert "age" not in summary.missing
