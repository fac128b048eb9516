"""What must hold for any input at all. Thresholds are written out here, apart from the study files."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.models.bundle import shipped_models
from screenline.scoring import wording
from screenline.scoring.scorer import Scorer
from screenline.store.engine.encoding import pack_results, unpack_results
from screenline.studies.checks import check
from screenline.studies.loading import load_study, shipped_studies
from tests.studies.helpers import VITALS, WELL, records, results, woman

# For each measurement: a healthy value, what is possible, and the values at and around which something changes.
MEASURED = {
    "systolic_bp": (112, 30, 300, [80, 90, 140, 160]),
    "diastolic_bp": (72, 20, 200, [90, 110]),
    "blood_sugar": (5, 0.3, 45, [3, 3.5, 11.1, 16.7]),
    "fasting_glucose": (4.4, 0.3, 45, [3, 3.5, 5.1, 7, 16.7]),
    "body_temp": (36.8, 25, 45, [35, 38]),
    "heart_rate": (76, 20, 250, [50, 60, 100, 115, 120]),
    "fetal_heart_rate": (140, 0, 250, [100, 180]),
    "haemoglobin": (12, 1, 22, [7, 10, 11]),
    "oxygen_saturation": (98, 40, 100, [92]),
}
LEVEL_OF = {
    "systolic_bp": lambda x: 2 if x < 80 or x >= 160 else x < 90 or x >= 140,
    "diastolic_bp": lambda x: 2 if x >= 110 else x >= 90,
    "blood_sugar": lambda x: 2 if x < 3 or x >= 16.7 else x < 3.5 or x >= 11.1,
    "fasting_glucose": lambda x: 2 if x < 3 or x >= 16.7 else x < 3.5 or x >= 5.1,
    "body_temp": lambda x: 2 * (x < 35 or x >= 38),
    "heart_rate": lambda x: 2 if x < 50 or x > 120 else x < 60 or x > 115,
    "fetal_heart_rate": lambda x: 2 * (x < 100 or x > 180),
    "haemoglobin": lambda x: 2 if x < 7 else x < 10,
    "oxygen_saturation": lambda x: 2 * (x < 92),
}
"""2 is urgent, and 1 review."""
DANGER_SIGNS = [
    *("vaginal_bleeding", "convulsions", "fever", "severe_headache", "visual_disturbance", "severe_vomiting"),
    *("severe_pain", "severe_abdominal_pain", "central_cyanosis", "looks_very_ill", "unconscious", "labour"),
    "imminent_delivery",
]
JUNK = st.sampled_from(["", "high", "nan", "inf", "1e999", "1_0", "-5", "999", "{age}", ">", ">999"])
RULED = (None, "review", "urgent")


def number(name):
    _, lowest, highest, edges = MEASURED[name]
    steps = st.sampled_from([-0.01, 0, 0.01])
    return st.builds(
        lambda edge, step: round(edge + step, 2), st.sampled_from([*edges, lowest, highest]), steps
    )


def cell(name):
    readings = st.lists(st.just(str(MEASURED[name][0])) | number(name).map(str) | JUNK, max_size=3)
    return readings.map(lambda texts: "|".join(texts).rstrip("|") or None)


def visits():
    """A few measurements each, so that one finding does not hide another."""
    names = st.sets(st.sampled_from(list(MEASURED)), max_size=3) | st.just({"systolic_bp", "heart_rate"})
    cells = names.flatmap(lambda some: st.fixed_dictionaries({name: cell(name) for name in sorted(some)}))
    protein = st.sampled_from([None, "none", "+", "++", "trace|+++"])
    return st.builds(lambda some, dipstick: WELL | some | {"urine_protein": dipstick}, cells, protein)


def readings(row, name):
    """By place, with None for what is blank or impossible."""
    _, lowest, highest, _ = MEASURED[name]
    texts = (row.get(name) or "").split("|")
    numbers = [float(text) if text.replace(".", "").isdigit() else None for text in texts]
    return [x if x is not None and lowest <= x <= highest else None for x in numbers]


def demanded(row):
    good = {name: [x for x in readings(row, name) if x is not None] for name in MEASURED}
    levels = [0, *(LEVEL_OF[name](x) for name in MEASURED for x in good[name])]
    hypertension = max(good["systolic_bp"], default=0) >= 140 or max(good["diastolic_bp"], default=0) >= 90
    if "++" in (row["urine_protein"] or ""):
        levels.append(1 + hypertension)
    if min(good["systolic_bp"], default=90) < 90 and max(good["heart_rate"], default=0) > 100:
        levels.append(2)
    pulse = systolic = None
    for place in range(3):
        pulse = [*readings(row, "heart_rate"), None, None][place] or pulse
        systolic = [*readings(row, "systolic_bp"), None, None][place] or systolic
        if pulse and systolic:
            index = Fraction(str(pulse)) / Fraction(str(systolic))
            levels.append((index >= Fraction("1.2")) + (index >= Fraction("1.7")))
    return RULED[max(levels)]


@given(st.lists(visits(), min_size=1, max_size=30))
def test_no_threshold_is_missed_in_any_reading_and_only_a_rule_says_urgent(rows):
    for row, result in zip(rows, results(VITALS, rows), strict=True):
        flag = demanded(row)
        assert result["flag"] == (flag or {"high": "review", None: "unknown"}.get(result["risk"], "none"))
        assert bool(result["alerts"]) == bool(flag)
        if any(row.get(name) and set(readings(row, name)) == {None} for name in MEASURED):
            assert result["opens_work"] and "measure again" in result["problem"]


@pytest.mark.parametrize("name", MEASURED)
def test_a_bound_fires_what_it_proves_and_asks_for_a_measurement_if_it_could_hide_more(name):
    _, lowest, highest, edges = MEASURED[name]
    everything = sorted(
        {round(edge + step, 2) for edge in [*edges, lowest, highest] for step in (-0.01, 0, 0.01)}
    )
    bounds = [(sign, edge) for sign in (">", ">=", "<", "<=") for edge in edges]
    found = results(VITALS, [{name: f"{sign}{edge}"} for sign, edge in bounds], models={})
    for (sign, edge), result in zip(bounds, found, strict=True):
        levels = [
            LEVEL_OF[name](x) for x in everything if lowest <= x <= highest and eval(f"{x}{sign}{edge}")
        ]
        assert result["flag"] == (RULED[min(levels)] or "unknown"), (sign, edge)
        assert result["opens_work"] == (max(levels) > 0), (sign, edge)


def any_cell(field):
    usual = st.sampled_from(field.choices) if field.choices else st.integers(*map(int, field.range)).map(str)
    odd = JUNK | st.none() | usual.map(">={}".format) | usual.map("<{}".format)
    several = st.lists(usual | odd.filter(bool), min_size=2, max_size=3).map("|".join)
    return st.integers(0, 30).flatmap(lambda roll: usual if roll < 29 else odd if roll < 30 else several)


@pytest.mark.parametrize("name", shipped_studies())
@settings(max_examples=30)
@given(data=st.data())
def test_nothing_unassessed_is_low_risk_and_a_row_is_judged_alone(name, data):
    study = load_study(name)
    row = st.fixed_dictionaries({name: any_cell(field) for name, field in study.fields.items()})
    rows = data.draw(st.lists(row, min_size=1, max_size=3))
    found, outcomes = results(study, rows), study.result_outcomes
    assert [result["outcome"] or "" for result in found] == list(outcomes) * len(rows)
    assert found[-len(outcomes) :] == results(study, rows[-1:])
    for result in found:
        if result["flag"] != "unknown":
            assert result["opens_work"] == (result["flag"] != "none")
        if result["status"] == "scored":
            assert 0 <= result["probability"] <= 1 and result["risk"] and result["reasons"]
        else:
            assert result["probability"] is result["risk"] is result["reasons"] is None
            assert result["status"] == "checked" or (result["flag"] != "none" and result["problem"])


@given(st.lists(visits(), max_size=10))
def test_stored_results_are_worded_later_as_they_were_at_once(rows):
    study = load_study(VITALS)
    scorer, batch = Scorer(study, shipped_models(study)), records(study, rows)
    [fresh] = scorer.results(batch)
    stored = unpack_results(pack_results(fresh), study, fresh.model_version, fresh.inputs) if rows else fresh
    later = wording.in_words(study, stored, check(study, batch).columns, batch.select([]))
    later.validate(full=True)
    assert later.equals(scorer.score(batch))


@pytest.mark.parametrize("sign", DANGER_SIGNS)
def test_each_danger_sign_is_urgent_and_a_finding_of_its_own(sign):
    result = woman(**dict.fromkeys(DANGER_SIGNS, "no") | {sign: "no|yes"})
    [finding] = result["findings"]
    assert (result["flag"], finding.rule, finding.equal) == ("urgent", f"{sign}:yes", {sign: 1})


@pytest.mark.parametrize("symptom", ["headache", "epigastric_pain", "dizziness", "vomiting"])
def test_a_symptom_of_pre_eclampsia_is_urgent_only_with_hypertension(symptom):
    assert woman(**{symptom: "yes"})["flag"] == "none"
    assert woman(**{symptom: "yes"}, diastolic_bp="90")["flag"] == "urgent"


def test_an_abnormal_value_is_never_said_to_protect():
    assert "systolic" in woman(systolic_bp="95")["reasons"].partition("Protects")[2]
    for changes in (
        {"systolic_bp": "85"},
        {"systolic_bp": "95|85"},
        {"systolic_bp": "95", "heart_rate": "114"},
    ):
        assert "systolic" not in woman(**changes)["reasons"]
    assert "age" not in woman(age="14")["reasons"].partition("Protects")[2]


def test_answered_items_fire_the_rule_that_they_already_prove():
    [result] = results("recurrent-anxiety", [dict.fromkeys(("gad1", "gad2", "gad3", "gad4"), "3")])
    assert result["alerts"] == "moderate or severe anxiety (GAD-7 at least 12)"


def test_thoughts_of_self_harm_are_urgent_in_someone_who_is_not_eligible():
    [result] = results("recurrent-anxiety", [{"age": "45", "phq9": "2"}])
    assert (result["flag"], result["status"]) == ("urgent", "not_eligible")


def test_a_total_that_contradicts_its_items_is_invalid_and_rules_see_the_higher():
    [result] = results(
        "recurrent-anxiety", [{f"phq{item}": "2" for item in range(1, 10)} | {"phq9_total": "3"}]
    )
    assert result["status"] == "invalid" and "(PHQ-9 18)" in result["alerts"]
    assert result["problem"] == "phq9_total is 3 but its items add up to 18; ask again"
