"""A FHIR source, against a real HAPI FHIR server."""

import os
import re
import subprocess
import uuid
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from deploy.stack.programs import maven_jars, programs
from screenline.sources import assessments, fhir_server, fhir_visits, pulling
from screenline.sources.kinds import fhir
from tests.sources.pulled import Pulled
from tests.store.steps import days_ago
from tests.system import eventually

HAPI = Path(__file__).with_name("hapi")
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g")
LOINC = {
    "systolic_bp": ("8480-6", "mm[Hg]"),
    "diastolic_bp": ("8462-4", "mm[Hg]"),
    "cholesterol": ("2093-3", "mg/dL"),
}


@pytest.fixture(scope="module")
def hapi(tmp_path_factory):
    """Its base address."""
    tools, folder = programs("java"), tmp_path_factory.mktemp("hapi")
    classes = ["-cp", f"{folder}{os.pathsep}{maven_jars('hapi-8.8.0', HAPI / 'pom.xml')}/*"]
    options = [f"-J{option}" for option in QUICK_START]
    subprocess.run(
        [tools / "javac", *options, "-proc:none", *classes, "-d", folder, HAPI / "Hapi.java"], check=True
    )
    quiet, log = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", folder / "log"
    with log.open("wb") as output:
        command = [tools / "java", *QUICK_START, quiet, *classes, "Hapi"]
        server = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder)

    def port():
        """It picks its own, since one that is free now may be taken before it has started."""
        assert server.poll() is None, log.read_text()
        return re.search(r"Listening at (\d+)\.", log.read_text())

    try:
        url = f"http://127.0.0.1:{eventually(port, 600)[1]}/fhir"
        httpx.get(f"{url}/Patient", timeout=600).raise_for_status()
        yield url
    finally:
        server.kill()
        server.wait()


class Clinic(httpx.Client):
    """Its readings carry a category of their own, so that each test's source sees only its own."""

    def __init__(self, url):
        super().__init__(base_url=url, timeout=300, headers={"Cache-Control": "no-cache"})
        self.category = uuid.uuid4().hex
        self.woman = self.create("Patient", birthDate="1999-04-05")

    def create(self, kind, **resource):
        return self.post(kind, json={"resourceType": kind} | resource).raise_for_status().json()

    def change(self, resource, **changes):
        resource |= changes
        self.put(address(resource), json=resource).raise_for_status()

    def visit(self, **more):
        return self.create(
            "Encounter", status="finished", subject=to(self.woman), **{"class": {"code": "AMB"}}, **more
        )

    def reading(self, visit, field, value, **more):
        whose = {"subject": to(self.woman)} | ({"encounter": to(visit)} if visit else {})
        return self.create(
            "Observation",
            status="final",
            category=[{"coding": [{"code": self.category}]}],
            code={"coding": [{"system": "http://loinc.org", "code": LOINC[field][0]}]},
            effectiveDateTime=days_ago(1),
            valueQuantity={"value": value, "code": LOINC[field][1]},
            **whose | more,
        )

    def pressure(self, visit, systolic, diastolic):
        return self.reading(visit, "systolic_bp", systolic), self.reading(visit, "diastolic_bp", diastolic)

    def convulsions(self, visit):
        code = {"coding": [{"system": "http://snomed.info/sct", "code": "91175000"}]}
        return self.create(
            "Condition", code=code, subject=to(self.woman), **{"encounter": to(visit)} if visit else {}
        )

    def assessments(self):
        found = self.get("RiskAssessment", params={"subject": address(self.woman)}).raise_for_status().json()
        return [entry["resource"] for entry in found.get("entry", [])]


def address(resource):
    return f"{resource['resourceType']}/{resource['id']}"


def to(resource):
    return {"reference": address(resource)}


@pytest.fixture
def clinic(hapi):
    with closing(Clinic(hapi)) as clinic:
        yield clinic


@pytest.fixture
def source(hapi, clinic, steps, tmp_path):
    searches = [f"Observation?category={clinic.category}", "QuestionnaireResponse"]
    keys = {
        "kind": "fhir",
        "url": hapi,
        "secret_env": None,
        "searches": searches,
        "write_back": True,
        "timeout": "5m",
    }
    return Pulled(steps, tmp_path, keys).add()


def test_the_flag_and_one_assessment_follow_a_visit_through_its_changes(clinic, source, steps):
    def standing():
        [flag], [assessment] = steps.flags(), clinic.assessments()
        assert assessment["encounter"] == to(visit)
        assert [one["system"] for one in assessment["identifier"]] == [assessments.SYSTEM]
        ids.add(assessment["id"])
        return (
            flag.flag,
            flag.mark,
            steps.answers(visit["id"]).get("systolic_bp"),
            assessment.get("code", {}).get("text"),
        )

    visit, ids = clinic.visit(serviceProvider=to(clinic.create("Organization", name="Kalai"))), set()
    systolic, diastolic = clinic.pressure(visit, 145, 85)
    assert source.dry_run().preview.flags["review"] == 1
    assert source.pull() == {"new": 1, "written": 1}
    assert standing() == ("review", None, "145", "review")
    assert steps.answers(visit["id"])["age"] and steps.flags()[0].facility

    clinic.change(systolic, valueQuantity=systolic["valueQuantity"] | {"value": 172})
    assert source.pull() == {"corrected": 1, "written": 1}
    assert standing() == ("urgent", None, "172", "urgent")

    clinic.change(systolic, status="entered-in-error")
    assert source.pull() == {"corrected": 1, "written": 1}
    assert standing() == ("urgent", None, None, "unknown")  # Only a person closes it.
    assert steps.flags()[0].changed

    uploads, written = source.uploads(), clinic.assessments()
    assert (source.pull(), source.pull(full=True)) == ({}, {})
    assert (source.uploads(), clinic.assessments()) == (uploads, written)

    clinic.change(diastolic, status="entered-in-error")
    assert source.pull() == {"removed": 1, "written": 1}
    assert standing()[:2] == ("urgent", "deleted at source")
    assert ([one["status"] for one in clinic.assessments()], len(ids)) == (["entered-in-error"], 1)


def test_a_visit_is_fetched_whole_across_pages_and_loses_a_reading_that_is_deleted(
    clinic, source, steps, monkeypatch
):
    monkeypatch.setattr(fhir_server, "PAGE", 2)
    first, second = clinic.visit(), clinic.visit()
    high = clinic.reading(first, "systolic_bp", 150)
    clinic.pressure(second, 112, 72)
    clinic.pressure(first, 118, 74)
    clinic.pressure(None, 110, 70)
    clinic.reading(clinic.visit(), "cholesterol", 180)
    assert source.pull() == {"new": 3, "written": 3}
    assert "150" in steps.answers(first["id"])["systolic_bp"]

    clinic.delete(address(high)).raise_for_status()
    assert source.pull() == {"corrected": 1, "written": 1}
    assert steps.answers(first["id"])["systolic_bp"] == "118"

    clinic.change(second, status="entered-in-error")
    assert source.pull() == {"removed": 1, "written": 1}
    assert sorted(one["status"] for one in clinic.assessments()) == ["entered-in-error", "final", "final"]


def test_a_visit_whose_readings_are_all_deleted_is_found_through_the_history(clinic, source, steps):
    source.pull()
    readings = clinic.pressure(None, 145, 92)
    assert (source.pull(), len(steps.flags())) == ({"new": 1, "written": 1}, 1)
    for reading in readings:
        clinic.delete(address(reading)).raise_for_status()
    assert (source.pull(), steps.flags()) == ({"removed": 1, "written": 1}, [])


def test_a_full_pass_resumes_and_asks_again_before_it_takes_a_visit_for_deleted(clinic, source, monkeypatch):
    for module, name, value in (
        (fhir_server, "PAGE", 2),
        (pulling, "UPLOAD_RECORDS", 1),
        (pulling, "TURN_SECONDS", 0),
    ):
        monkeypatch.setattr(module, name, value)
    for _ in range(3):
        clinic.pressure(clinic.visit(), 112, 72)
    assert source.add(write_back=False).pull(in_turns=True) == {"new": 1}
    assert (source.state.state, source.pull(), source.state.state) == ("starting", {"new": 2}, "working")

    monkeypatch.setattr(fhir.Fhir, "pages", lambda *_: iter(()))  # As if its pages had shifted past them all.
    assert (source.pull(full=True), len(source.stored())) == ({}, 3)


def test_a_reading_that_is_moved_to_another_visit_leaves_the_first(clinic, source, steps):
    first, second = clinic.visit(), clinic.visit()
    clinic.pressure(first, 112, 72)
    stray = clinic.reading(first, "systolic_bp", 150)
    source.pull()
    clinic.change(stray, encounter=to(second))
    source.pull(full=True)
    assert [steps.answers(visit["id"])["systolic_bp"] for visit in (first, second)] == ["112", "150"]


def test_a_diagnosis_follows_its_visit_and_brings_in_no_one_whom_the_searches_leave_out(
    clinic, source, steps
):
    visit, other = clinic.visit(), clinic.visit()
    clinic.pressure(visit, 112, 72)
    assert (source.add(write_back=False).pull(), steps.flags()) == ({"new": 1}, [])
    sign, _, _ = (clinic.convulsions(where) for where in (visit, other, None))
    assert (source.pull(), steps.listed()) == ({"corrected": 1}, [(visit["id"], "urgent")])
    assert source.pull(full=True) == {}

    clinic.change(sign, verificationStatus={"coding": [{"code": "refuted"}]})
    assert (source.pull(), steps.answers(visit["id"]).get("convulsions")) == ({"corrected": 1}, None)
    again = clinic.convulsions(visit)
    assert (source.pull(), steps.answers(visit["id"])["convulsions"]) == ({"corrected": 1}, "yes")
    clinic.delete(address(again)).raise_for_status()
    assert (source.pull(), steps.answers(visit["id"]).get("convulsions")) == ({"corrected": 1}, None)

    hers = f"Condition?subject={address(clinic.woman)}"
    source.add(write_back=False, searches=[*source.keys["searches"], hers])
    assert source.pull() == {"new": 1} and (other["id"], "urgent") in steps.listed()


def test_an_erased_woman_is_neither_pulled_again_nor_written_back(clinic, source, steps):
    systolic, _ = clinic.pressure(clinic.visit(), 170, 115)
    assert source.add(write_back=False).pull() == {"new": 1}
    steps.erase_person(clinic.woman["id"])
    clinic.change(systolic, status="amended")
    clinic.pressure(clinic.visit(), 180, 120)
    assert (source.add().pull(), source.stored(), clinic.assessments()) == ({}, [], [])


def test_a_result_that_the_server_refuses_holds_up_no_other_and_is_tried_again(clinic, source):
    clinic.pressure(visit := clinic.visit(), 112, 72)
    source.pull()
    [written] = clinic.assessments()
    copy = clinic.create(
        "RiskAssessment", **{key: written[key] for key in ("identifier", "status", "subject")}
    )
    clinic.reading(visit, "systolic_bp", 150)
    clinic.pressure(clinic.visit(), 112, 72)
    state = source.attempt()
    assert (state.cause, state.last_pull["written"]) == (
        "the registry refuses 1 result that we write back",
        1,
    )

    clinic.delete(address(copy)).raise_for_status()
    assert source.pull(full=True) == {"written": 1}


def test_a_reading_that_names_no_one_by_reference_is_reported_until_it_is_given_up(clinic, source):
    clinic.reading(None, "systolic_bp", 170, subject=to(clinic.create("Device")))
    clinic.reading(None, "systolic_bp", 170, subject={"identifier": {"value": "17"}})
    assert source.attempt().cause == f"1 record cannot be read: {fhir_visits.NO_REFERENCE}"
    assert (source.pull(full=True, confirmed=True), source.pull(full=True)) == ({}, {})
