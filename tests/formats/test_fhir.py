"""FHIR R4. Every resource here is synthetic."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screenline.errors import Refused
from screenline.formats.reading import read
from tests.formats.helpers import ANXIETY, VITALS, as_file, column, take
from tests.formats.making import picked

SBP, DBP, PULSE = "8480-6", "8462-4", "8867-4"
AT_ENCOUNTER = {"encounter": {"reference": "Encounter/e"}}
PATIENT = {"resourceType": "Patient", "id": "p", "birthDate": "1996-01-01"}


def observation(name, code, value, time="10:00", **rest):
    return {
        "resourceType": "Observation",
        "id": name,
        "code": {"coding": [{"code": code}]},
        "subject": {"reference": "Patient/p"},
        "effectiveDateTime": f"2026-03-02T{time}:00+03:00",
        "valueQuantity": value if isinstance(value, dict) else {"value": value},
    } | rest


def test_only_the_newest_version_of_a_resource_counts():
    new, old = ({"lastUpdated": f"2026-03-0{day}T00:00:00Z"} for day in (4, 3))
    void = observation("a", "8480-6", 170, meta=new, status="entered-in-error")
    (record,), summary = take(
        [void, observation("a", "8480-6", 170, meta=old), observation("c", "8867-4", 76)]
    )
    assert (record["systolic_bp"], record["edited_at"].day) == (None, 4)
    assert sum(summary.skipped.values()) == 2


def test_a_void_encounter_or_a_deletion_voids_an_observation():
    resources = [
        {"resourceType": "Encounter", "id": "e", "status": "entered-in-error"},
        observation("a", "8480-6", 170, encounter={"reference": "Encounter/e"}),
        observation("b", "8480-6", 180),
    ]
    entries = [
        *({"resource": resource} for resource in resources),
        {"request": {"method": "DELETE", "url": "Observation/b"}},
    ]
    records, summary = take({"resourceType": "Bundle", "entry": entries})
    assert (records, list(summary.skipped.values())) == ([], [2])


@pytest.mark.parametrize(
    ("quantity", "value"),
    [
        ({"value": 30, "unit": "mg/dl"}, "1.7"),
        ({"value": 1.2, "code": "g/L"}, "6.7"),
        ({"value": 2, "comparator": "<"}, "<2"),
    ],
)
def test_a_quantitys_unit_and_comparator_are_never_ignored(quantity, value):
    assert column("blood_sugar", observation("a", "2339-0", quantity)) == [value]


@pytest.mark.parametrize(("born", "age"), [("1996-02", "30"), ("1996-03", None), ("1996", None)])
def test_a_partial_birth_date_gives_an_age_only_if_it_settles_one(born, age):
    patient = {"resourceType": "Patient", "id": "p", "birthDate": born}
    assert column("age", [patient, observation("a", "8867-4", 76)]) == [age]


def test_a_response_is_read_through_its_groups_and_by_its_words():
    items = [{"linkId": "q2", "answer": [{"valueCoding": {"code": "1", "display": "Not at all"}}]},
             {"linkId": "/69737-5/69734-2", "answer": [{"valueInteger": 3}]}]  # fmt: skip
    response = {"resourceType": "QuestionnaireResponse", "item": [{"linkId": "all", "item": items}]}
    (record,), _ = take(response, ANXIETY, 'columns.gad2 = "q2"')
    assert (record["gad2"], record["gad4"]) == ("0", "3")


def test_fhir_without_the_studys_codes_is_refused():
    with pytest.raises(Refused, match="such as LOINC"):
        take(observation("a", "29463-7", 60))


def test_a_visit_is_one_record_whose_readings_of_one_time_pair_up():
    readings = [
        ("b", SBP, 82, "11:00"),
        ("a", SBP, 120, "08:00"),
        ("c", PULSE, 110, "11:00"),
        ("d", PULSE, 70, "12:00"),
    ]
    (record,), _ = take([observation(*reading) for reading in readings])
    assert (record["systolic_bp"], record["heart_rate"]) == ("120|82", "|110|70")
    assert json.loads(record["_reading_ids"])["systolic_bp"] == [
        "2026-03-02T05:00:00.000Z Observation/a",
        "2026-03-02T08:00:00.000Z Observation/b",
    ]


def test_readings_a_minute_apart_still_pair_up():
    readings = [observation("a", SBP, 82), observation("b", PULSE, 130, "10:01")]
    assert picked("systolic_bp heart_rate", readings) == [("82", "130")]


@given(
    st.lists(
        st.tuples(st.sampled_from([SBP, PULSE]), st.integers(60, 200), st.integers(10, 13), st.booleans()),
        min_size=1,
    )
)
def test_each_reading_stands_under_its_own_id(readings):
    resources = [
        observation(str(n), code, value, f"{hour}:00", status="entered-in-error" if void else "final")
        for n, (code, value, hour, void) in enumerate(readings)
    ]
    with read(VITALS, as_file(resources), removals=set) as reading:
        (record,) = next(reading.batches(10)).to_pylist()
    ids = json.loads(record["_reading_ids"])
    for n, (code, value, _, void) in enumerate(readings):
        name = "systolic_bp" if code == SBP else "heart_rate"
        cells = dict(zip(ids[name], (record[name] or "").split("|"), strict=False))
        (own,) = (one for one in ids[name] if one.endswith(f"/{n}"))
        assert cells.get(own, "") == ("" if void else str(value))
        assert name not in record["_lacks"].split()


def test_a_visit_that_was_all_taken_back_is_a_row_only_if_it_is_stored():
    asked = []

    def stored(ids):
        asked.append(ids)
        return {"old"}

    def ids_of(status):
        visits = [
            observation(name, SBP, 170, status=status, encounter={"reference": f"Encounter/{name}"})
            for name in ("old", "new")
        ]
        with read(VITALS, as_file(visits), removals=stored) as reading:
            return next(reading.batches(10))["record_id"].to_pylist()

    assert (ids_of("final"), asked) == (["old", "new"], [])
    assert (ids_of("entered-in-error"), asked) == (["old"], [["new", "old"]])


def test_the_pages_of_a_visit_share_its_key_and_lack_what_they_do_not_hold():
    encounter = {"resourceType": "Encounter", "id": "e", "period": {"start": "2026-01-05"}}
    (first,), _ = take([PATIENT, encounter, observation("a", PULSE, 76, **AT_ENCOUNTER)])
    (second,), _ = take([observation("b", SBP, 170, **AT_ENCOUNTER)])
    for page in (first, second):
        key = [
            page[name] for name in ("record_id", "subject_id", "observed_at", "_names_visit", "_former_key")
        ]
        assert key == ["e", "p", "2026-03-02", True, None]
    asked = {"age", "systolic_bp", "heart_rate"}
    assert [asked & set(page["_lacks"].split()) for page in (first, second)] == [
        {"systolic_bp"},
        {"age", "heart_rate"},
    ]


def test_each_visit_of_a_file_lacks_its_own_fields():
    other = observation("b", SBP, 170, subject={"reference": "Patient/q"})
    lacks = column("_lacks", [PATIENT, observation("a", PULSE, 76), other])
    assert [{"age", "systolic_bp"} & set(names.split()) for names in lacks] == [{"systolic_bp"}, {"age"}]


def about(*subjects, **rest):
    return [observation(str(n), SBP, 110 + n, subject=subject, **rest) for n, subject in enumerate(subjects)]


def identified(system, value):
    return {"identifier": {"system": system, "value": value}}


@pytest.mark.parametrize(
    "subjects",
    [
        [identified("urn:anc", "2025/17"), identified("urn:anc", "2026/17")],
        [identified("urn:north", "17"), identified("urn:south", "17")],
        [identified("urn:anc", "17"), {"reference": "Patient/17"}],
        [
            {"reference": "Patient?identifier=urn:anc|2025/17"},
            {"reference": "Patient?identifier=urn:anc|2026/17"},
        ],
        [
            {"reference": "https://north.example/Patient/17"},
            {"reference": "https://south.example/Patient/17"},
        ],
    ],
)
def test_two_women_are_never_one(subjects):
    records, _ = take(about(*subjects))
    assert [record["systolic_bp"] for record in records] == ["110", "111"]
    assert records[0]["subject_id"] != records[1]["subject_id"]
    assert json.loads(records[0]["_former_key"]) == {
        "record_id": "17",
        "subject_id": "17",
        "observed_at": "2026-03-02",
    }


def test_one_woman_may_be_named_in_several_ways():
    ways = ["Patient/p", "https://north.example/Patient/p", "Patient/p/_history/2"]
    assert picked("subject_id systolic_bp", about(*({"reference": way} for way in ways))) == [
        ("p", "110|111|112")
    ]


def test_an_identifier_finds_its_patients_age():
    patient = PATIENT | {"identifier": [{"system": "urn:anc", "value": "17"}]}
    assert picked("subject_id age", [patient, *about(identified("urn:anc", "17"))]) == [("urn:anc|17", "30")]


def test_a_contained_patient_belongs_to_its_resource():
    first, second = about({"reference": "#p"}, {"reference": "#p"})
    resources = [
        first | {"contained": [PATIENT]},
        second | {"contained": [PATIENT | {"birthDate": "2006-01-01"}]},
    ]
    assert picked("age systolic_bp", resources) == [("30", "110"), ("20", "111")]
    known = PATIENT | {"identifier": [{"system": "urn:anc", "value": "17"}]}
    assert picked("age systolic_bp", about({"reference": "#p"}, {"reference": "#p"}, contained=[known])) == [
        ("30", "110|111")
    ]


def test_a_reports_contained_observations_are_read():
    report = {"resourceType": "DiagnosticReport", "id": "r", "contained": [observation("a", "718-7", 6.5)]}
    assert column("haemoglobin", report) == ["6.5"]


def coded(system, code, value=172, **rest):
    return observation("a", "", value) | {"code": {"coding": [{"system": system, "code": code} | rest]}}


@pytest.mark.parametrize(
    "resource",
    [
        coded("http://loinc.org", "8459-0"),
        coded("http://snomed.info/sct", "271649006"),
        coded("https://cielterminology.org", "5085"),
        coded("", "5085" + "A" * 32),
        coded("urn:ours", "v1", display="Systolic blood pressure"),
    ],
)
def test_a_vital_is_found_by_any_of_its_codes(resource):
    assert column("systolic_bp", resource) == ["172"]


def test_codes_that_are_not_read_are_listed():
    urine = coded("http://loinc.org", "2350-7", 20, display="Glucose") | {"id": "u"}
    (record,), summary = take([observation("b", PULSE, 76), coded("urn:ours", "5085"), urine])
    assert (record["systolic_bp"], record["blood_sugar"]) == (None, None)
    assert summary.unread["code"] == ["5085", "2350-7 Glucose"]
    assert "2350-7" in summary.warnings[0]


@pytest.mark.parametrize(
    "unit", ["/min", "1/min", "min-1", "{beats}/min", "{H.B.}/min", "{beat}.min-1", "beats/minute"]
)
def test_a_rate_is_read_in_any_of_its_spellings(unit):
    assert column("heart_rate", observation("a", PULSE, {"value": 130, "code": unit})) == ["130"]


@pytest.mark.parametrize("code", ["85354-9", "55284-4"])
def test_a_pressure_may_be_sent_as_text(code):
    panel = observation("a", code, {}, valueString="170/110 mmHg")
    assert picked("systolic_bp diastolic_bp", panel) == [("170", "110")]


@pytest.mark.parametrize(
    "item",
    [
        {"definition": "http://loinc.org/q/44249-1#44260-8"},
        {"definition": "http://loinc.org/44260-8"},
        {"text": "Thoughts that you would be better off dead, or of hurting yourself in some way"},
    ],
)
def test_an_item_is_found_by_its_definition_or_its_wording(item):
    items = [{"linkId": "9", "answer": [{"valueCoding": {"code": "LA6571-9"}}]} | item]
    assert column("phq9", {"resourceType": "QuestionnaireResponse", "item": items}, ANXIETY) == ["3"]


@pytest.mark.parametrize(
    ("code", "text"), [("85354-9", "170/110 (rpt 165/112)"), (SBP, "170, 165"), (PULSE, "120-130")]
)
def test_a_text_with_two_readings_has_an_id_for_each(code, text):
    (record,), _ = take(observation("a", code, {}, valueString=text))
    for name, ids in json.loads(record["_reading_ids"]).items():
        assert len(set(ids)) == len(record[name].split("|")) == 2


@pytest.mark.parametrize(
    ("text", "halves"), [("/110", (None, "110")), ("170/", ("170", None)), ("170", ("170", None))]
)
def test_half_a_pressure_is_read(text, halves):
    assert picked("systolic_bp diastolic_bp", observation("a", "85354-9", {}, valueString=text)) == [halves]


def test_a_range_or_a_ratio_is_never_taken_for_a_blank():
    assert column("systolic_bp", observation("a", SBP, {}, valueRange={"low": {"value": 170}})) == [">=170"]
    ratio = {"numerator": {"value": 170}, "denominator": {"value": 110}}
    assert picked("systolic_bp diastolic_bp", observation("a", "85354-9", {}, valueRatio=ratio)) == [
        ("170", "110")
    ]


def test_a_response_may_list_danger_signs():
    answers = [
        {"valueCoding": {"code": "x", "display": sign}} for sign in ("Convulsions", "Vaginal bleeding")
    ]
    response = {
        "resourceType": "QuestionnaireResponse",
        "item": [{"linkId": "1", "text": "Danger signs", "answer": answers}],
    }
    assert picked("convulsions vaginal_bleeding fever", response) == [("yes", "yes", "no")]


def test_the_pulse_of_a_fetus_is_not_the_mothers():
    fetus = {"focus": [{"reference": "Patient/fetus"}]}
    resources = [observation("a", PULSE, 140, **fetus), observation("b", "55283-6", 90, **fetus)]
    assert picked("heart_rate fetal_heart_rate", resources) == [(None, "90")]


def concept(code):
    return {"coding": [{"code": code}]}


def convulsions(**rest):
    code = {"coding": [{"system": "http://snomed.info/sct", "code": "91175000"}]}
    return {
        "resourceType": "Condition",
        "id": "a",
        "code": code,
        "subject": {"reference": "Patient/p"},
    } | rest


@pytest.mark.parametrize(
    ("said", "value", "warnings"),
    [
        ({}, "yes", 0),
        ({"category": [concept("encounter-diagnosis")], "clinicalStatus": concept("resolved")}, "yes", 0),
        ({"verificationStatus": concept("refuted")}, None, 0),
        ({"category": [concept("problem-list-item")]}, None, 1),
        ({"clinicalStatus": concept("resolved")}, None, 1),
        ({"clinicalStatus": "active"}, None, 1),
        ({"encounter": {}}, None, 1),
    ],
)
def test_a_sign_that_is_diagnosed_at_a_visit_is_read_and_one_of_the_past_is_a_warning(said, value, warnings):
    [record], summary = take(
        [observation("a", PULSE, 76, **AT_ENCOUNTER), convulsions(**AT_ENCOUNTER | said)]
    )
    assert (record["convulsions"], record["heart_rate"], record["observed_at"]) == (value, "76", "2026-03-02")
    assert len(summary.warnings) == warnings
