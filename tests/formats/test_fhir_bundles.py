"""Transaction Bundles, as an app sends one for each visit. Every resource here is synthetic."""

import json
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.helpers import take
from tests.formats.making import picked


def placeholders(_):
    return lambda place: f"urn:uuid:entry-{place}"


def fresh(number):
    return lambda place: UUID(int=10 * number + place).urn


def copied(_):
    return fresh(0)


def bundle(urn, woman, systolic, day=2, by="identifier", clinic="K01"):
    def named(value):
        return {"id": value} if by == "id" else {"identifier": [{"system": "anc", "value": value}]}

    hers = {"subject": {"reference": urn(3)}}
    resources = [
        {
            "resourceType": "Observation",
            "code": {"coding": [{"code": "8480-6"}]},
            "encounter": {"reference": urn(1)},
            "effectiveDateTime": f"2026-03-0{day}",
            "valueQuantity": {"value": systolic},
        }
        | hers,
        {"resourceType": "Encounter", "serviceProvider": {"reference": urn(2)}} | hers,
        {"resourceType": "Organization"} | named(clinic),
        {"resourceType": "Patient", "birthDate": f"{2026 - int(woman)}-01-01"} | named(woman),
    ]
    entries = [{"fullUrl": urn(place), "resource": one} for place, one in enumerate(resources)]
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}


@given(
    st.lists(st.tuples(st.sampled_from(["21", "32", "43"]), st.integers(1, 2)), min_size=1, max_size=6),
    st.sampled_from([placeholders, fresh]),
    st.sampled_from(["id", "identifier"]),
    st.sampled_from([list, tuple]),
)
def test_each_reading_stays_with_its_woman_her_day_and_her_clinic(visits, urns, by, files):
    bundles = [
        bundle(urns(number), woman, 150 + number, day, by, clinic=f"K{woman}")
        for number, (woman, day) in enumerate(visits)
    ]
    system = "anc|" if by == "identifier" else ""
    found = [
        (int(systolic), subject, age, facility, day[:10])
        for subject, age, facility, day, readings in picked(
            "subject_id age _facility observed_at systolic_bp", files(bundles)
        )
        for systolic in readings.split("|")
    ]
    assert sorted(found) == [
        (150 + number, system + woman, woman, f"{system}K{woman}", f"2026-03-0{day}")
        for number, (woman, day) in enumerate(visits)
    ]


@pytest.mark.parametrize("by", ["id", "identifier"])
def test_uuids_that_were_copied_from_an_example_do_not_make_one_woman_of_two(by):
    bundles = [
        bundle(copied(0), "21", 170, by=by, clinic="K1"),
        bundle(copied(0), "32", 110, by=by, clinic="K2"),
    ]
    found = picked("age systolic_bp _facility", bundles)
    assert [(age, systolic, at[-2:]) for age, systolic, at in found] == [
        ("21", "170", "K1"),
        ("32", "110", "K2"),
    ]


def test_copied_uuids_lose_none_of_her_readings():
    bundles = [bundle(copied(0), "21", 170, day=1), bundle(copied(0), "21", 110, day=2)]
    assert picked("systolic_bp", bundles) == [("170|110",)]


def test_a_placeholder_names_no_visit_and_a_uuid_does():
    keys = "record_id _names_visit"
    assert picked(keys, bundle(placeholders(0), "21", 170)) == [("anc|21", False)]
    assert picked(keys, bundle(fresh(0), "21", 170)) == [(str(UUID(int=1)), True)]


@pytest.mark.parametrize("value", ["0000", "N/A", "unknown", "21"])
def test_an_identifier_that_is_a_blank_or_shared_names_no_one(value):
    first, second = (bundle(fresh(number), "21", 110 + number) for number in (1, 2))
    for one in (first, second):
        one["entry"][3]["resource"]["identifier"][0]["value"] = value
    bundles = first | {"entry": first["entry"] + second["entry"]} if value == "21" else [first, second]
    assert picked("subject_id", bundles) == [(str(UUID(int=13)),), (str(UUID(int=23)),)]


def test_an_erasure_under_her_address_still_finds_her():
    [record], _ = take(bundle(fresh(0), "21", 170))
    assert json.loads(record["_former_key"])["subject_id"] == str(UUID(int=3))
