import json

import msgspec
import pytest

from screenline.errors import Refused
from screenline.formats.mapping import load_mapping
from screenline.formats.reading import read
from tests.formats.helpers import ANXIETY, EXAMPLES, VITALS, column, take, values

FIRST_IDS = {
    "redcap-raw.csv": "101/1",
    "redcap-labels.csv": "101/1",
    "odk-central.csv": "uuid:fe1b1434-3b10-4980-950c-aef9618a9261",
    "kobo.csv": "uuid:bc1dd3d8-d74e-4826-8826-6838ddec9d4f",
    "kobo.xlsx": "uuid:bc1dd3d8-d74e-4826-8826-6838ddec9d4f",
    "dhis2-events.csv": "yzxk8Emrkfe",
    "dhis2-events.json": "yzxk8Emrkfe",
    "fhir-bundle.json": "enc-7001",
    "fhir-bulk.ndjson": "enc-7001",
    "fhir-questionnaires.json": "a1",
}
DHIS2 = 'columns = { age = "AGE", heart_rate = "PULSE" }'


@pytest.mark.parametrize("mapped", [True, False])
@pytest.mark.parametrize("name", FIRST_IDS)
def test_each_export_gives_its_expected_records_and_no_names(exports, name, mapped):
    study = ANXIETY if "questionnaires" in name else VITALS
    path = (EXAMPLES / "mappings" / name).with_suffix(".toml")
    mapping = load_mapping(path) if path.exists() and (mapped or "dhis2" in name) else None
    with read(study, exports / name, mapping) as reading:
        records = next(reading.batches(100)).to_pylist()
    expected, _ = take((exports / f"expected-{study.name}.csv").read_bytes(), study)
    assert [[r[field] for field in study.fields] for r in records] == [
        [r[f] for f in study.fields] for r in expected
    ]
    assert records[0]["record_id"] == FIRST_IDS[name]
    assert len({record["record_id"] for record in records}) == len(records)
    kept = str(records) + msgspec.json.encode(reading.summary).decode()
    assert not any(private in kept for private in ("Quorrin", "Ulmesh", "2001-06-14", "clinic_two"))


def test_bulk_fhir_may_come_as_a_file_for_each_type(exports):
    lines = (exports / "fhir-bulk.ndjson").read_text().splitlines()
    kinds = ("Observation", "Patient", "Encounter")
    files = tuple(
        "\n".join(line for line in lines if json.loads(line)["resourceType"] == kind) for kind in kinds
    )
    assert values(files) == values("\n".join(lines))


@pytest.mark.parametrize(
    ("header", "good", "rejected"),
    [
        ("KEY,SubmissionDate,ReviewState", "k1,,hasIssues", "k2,,rejected"),
        ("meta/rootUuid,_uuid,_validation_status", "k1,new,", "k2,x,validation_status_not_approved"),
        ("_id,_uuid,_submission_time,_validation_status", "k1,new,,Approved", "k2,x,,Not Approved"),
    ],
)
def test_rejected_submissions_are_counted_and_not_scored(header, good, rejected):
    records, summary = take(f"{header},age\n{good},27\n{rejected},28\n")
    assert [record["record_id"] for record in records] == ["k1"]
    assert summary.skipped == {"rejected": 1}


def test_dhis2_rows_are_pivoted_and_deleted_events_counted():
    rows = [
        "e1,s,false,AGE,27",
        "e2,s,true,AGE,30",
        "e3,s,false,PULSE,80",
        "e2,s,true,PULSE,70",
        "e1,s,false,PULSE,76",
    ]
    text = "\n".join(["event,programStage,deleted,dataElement,value", *rows, "e1,s,false,PULSE,130"])
    assert values(text, mapping=DHIS2) == ["e1,27,,,,,76", "e3,,,,,,80", "e1,,,,,,130"]
    assert take(text, mapping=DHIS2)[1].skipped == {"deleted": 1}


@pytest.mark.parametrize(
    ("pager", "more"),
    [({"page": 1, "pageSize": 50}, False), ({"page": 1, "pageSize": 1}, True), ({"page": 1, "pageCount": 3}, True),
     ({"page": 1, "pageSize": 1, "pageCount": 1}, False), ({"page": 2}, True), ({"nextPage": "..."}, True)],
)  # fmt: skip
def test_one_page_of_several_is_noted(pager, more):
    event = {"event": "e1", "programStage": "s", "dataValues": [{"dataElement": "AGE", "value": "27"}]}
    notes = take({"pager": pager, "events": [event]}, mapping=DHIS2)[1].notes
    assert any("one page" in note for note in notes) == more


def test_redcap_events_share_an_age_but_never_a_measurement():
    text = """study_no,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,age,sbp,glucose,drug
1,enrol,,,27,112,4.8,
1,later,visit,1,,150,,
1,later,visit,2,,,,
1,later,drugs,1,,,,iron
2,enrol,,,30,,,
"""
    assert values(text) == [
        "1/enrol,27,112,,4.8,,",
        "1/later/1,27,150,,,,",
        "1/later/2,27,,,,,",
        "2/enrol,30,,,,,",
    ]
    assert sum(take(text)[1].skipped.values()) == 1


def test_redcap_loses_no_value_of_a_person_without_visits():
    text = "record_id,redcap_repeat_instrument,redcap_repeat_instance,sbp,glucose\n1,,,112,\n1,lab,1,,5\n2,,,170,\n"
    assert values(text) == ["1/1,,112,,5,,", "2,,170,,,,"]


def observation(name, code, value, time="10:00", **rest):
    return {
        "resourceType": "Observation",
        "id": name,
        "code": {"coding": [{"code": code}]},
        "subject": {"reference": "Patient/p"},
        "effectiveDateTime": f"2026-03-02T{time}:00+03:00",
        "valueQuantity": value if isinstance(value, dict) else {"value": value},
    } | rest


def test_a_later_reading_never_hides_an_earlier_one():
    readings = [
        observation("b", "8480-6", 130, "10:30"),
        observation("a", "8480-6", 170),
        observation("c", "8867-4", 76),
    ]
    assert values(readings) == ["p,,170,,,,76", "p,,130,,,,76"]
    assert values([*readings[1:], observation("d", "8867-4", 76, "11:00")]) == ["p,,170,,,,76"]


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
        ({"value": 1.2, "code": "g/L"}, "1.2 g/L"),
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


@pytest.mark.parametrize("mapping", [None, 'columns.record_id = ["woman", "redcap_repeat_instance"]'])
def test_redcap_rows_are_joined_by_their_first_column(mapping):
    text = "woman,redcap_repeat_instance,id,age,sbp\n7,,x1,27,\n7,1,,,112\n"
    assert values(text, mapping=mapping) == ["7/1,27,112,,,,"]


def test_of_two_values_in_one_json_record_neither_is_chosen():
    event = {
        "event": "e1",
        "dataValues": [{"dataElement": "PULSE", "value": value} for value in ("130", "76")],
    }
    assert column("heart_rate", [event], mapping=DHIS2) == ["a list"]


def test_redcap_columns_that_were_moved_give_no_name_or_event_as_the_id():
    assert column("record_id", "redcap_event_name,study_id,pulse\nbase,7,76\n") == ["7/base"]
    with pytest.raises(Refused, match="has no record id"):
        take("full_name,redcap_event_name,pulse\nAnn Lee,base,76\n")


def test_the_further_headers_of_qualtrics_are_no_records():
    rows = [
        "RecordedDate,ResponseId,gad1",
        "Recorded Date,Response ID,How often?",
        '"{""ImportId"":""recordedDate""}","{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}"',
        "2026-03-24 10:00:00,R_1,2",
    ]
    (record,), _ = take("\n".join(rows), ANXIETY)
    assert (record["record_id"], record["observed_at"], record["gad1"]) == ("R_1", "2026-03-24T10:00:00", "2")


def measured(code, value, hour=8, **more):
    return more | {
        "resourceType": "Observation",
        "code": {"coding": [{"code": code}]},
        "subject": {"reference": "Patient/p"},
        "effectiveDateTime": f"2026-03-02T{hour:02}:00:00Z",
        "valueInteger": value,
    }


def test_fhir_readings_of_one_time_stay_together():
    readings = [("8480-6", 120, 8), ("8480-6", 82, 11), ("8867-4", 110, 11), ("8867-4", 70, 12)]
    assert "p,,82,,,,110" in values([measured(*reading) for reading in readings])


def test_the_pulse_of_a_fetus_is_not_the_mothers():
    fetal = measured("8867-4", 140, focus=[{"reference": "Patient/fetus"}])
    assert values([fetal, measured("8480-6", 112)]) == ["p,,112,,,,"]
