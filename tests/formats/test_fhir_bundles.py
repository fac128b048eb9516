"""Transaction Bundles, as an app sends one for each visit. Every resource here is synthetic."""

import json
from uuid import NAMESPACE_OID, uuid5

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screenline.errors import Refused
from tests.formats.helpers import take
from tests.formats.making import picked

READING, ENCOUNTER, CLINIC, PATIENT = range(4)
WAYS = ["id", "identifier", "search"]


def placeholders(_=0):
    return lambda place: f"urn:uuid:entry-{place}"


def fresh(number=0):
    return lambda place: uuid5(NAMESPACE_OID, f"{number}.{place}").urn


def bundle(urn, woman, systolic, day=2, by="search", clinic="K01"):
    """`woman` is her age, and her number too."""

    def entry(place, resource, number=None):
        made = {"fullUrl": urn(place), "resource": resource}
        if number:
            resource |= {"id": number} if by == "id" else {"identifier": [{"system": "anc", "value": number}]}
        if number and by == "search":
            made["request"] = {"method": "POST", "ifNoneExist": f"identifier=anc|{number}"}
        return made

    hers = {"subject": {"reference": urn(PATIENT)}}
    reading = {
        "resourceType": "Observation",
        "code": {"coding": [{"code": "8480-6"}]},
        "encounter": {"reference": urn(ENCOUNTER)},
        "effectiveDateTime": f"2026-03-0{day}",
        "valueQuantity": {"value": systolic},
    }
    entries = [
        entry(READING, reading | hers),
        entry(ENCOUNTER, {"resourceType": "Encounter", "serviceProvider": {"reference": urn(CLINIC)}} | hers),
        entry(CLINIC, {"resourceType": "Organization"}, clinic),
        entry(PATIENT, {"resourceType": "Patient", "birthDate": f"{2026 - int(woman)}-01-01"}, woman),
    ]
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}


def part(bundle, place):
    return bundle["entry"][place]["resource"]


def joined(first, second):
    return first | {"entry": first["entry"] + second["entry"]}


def with_convulsion(bundle, recorded):
    links = {name: part(bundle, READING)[name] for name in ("subject", "encounter")}
    condition = {
        "resourceType": "Condition",
        "code": {"coding": [{"system": "http://snomed.info/sct", "code": "91175000"}]},
        "recordedDate": recorded,
    }
    bundle["entry"].append({"fullUrl": "urn:uuid:diagnosis", "resource": condition | links})
    return bundle


@given(
    st.lists(st.tuples(st.sampled_from(["21", "32", "43"]), st.integers(1, 2)), min_size=1, unique=True),
    st.sampled_from([*((placeholders, by) for by in WAYS), (fresh, "id"), (fresh, "search")]),
    st.sampled_from([list, tuple]),
)
def test_each_reading_stays_with_its_woman_her_day_and_her_clinic(visits, way, files):
    urns, by = way
    bundles = [
        bundle(urns(number), woman, 150 + number, day, by, clinic=f"K{number}")
        for number, (woman, day) in enumerate(visits)
    ]
    system = "" if by == "id" else "anc|"
    assert picked("systolic_bp subject_id age _facility observed_at", files(bundles)) == [
        (f"{150 + number}", system + woman, woman, f"{system}K{number}", f"2026-03-0{day}")
        for number, (woman, day) in enumerate(visits)
    ]


@pytest.mark.parametrize("by", ["id", "search"])
def test_uuids_that_were_copied_from_an_example_do_not_make_one_woman_of_two(by):
    bundles = [bundle(fresh(), "21", 170, by=by, clinic="K1"), bundle(fresh(), "32", 110, by=by, clinic="K2")]
    found = [(age, systolic, at[-2:]) for age, systolic, at in picked("age systolic_bp _facility", bundles)]
    assert found == [("21", "170", "K1"), ("32", "110", "K2")]


def test_women_who_cannot_be_told_apart_are_refused():
    copied = [bundle(fresh(), woman, 170, by="identifier") for woman in ("21", "32")]
    in_one_bundle = joined(*(bundle(placeholders(), woman, 170) for woman in ("21", "32")))
    for content in (copied, in_one_bundle):
        with pytest.raises(Refused, match="the same fullUrl"):
            take(content)


@pytest.mark.parametrize(
    ("urn", "keys"),
    [
        (placeholders(), ("anc|21", False)),
        (lambda place: f"urn:uuid:visit-881{place}", ("visit-8811", True)),
        (fresh(), (fresh()(ENCOUNTER).removeprefix("urn:uuid:"), True)),
    ],
)
def test_only_a_placeholder_names_no_visit(urn, keys):
    assert picked("record_id _names_visit", bundle(urn, "21", 170)) == [keys]


def test_women_with_uuids_are_two_even_if_they_share_an_identifier():
    bundles = [bundle(fresh(number), "21", 170, by="identifier") for number in (1, 2)]
    assert len(set(picked("subject_id", bundles))) == 2


@pytest.mark.parametrize(
    "first", [{"value": "PENDING"}, {"value": "000"}, {"value": "H7", "use": "secondary"}]
)
def test_her_official_number_goes_first(first):
    sent = bundle(placeholders(), "21", 170, by="identifier")
    part(sent, PATIENT)["identifier"] = [
        first,
        {"value": "17"} | ({"use": "official"} if "use" in first else {}),
    ]
    assert picked("subject_id", sent) == [("17",)]


@pytest.mark.parametrize(("born", "women"), [("2005-01-01", 1), ("2026-03-01", 2)], ids=["again", "her baby"])
def test_a_number_that_a_bundle_has_twice_is_one_womans_unless_the_births_differ(born, women):
    first, second = bundle(fresh(1), "21", 170), bundle(fresh(2), "21", 70)
    part(second, PATIENT)["birthDate"] = born
    found = picked("subject_id _facility", joined(first, second))
    assert (len(set(found)), {facility for _, facility in found}) == (women, {"anc|K01"})


def test_under_a_placeholder_a_reading_of_the_same_time_is_a_correction():
    wrong, right, next_day = (bundle(placeholders(), "21", *one) for one in ((171, 1), (117, 1), (120, 2)))
    assert picked("systolic_bp", [wrong, right, right, next_day]) == [("117",), ("120",)]
    [was], [now], [later] = (picked("_reading_ids", one) for one in (wrong, right, next_day))
    assert was == now != later


def test_two_forms_of_one_day_under_one_placeholder_are_both_read():
    bundles = [bundle(placeholders(), "21", 0) for _ in range(2)]
    for one, (name, value) in zip(bundles, [("systolic_bp", 170), ("heart_rate", 76)], strict=True):
        one["entry"][READING]["resource"] = {
            "resourceType": "QuestionnaireResponse",
            "subject": part(one, READING)["subject"],
            "authored": "2026-03-02",
            "item": [{"linkId": name, "answer": [{"valueInteger": value}]}],
        }
    assert picked("systolic_bp heart_rate", bundles) == [("170", "76")]


def test_a_diagnosis_stays_with_its_visit_and_keeps_its_own_date():
    assert picked("systolic_bp convulsions", with_convulsion(bundle(placeholders(), "21", 150), "")) == [
        ("150", "yes")
    ]
    dates = {"21": "2026-03-02", "32": "2025-01-01"}
    bundles = [with_convulsion(bundle(placeholders(), woman, 150), day) for woman, day in dates.items()]
    for one in bundles:
        del one["entry"][READING]
    assert picked("subject_id observed_at", bundles) == [
        (f"anc|{woman}", day) for woman, day in dates.items()
    ]


def test_an_erasure_under_her_uuid_finds_her_and_one_under_a_placeholder_finds_no_one():
    [(former,)] = picked("_former_key", bundle(fresh(), "21", 170))
    assert json.loads(former)["subject_id"] == fresh()(PATIENT).removeprefix("urn:uuid:")
    assert picked("_former_key", bundle(placeholders(), "21", 170)) == [(None,)]
