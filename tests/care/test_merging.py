from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screenline.care.merging import BLANK, Cell, Statement, Visit, merge
from screenline.care.visit_dates import are_isolated

FIELDS = st.sampled_from(["systolic_bp", "body_temp", "blood_sugar"])
CELLS = st.sampled_from([None, "1", "2", "3|4"]).map(Cell)
READINGS = st.dictionaries(st.sampled_from("abcd"), st.sampled_from(["120", "170"]), min_size=1)


def merged(statements):
    visit = Visit()
    for statement in statements:
        visit = merge(visit, statement).visit
    return visit


@given(st.lists(st.dictionaries(FIELDS, CELLS), max_size=5), st.randoms())
def test_each_fields_newest_word_holds_in_any_order(said, random):
    statements = [Statement(cells, (time, time), time) for time, cells in enumerate(said)]
    random.shuffle(statements)
    newest = {name: cell for cells in said for name, cell in cells.items()}
    assert merged(statements).cells == {name: cell for name, cell in newest.items() if cell != BLANK}


@given(READINGS, st.lists(st.sets(st.sampled_from("abcd")), max_size=4), st.randoms())
def test_readings_with_ids_add_up_however_they_are_paged(readings, pages, random):
    pages = [sorted(page & readings.keys()) for page in pages] + [[name] for name in readings]
    statements = [
        Statement(
            {"systolic_bp": Cell("|".join(map(readings.get, page)), reading_ids=tuple(page))},
            (time, time),
            time,
        )
        for time, page in enumerate(filter(None, pages))
    ]
    random.shuffle(statements)
    assert merged(statements).text("systolic_bp") == "|".join(readings[name] for name in sorted(readings))


@pytest.mark.parametrize(
    ("first", "then", "another"),
    [
        ({"subject_id": "p"}, {"subject_id": "q"}, True),
        ({"subject_id": "p", "age": "20"}, {"subject_id": "p", "age": "40", "body_temp": "37"}, False),
        ({"age": "20", "body_temp": "39"}, {"age": "40", "body_temp": "37"}, True),
        ({"age": "20", "body_temp": "39"}, {"age": "40", "haemoglobin": "11"}, False),
        ({"age": "20", "body_temp": "39"}, {"age": "21", "body_temp": "37"}, False),
        ({"age": "325", "body_temp": "39"}, {"age": "25", "body_temp": "37"}, False),
        ({"age": "52", "body_temp": "37"}, {"age": "25", "body_temp": "37"}, False),
        ({}, {"subject_id": "p"}, False),
    ],
)
def test_who_is_another_person(first, then, another):
    one, other = (
        Statement({name: Cell(text) for name, text in cells.items()}, (n, n), n)
        for n, cells in enumerate((first, then))
    )
    assert merge(merged([one]), other).another_person == another


@pytest.mark.parametrize(
    ("old", "new", "recent", "isolated"),
    [
        (1, 2, 1, True),
        (1, 1, 500, True),
        (8, 300, 292, True),
        (1, 1, 0, False),
        (3, 6, 3, False),
        (30, 300, 270, False),
    ],
)
def test_a_few_old_dates_among_recent_ones_are_slips_and_many_are_a_backfill(old, new, recent, isolated):
    assert are_isolated(Counter(new_but_old=old, new=new, recent=recent)) == isolated
