"""What is special to each kind of source, and that the registries' own clients accept the stand-ins."""

import copy
import time
from datetime import timedelta

import pytest
from pyodk._utils.config import CentralConfig, Config
from pyodk._utils.session import Session
from pyodk.client import Client
from pyodk.errors import PyODKError
from redcap import Project, RedcapError

from screenline.errors import Refused
from screenline.sources.client import RegistryError
from screenline.sources.kinds import redcap
from screenline.store.tables import visits
from screenline.usecases.intake.files import MappingFile
from screenline.usecases.intake.mappings import save_mapping
from tests.sources.stand_ins import dhis2, odk
from tests.sources.stand_ins.dhis2 import Dhis2, OldDhis2
from tests.sources.stand_ins.kobo import Kobo
from tests.sources.stand_ins.odk import Odk
from tests.sources.stand_ins.redcap import Redcap
from tests.store.steps import RAISED, as_csv, days_ago, later
from tests.system import SEVERE, VITALS, WELL


@pytest.fixture
def registry(request):
    with request.param() as stand_in:
        yield stand_in


def against(*kinds):
    return pytest.mark.parametrize("registry", kinds, indirect=True)


@against(Odk, Kobo)
def test_a_rejected_record_comes_back_with_its_flag_when_it_is_accepted(registry, source, steps):
    raised, severe = registry.add(RAISED), registry.add(SEVERE)
    source.pull()
    for rejected, change, marks in (
        (True, {"removed": 2}, [("urgent", "rejected at source")]),
        (False, {"new": 2}, [("urgent", None), ("review", None)]),
    ) * 2:
        registry.edit(raised, rejected)
        registry.edit(severe, rejected)
        assert source.pull() == change
        assert [(flag.flag, flag.mark) for flag in steps.flags()] == marks
        assert {row.removed_as for row in steps.rows(visits, district=steps.district)} == {
            "rejected" if rejected else None
        }


@against(Odk)
def test_pyodk_reads_the_stand_in(registry):
    def client(password):
        return Client(
            session=Session(registry.address, "v1", odk.USER, password), config=config, project_id=1
        )

    config = Config(CentralConfig(registry.address, odk.USER, registry.secret))
    added = [registry.add(WELL) for _ in range(3)]
    with client(registry.secret) as central:
        table = central.submissions.get_table("anc", top=2, expand="*")
    assert [row["__id"] for row in table["value"]] == [registry.id_of(visit) for visit in added[:0:-1]]
    assert "@odata.nextLink" in table
    with pytest.raises(PyODKError):
        client("wrong").open()


@against(Odk)
def test_odk_keeps_its_session_and_gets_another_when_that_expires_during_a_pull(registry, source):
    for _ in range(5):
        registry.add(WELL)
    registry.before_page(2, registry.sessions.clear)
    assert (source.pull(), source.pull()) == ({"new": 5}, {})
    assert [request.path for request in registry.requests].count("/v1/sessions") == 2


@against(Odk)
def test_an_encrypted_form_is_refused_and_never_passes_for_an_empty_one(registry, source):
    registry.add(SEVERE).extra["status"] = "notDecrypted"
    with pytest.raises(Refused, match="encrypted"):
        source.dry_run()
    assert (
        source.attempt().cause == "1 record cannot be read: the form is encrypted, so its feed has no answers"
    )


@against(Odk)
def test_a_record_that_intake_refuses_holds_up_no_other_and_is_named_until_it_is_mended(registry, source):
    added = [registry.add(WELL) for _ in range(5)]
    for _ in range(70):
        added[2].values["nested"] = {"in": added[2].values.get("nested")}
    registry.ahead = timedelta(1)

    for _ in range(2):
        assert source.attempt().cause.startswith("1 record cannot be read: the limit is 64 levels")
        assert len(source.stored()) == 4
    registry.edit(added[2], nested=None)
    assert source.pull() == {"new": 1}


@against(Odk)
def test_the_repeats_of_a_form_are_one_visit_each_and_one_that_is_taken_out_is_removed(
    registry, source, steps
):
    repeats = [RAISED | {"date": days_ago(3)}, WELL | {"date": days_ago(2)}]
    form = registry.add({"visits": repeats})
    assert (source.pull(), len(steps.flags())) == ({"new": 2}, 1)
    registry.edit(form, visits=repeats[1:])
    assert (source.pull(), steps.flags()) == ({"removed": 1}, [])


@against(Kobo)
def test_kobo_is_read_to_its_end_where_it_cuts_pages_short_and_its_edits_come_within_the_hour(
    registry, source, steps
):
    registry.most = 2
    added = [registry.add(WELL) for _ in range(5)]
    registry.ahead = timedelta(1)
    assert source.pull() == {"new": 5}
    registry.edit(added[0], systolic_bp=170)
    assert source.pull() == {}
    source.steps = later(steps, minutes=61)
    assert source.pull() == {"corrected": 1}


@against(Kobo)
def test_one_record_with_few_answers_is_not_taken_for_another_studys(registry, source, steps):
    registry.add({"systolic_bp": 170, "diastolic_bp": 115} | {f"epds_{item}": 1 for item in range(1, 11)})
    source.pull()
    assert [flag.flag for flag in steps.flags()] == ["urgent"]


@against(Kobo)
def test_a_first_pull_of_years_opens_flags_only_on_recent_visits(registry, source, steps):
    recent, *_ = (registry.add(SEVERE, days) for days in (3, *range(400, 2000, 100)))
    assert source.pull() == {"new": 17}
    assert steps.listed() == [(registry.id_of(recent), "urgent")]


@against(Kobo)
def test_a_record_that_was_uploaded_by_hand_is_not_doubled_and_follows_its_registry(registry, source, steps):
    visit, _ = registry.add(RAISED), registry.add(WELL)
    steps.upload(registry.row(visit))
    assert (source.pull(), len(steps.flags())) == ({"new": 1}, 1)
    registry.delete(visit)
    assert (source.pull(full=True), steps.flags()) == ({"removed": 1}, [])


@against(Odk)
def test_a_deleted_record_that_an_old_export_brings_back_is_removed_again(registry, source, steps):
    old = registry.row(visit := registry.add(RAISED))
    source.pull()
    registry.delete(visit)
    source.pull()
    steps.upload(old)
    assert len(steps.flags()) == 1
    assert (source.pull(full=True), steps.flags()) == ({"removed": 1}, [])


@against(Redcap)
def test_a_decision_on_a_deleted_record_hides_no_one_who_gets_its_number(registry, source, steps):
    visit = registry.add(SEVERE | {"systolic_bp": 220, "diastolic_bp": 140})
    source.pull()
    steps.act(steps.flags()[0], "override", "a test record")
    registry.delete(visit)
    source.pull(full=True)
    visit.deleted = None
    registry.edit(visit, systolic_bp=170)
    source.pull(full=True)
    assert [flag.flag for flag in steps.flags()] == ["urgent"]


@against(Odk)
def test_an_old_export_does_not_undo_what_was_pulled(registry, source, steps):
    old = copy.deepcopy(registry.row(visit := registry.add(WELL)))
    registry.edit(visit, systolic_bp=170)
    source.pull()
    assert steps.upload(old, mapping="registry").outdated == 1


@against(Odk)
def test_the_mapping_of_a_forms_csv_export_also_reads_its_feed(registry, source, steps):
    text = '[columns]\nrecord_id = "KEY"\nsystolic_bp = "vitals-q1"\ndiastolic_bp = "vitals-q2"'
    save_mapping(steps.context, steps.admin, VITALS, MappingFile("registry", text))
    visit = registry.add({"age": 27, "q1": 170, "q2": 115})
    row = {"KEY": registry.id_of(visit), "SubmissionDate": visit.day, "today": visit.day}
    steps.upload(
        as_csv([row | {f"vitals-{name}": one for name, one in visit.values.items()}]),
        mapping=("registry", text),
    )
    assert source.add().pull() == {}
    registry.edit(visit, q1=180)
    assert (source.pull(), steps.answers(registry.id_of(visit))["systolic_bp"]) == ({"corrected": 1}, "180")


@against(Kobo)
def test_a_changed_mapping_reads_the_records_again(registry, source, steps, tmp_path):
    visit = registry.add({"age": 27, "systolic_bp": 112, "diastolic_bp": 72, "q7": 170})
    source.pull()
    (tmp_path / "own.toml").write_text('[columns]\nheart_rate = "vitals/q7"')
    source.add(mapping="own.toml", link="https://kobo.example.org/edit/{record_id}")
    assert source.pull() == {"corrected": 1}
    assert steps.answers(registry.id_of(visit))["heart_rate"] == "170"


@against(Dhis2, OldDhis2)
def test_an_event_gets_its_persons_age_and_its_facility(registry, source, steps):
    visit, planned = registry.add(SEVERE), registry.add({"age": 30})
    assert source.pull() == {"new": 1}
    assert steps.answers(registry.id_of(visit))["age"] == "27"
    assert [flag.record_id for flag in steps.limited_to(dhis2.CLINIC).flags()] == [registry.id_of(visit)]

    assert steps.limited_to("Kalai").flags() == steps.flags()

    registry.edit(planned, **WELL)
    visit.values["age"] = 28
    assert source.pull() == {"new": 1, "corrected": 1}


@against(Dhis2)
def test_more_events_of_one_moment_than_fit_on_a_page_are_all_pulled(registry, source):
    moment = registry.now()
    for number in range(11):
        registry.add(WELL).created = moment + timedelta(seconds=number > 7)
    assert source.pull() == {"new": 11}


@against(Dhis2)
def test_a_program_with_several_stages_needs_one_named(registry, source):
    registry.add(WELL)
    registry.stages.append({"id": "Stage000002", "name": "Delivery", "programStageDataElements": []})
    with pytest.raises(RegistryError, match=r'"Antenatal visit" \(Stage000001\), "Delivery"'):
        source.dry_run()
    assert source.dry_run(stage="Antenatal visit").preview.received == 1


@against(Redcap)
def test_pycap_reads_the_stand_in(registry):
    registry.add(WELL), registry.add(SEVERE)
    project = Project(registry.keys["url"], registry.secret)
    assert project.def_field == "study_no"
    rows = project.export_records(records=["102"], export_data_access_groups=True)
    assert [(row["age"], row["systolic_bp"]) for row in rows] == [("27", ""), ("", "170")]
    assert project.export_records(date_begin=registry.now() + timedelta(1)) == []
    with pytest.raises(RedcapError):
        Project(registry.keys["url"], "F" * 32).export_records()


@against(Redcap)
@pytest.mark.parametrize("may_read_log", [True, False])
def test_a_redcap_instance_that_is_deleted_takes_no_other_visit_with_it(
    registry, source, steps, may_read_log
):
    registry.may_read_log = may_read_log
    places = [("12", 1), ("12", 2), ("12/2026", 1), ("120", 1)]
    for days, (record, instance) in enumerate(places):
        registry.add(RAISED, days).extra |= {"record": record, "instance": instance}
    registry.add({"age": 31})  # She is only enrolled.
    assert source.pull() == {"new": 4}
    assert len(steps.limited_to("kalai").flags()) == 4

    registry.delete(registry.visits[2])
    assert source.pull() == {"removed": 1}
    registry.delete(registry.visits[1])
    assert source.pull(full=not may_read_log) == {"removed": 1}
    assert source.stored() == ["12/2026/1", "120/1"]


@against(Redcap)
@pytest.mark.parametrize("key", ["record_id", "subject_id"])
def test_the_mapping_of_redcaps_export_may_name_its_first_field(registry, source, steps, key):
    visit, text = registry.add(RAISED), f'[columns]\n{key} = "study_no"'
    save_mapping(steps.context, steps.admin, VITALS, MappingFile("registry", text))
    steps.upload(as_csv(registry.records({}).body), mapping=("registry", text))
    source.add_as_the_command_does()
    assert source.pull() == {}
    registry.delete(visit)
    assert (source.pull(), steps.flags()) == ({"removed": 1}, [])

    save_mapping(steps.context, steps.admin, VITALS, MappingFile("other", '[columns]\nrecord_id = "age"'))
    with pytest.raises(Refused, match="keeps its registry's own id"):
        source.add_as_the_command_does(mapping="other")


@against(Redcap)
def test_redcap_is_asked_no_faster_than_its_pace(registry, source, monkeypatch):
    """The pauses are noted and not made, so each must reach to its request's turn."""
    for _ in range(9):
        registry.add(WELL)
    monkeypatch.setattr("screenline.sources.client._turns", {})
    monkeypatch.setattr(redcap, "PACE", 1000)
    began = time.monotonic()
    source.pull()
    passed = time.monotonic() - began
    assert len(source.pauses.made) == len(registry.requests) - 1
    assert all(pause + passed >= 1000 * turn for turn, pause in enumerate(source.pauses.made, 1))
