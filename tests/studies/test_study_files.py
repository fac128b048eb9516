import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from screenline.errors import Refused
from screenline.scoring.wording import problems, reasons
from screenline.studies.checks import check
from screenline.studies.conditions import condition
from screenline.studies.findings import problems_in
from screenline.studies.loading import load_study, parse_study
from tests.studies.helpers import RELEASED

STUDY = """
name = "tiny"
[scales.item]
range = [1, 4]
whole = true
[fields]
a = { scale = "item" }
b = { scale = "item", answers = { 4 = "always" } }
c = { scale = "item" }
weight = { unit = "kg", range = [30, 200] }
home = { choices = ["rural", "urban"] }
[derived]
total = { sum = ["a", "b", "c"], reversed = ["b"], fill = 1 }
band = { of = "total", cuts = [6], choices = ["few", "many"] }
[[rules]]
review = { name = "many", when = "total >= 9 and home == 'rural'" }
[outcomes.ill]
"""


def checked(*rows):
    study = parse_study(STUDY)
    return check(study, pa.RecordBatch.from_pylist(rows, pa.schema(dict.fromkeys(study.fields, pa.string()))))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("whole = true", "hole = true", "unknown field `hole`"),
        ('name = "tiny"', 'name = "tiny"\nformat = 3', "format 3"),
        ('name = "tiny"', "name = ", "line 2"),
        ("total >= 9", "totl >= 9", "totl, which is no field"),
        ("total >= 9", "__import__('os')", "cannot read the condition"),
        ("'rural'", "'town'", "must compare home with one of"),
        ("[30, 200]", "[200, 30]", "runs backwards"),
        ('"a", "b", "c"', '"a", "b", "home"', "not numbers"),
        ("cuts = [6]", "cuts = [6, 9]", "one choice more"),
        ('name = "tiny"', 'name = "tiny"\nrequired = [["a", "z"]]', 'requires "z"'),
        ("fill = 1", 'key_items = ["weight"]', "key item that it does not sum"),
        ("[outcomes.ill]", '[checklists.signs]\nfields = ["home"]', "no field with the choices no and yes"),
        ("weight =", "record_id =", "record_id is taken"),
        ('a = { scale = "item" }', 'a = { scale = "x" }', 'scale "x"'),
    ],
)
def test_a_faulty_study_is_refused_with_its_cause(old, new, cause):
    with pytest.raises(Refused, match=cause):
        parse_study(STUDY.replace(old, new))


def test_only_what_can_change_a_result_changes_the_version():
    version = parse_study(STUDY).version
    assert parse_study(f"# a remark\n{STUDY}recipe = {{ folds = 3 }}").version == version
    assert parse_study(STUDY.replace(">= 9", ">= 10")).version != version


def test_a_total_reverses_and_fills_its_items_and_says_so():
    found = checked({"a": "4", "b": "1", "c": "3"}, {"a": "4", "c": "3"}, {"a": "4"})
    np.testing.assert_array_equal(found.columns["total"].value, [11, 10.5, np.nan])
    np.testing.assert_array_equal(found.columns["b"].value, [1, 1.5, np.nan])
    said = [problems(parse_study(STUDY), problems_in(row)) for row in found.problems.items().json.to_pylist()]
    assert said == ["", "b had no answer and was filled in as 1.5, from the other items' mean", ""]


def test_a_band_is_known_once_the_answers_prove_it():
    np.testing.assert_array_equal(checked({"a": "4"}, {"a": "2"}).columns["band"].value, [1, np.nan])


@given(
    items=st.tuples(*[st.sampled_from("1234")] * 3),
    blank=st.sets(st.sampled_from("abc")),
    operator=st.sampled_from(["<", "<=", ">", ">=", "==", "!="]),
    limit=st.integers(2, 13),
)
def test_what_some_answers_prove_all_of_them_bear_out(items, blank, operator, limit):
    whole = dict(zip("abc", items, strict=True))
    columns = checked(whole, whole | dict.fromkeys(blank)).columns
    on_all, on_some = condition(f"total {operator} {limit}").holds(columns)
    assert on_all == eval(f"{items[0]} + 5 - {items[1]} + {items[2]} {operator} {limit}")
    assert on_all or not on_some


def test_reasons_name_the_weightiest_answers_with_their_values():
    row = {"a": "2", "b": "4", "c": "1", "weight": "91.5", "home": "rural"}
    columns = {name: column for name, column in checked(row, row).columns.items() if name in row}
    weights = np.array([[0.001, -0.2, 0.1, 0.3, -0.1], [0, 0, 0, 0, 0]])
    assert reasons(parse_study(STUDY), columns, np.ones(2, bool), weights).to_pylist() == [
        "Raises risk: weight 91.5 kg; c: 1. Protects: b: 4 (always); home: rural.",
        "No answer stands out.",
    ]


def test_a_rule_keeps_its_id_through_a_new_name_threshold_or_level():
    [rule] = parse_study(STUDY).rules
    for old, new in (('name = "many"', 'name = "lots"'), (">= 9", "> 10"), ("review =", "urgent =")):
        assert parse_study(STUDY.replace(old, new)).rules[0].id == rule.id
    assert parse_study(STUDY.replace(">= 9", "<= 9")).rules[0].id != rule.id


def test_the_first_release_keeps_its_version_and_its_rules_go_on_under_their_ids():
    released, today = load_study(RELEASED / "study.toml"), load_study("maternal-vitals")
    assert f'"{released.version}"' in (RELEASED / "results.json").read_text()
    names = {rule.id: rule.urgent.name for rule in today.rules if rule.urgent}
    assert {rule.id: rule.urgent.name for rule in released.rules}.items() <= names.items()
    assert [rule.id for rule in load_study("recurrent-anxiety").rules] == [
        "phq9:above",
        "gad7_total:above",
        "phq9_total:above",
    ]


def test_the_two_studies_with_the_same_scales_have_the_same_fields_and_rules():
    only_rules, with_model = load_study("phq-gad"), load_study("recurrent-anxiety")
    assert only_rules.rules == with_model.rules
    assert all(with_model.fields[name] == field for name, field in only_rules.fields.items())
    assert all(with_model.derived[name] == total for name, total in only_rules.derived.items())
