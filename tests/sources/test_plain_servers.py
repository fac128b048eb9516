"""A server that lacks what is optional, or hides it from the account, still gives its records."""

from datetime import timedelta

import pytest

from screenline.sources import pulling
from screenline.sources.client import RegistryError
from tests.sources.stand_ins import dhis2
from tests.sources.stand_ins.base import Answer
from tests.sources.stand_ins.dhis2 import Dhis2, OldDhis2
from tests.sources.stand_ins.fhir import PlainFhir
from tests.sources.stand_ins.kobo import Kobo
from tests.sources.stand_ins.odk import Odk
from tests.sources.stand_ins.redcap import Redcap
from tests.sources.test_contract import filled, ids
from tests.sources.test_kinds import against
from tests.store.steps import RAISED
from tests.system import SEVERE, WELL

METADATA = ("/system/info", "/programs/", "/organisationUnits")


@pytest.fixture
def registry(request):
    with request.param() as stand_in:
        yield stand_in


@against(Dhis2, OldDhis2)
@pytest.mark.parametrize("status", [403, 404])
def test_dhis2_needs_no_metadata_where_a_mapping_names_the_elements(
    registry, source, steps, tmp_path, status
):
    registry.refused = dict.fromkeys(METADATA, status)
    columns = "".join(f'{name} = "{own}"\n' for name, own in dhis2.ELEMENTS.items())
    (tmp_path / "own.toml").write_text(f"[columns]\n{columns}")
    filled(registry, 4)
    source.add_as_the_command_does(mapping="own.toml")
    assert source.pull() == {"new": 4}
    severe = registry.id_of(registry.add(SEVERE))
    assert (source.pull(), steps.listed()) == ({"new": 1}, [(severe, "urgent")])
    assert steps.answers(severe)["age"] == "27"


@against(Dhis2)
def test_a_dhis2_source_outlasts_a_renamed_element_a_new_stage_and_the_loss_of_its_metadata(
    registry, source, steps
):
    registry.add(WELL)
    source.add_as_the_command_does()
    source.pull()
    for one in registry.stages[0]["programStageDataElements"]:
        one["dataElement"]["name"] = f"Question {one['dataElement']['id']}"
    registry.stages.append({"id": "Stage000002", "name": "Delivery"})
    for refused in ((), METADATA):
        registry.refused = dict.fromkeys(refused, 403)
        registry.add(SEVERE)
        assert source.pull(full=True) == {"new": 1}
    assert [flag.flag for flag in steps.flags()] == ["urgent"] * 2


@against(Dhis2, PlainFhir)
def test_visits_come_without_their_people_and_that_is_said(registry, source, steps):
    hidden, registry.most_people = dict.fromkeys(("/trackedEntities", "/Patient"), 403), 1
    first, *_ = filled(registry, 3)
    source.add_as_the_command_does()
    source.pull()

    registry.refused = hidden
    assert "no longer shows the people" in source.attempt(full=True).cause
    severe = registry.id_of(registry.add(SEVERE))
    assert "no longer shows the people" in source.attempt().cause
    assert steps.listed() == [(severe, "urgent")] and steps.answers(registry.id_of(first))["age"]
    registry.refused, registry.ahead = {}, registry.ahead + timedelta(1)
    assert source.pull() == {"corrected": 1} and steps.answers(severe)["age"]

    registry.refused = hidden
    assert "their ages are not read" in source.add_as_the_command_does().caveat
    assert source.attempt().cause is None


@against(PlainFhir)
def test_a_visit_that_a_search_fails_to_find_is_not_taken_for_deleted(registry, source, steps):
    visit, search = registry.add(RAISED), registry.search
    source.pull()
    registry.edit(visit, systolic_bp=170)
    registry.search = lambda query: {"resourceType": "Bundle"} if "encounter" in query else search(query)
    assert "does not find its readings" in source.attempt().cause
    assert steps.listed() == [("e1", "review")]
    registry.search = search
    assert (source.pull(), steps.listed()) == ({"corrected": 1}, [("e1", "urgent")])


@against(Redcap)
@pytest.mark.parametrize(("metadata", "log"), [(403, 200), (400, 501)])
def test_redcap_needs_neither_its_metadata_nor_its_log(registry, source, metadata, log):
    registry.refused = {"content=metadata": metadata, "content=log": log}
    visits = filled(registry, 4)
    assert source.pull() == {"new": 4}
    registry.edit(visits[0], systolic_bp=170)
    assert (source.pull(), source.pauses.made) == ({"corrected": 1}, [])


@against(PlainFhir)
@pytest.mark.parametrize("refused", [{}, {"_sort": 400, "%2C": 400, "_history": 501}])
def test_fhir_needs_no_sorting_no_lists_no_history_and_no_questionnaires(
    registry, source, steps, monkeypatch, refused
):
    monkeypatch.setattr(pulling, "TURN_SECONDS", 0)
    registry.refused, visits = refused, filled(registry, 8, RAISED)
    caveat = source.add_as_the_command_does(searches=None).caveat
    assert caveat == "No QuestionnaireResponse is read. No Condition is read."
    source.pull(in_turns=True)
    assert (source.state.state, source.stored()) == ("working", ids(registry, visits))
    assert steps.answers("e1")["age"]

    for visit in visits[:2]:
        registry.edit(visit, systolic_bp=170)
    registry.delete(visits[2])
    assert (source.pull(), source.pull(full=True)) == ({"corrected": 2}, {"removed": 1})
    assert [flag.flag for flag in steps.flags()] == ["urgent"] * 2 + ["review"] * 5


class WithDiagnoses(PlainFhir):
    """Convulsions are all that the Encounter `e99` has."""

    changes = {}

    def serve(self, request):
        if request.path != "/Condition":
            return super().serve(request)
        sign = {
            "resourceType": "Condition",
            "id": "c1",
            "code": {"coding": [{"system": "http://snomed.info/sct", "code": "91175000"}]},
            "subject": {"reference": "Patient/p99"},
            "encounter": {"reference": "Encounter/e99"},
        }
        is_found = request.query.get("encounter", "Encounter/e99") == "Encounter/e99"
        return Answer({"resourceType": "Bundle", "entry": [{"resource": sign | self.changes}] * is_found})


@against(WithDiagnoses)
def test_diagnoses_are_read_once_they_are_shown_and_their_loss_fails_the_pull(registry, source, steps):
    registry.add(WELL)
    registry.refused = {"/Condition": 403}
    source.add_as_the_command_does()
    assert (source.pull(), steps.listed()) == ({"new": 1}, [])
    registry.refused = {}
    assert (source.pull(), steps.listed()) == ({"new": 1}, [("e99", "urgent")])

    registry.refused = {"/Condition": 403}
    assert "403" in source.attempt().cause
    assert source.stored() == ["e1", "e99"]


@against(WithDiagnoses)
@pytest.mark.parametrize(
    ("changes", "flags"),
    [
        ({"recordedDate": "2015-03-01"}, 0),
        ({"encounter": {"identifier": {"value": "7"}}}, 1),
        ({"encounter": {"identifier": {"value": "7"}}, "code": {"text": "Normal pregnancy"}}, 0),
    ],
    ids=["long ago", "by identifier", "no sign"],
)
def test_a_diagnosis_needs_no_other_date_and_no_reference(registry, source, steps, changes, flags):
    registry.changes = changes
    source.pull()
    assert (source.pull(full=True), len(steps.flags())) == ({}, flags)


class SortedAtFirst(PlainFhir):
    """Its order is that of the time before any edit, as that of a server which keeps a search's list."""

    def search(self, query):
        newest_first = query.get("_sort", "").startswith("-")
        self.visits = dict(sorted(self.visits.items(), reverse=not newest_first))
        return super().search(query)


@against(SortedAtFirst)
def test_a_reading_that_is_edited_during_a_search_does_not_move_the_cursor_past_the_others(
    registry, source, monkeypatch
):
    monkeypatch.setattr(pulling, "TURN_SECONDS", 0)
    monkeypatch.setattr(pulling, "UPLOAD_RECORDS", 1)
    visits = filled(registry, 4)
    registry.edit(visits[1])
    registry.ahead += timedelta(1)
    assert (source.pull(in_turns=True), source.state.state) == ({"new": 2}, "starting")
    source.pull()
    assert (source.state.state, source.stored()) == ("working", ids(registry, visits))


@against(Kobo)
def test_a_kobo_that_ignores_the_filter_does_not_pass_for_read_to_its_end(registry, source):
    first = {"results": [registry.row(registry.add(WELL))], "next": "more"}
    registry.serve = lambda _: Answer(first)
    assert source.attempt().cause == "the registry gives the same page again and again"


@against(Odk)
def test_odk_says_what_it_lacks(registry, source):
    with pytest.raises(RegistryError, match="only with its `user`"):
        source.dry_run(user=None)
    registry.refused = {"deletedAt": 501}
    with pytest.raises(RegistryError, match="too old"):
        source.dry_run()
