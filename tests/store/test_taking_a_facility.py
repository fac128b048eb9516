"""Records that were stored with no facility, or at a wrong one, and the clinics that then send them."""

import pytest

from screenline.care.facility_lists import Entry
from screenline.store import tables
from screenline.usecases.admin.facilities import load_list
from tests.store.steps import RAISED, WithSteps, days_ago, visit
from tests.store.test_facilities import TODAY, UNIQUE, at, people, places, unplaced
from tests.store.test_restore import backed_up, stop_and_restore
from tests.system import SEVERE, WELL

OTHER_VALUES = {"systolic_bp": 101, "diastolic_bp": 61, "body_temp": 36.1, "heart_rate": 66}
OLDER = WELL | {"age": 40}


def subjects(steps):
    return [row.subject_id for row in steps.rows(tables.persons, district=steps.district)]


class TestTakingAFacility(WithSteps):
    @pytest.mark.parametrize("person", [{}, {"subject_id": "1"}], ids=["unnamed", "named"])
    @pytest.mark.parametrize("values", [OLDER, WELL | OTHER_VALUES], ids=["her age", "her values"])
    def test_another_clinics_woman_under_the_same_ids_replaces_no_one(self, steps, values, person):
        steps.upload(unplaced(SEVERE, **person), at("Kalai", SEVERE, "2"))
        assert steps.limited_to("Bera").upload(unplaced(values, **person)).new == 1
        assert steps.upload(unplaced(values, "2")).new == 1
        assert [flag.latest.flag for flag in steps.flags()].count("urgent") == 2
        assert (places(steps), people(steps)) == ([None, "Kalai", "Bera", None], 4)

    def test_a_corrected_row_takes_the_visit_that_is_most_like_it(self, steps):
        steps.upload(unplaced(SEVERE), unplaced(WELL))
        assert steps.limited_to("Bera").upload(unplaced(RAISED)).corrected == 1
        assert places(steps) == [None, "Bera"]

    def test_a_clinics_repeats_are_counted_anew_among_its_own(self, steps):
        rows = [("Kalai", SEVERE), ("Bera", WELL), ("Bera", RAISED)]
        first = steps.upload(*(unplaced(values) for _, values in rows))
        for copy in (1, 2):
            last = steps.upload(*(at(*row, copy=copy) for row in rows))
            assert last.unchanged == 3
        assert [row["flag"] for row in steps.results(first)] == [row["flag"] for row in steps.results(last)]

    def test_two_women_who_were_taken_for_one_part_when_each_clinic_sends_its_own(self, steps):
        hers, theirs = unplaced(SEVERE), unplaced(WELL, observed_at=days_ago(3))
        steps.upload(hers, theirs)
        steps.limited_to("Kalai").upload(hers)
        steps.limited_to("Bera").upload(theirs)
        assert (places(steps), people(steps)) == (["Kalai", "Bera"], 2)

    def test_an_id_that_names_a_visit_takes_no_other_womans_flag_along(self, steps):
        steps.upload(at("Kalai", SEVERE, subject_id="p"), mapping=UNIQUE)
        assert steps.upload(at("Bera", OLDER, subject_id="q"), mapping=UNIQUE).new == 1
        assert places(steps, tables.flags)[0] == "Kalai"

    def test_a_withdrawn_move_parts_her_from_the_other_clinics_woman(self, steps):
        steps.upload(at("Kalai", subject_id="1"), at("Bera", OLDER, "2", subject_id="1"), mapping=UNIQUE)
        steps.withdraw(steps.upload(at("Bera", subject_id="1"), mapping=UNIQUE))
        assert (places(steps), people(steps)) == (["Kalai", "Bera"], 2)
        assert steps.erase_person("1", "registry@Bera") == 1

    @pytest.mark.parametrize("person", [{}, {"subject_id": "1"}], ids=["unnamed", "named"])
    def test_after_a_merge_each_row_keeps_its_own_of_two_visits_with_one_key(self, steps, person):
        steps.upload(at("K1", SEVERE, **person), at("Kalai", RAISED, **person))
        load_list(steps.context, steps.admin, [Entry("K1", "Kalai")], merge=True)
        assert steps.upload(at("Kalai", RAISED, **person)).unchanged == 1
        assert steps.upload(at("Kalai", RAISED, **person), at("K1", SEVERE, **person)).unchanged == 2

    def test_a_move_leaves_no_id_of_hers_behind(self, steps):
        steps.upload(at("Kalai", subject_id="1"))
        steps.upload(unplaced(record_id="2", subject_id="1"))
        steps.upload(at("Kalai", record_id="2", subject_id="1"))
        assert (steps.erase_person("1"), subjects(steps)) == (2, [])

    def test_sparing_a_clinics_record_brings_back_no_person_with_that_number(self, steps):
        erased = visit(SEVERE, "a", subject_id="7")
        steps.upload(erased, at("Bera", record_id="7"))
        steps.upload(unplaced(OLDER | OTHER_VALUES, "7"))
        steps.erase_person("7")
        steps.erase_record("7", None, "(none)@")
        assert steps.upload(erased | {"facility": "Bera", "record_id": "b"}).counts["erased"] == 1

    @pytest.mark.parametrize(("erased_at", "sent_from"), [(None, "Bera"), ("Kalai", None)])
    @pytest.mark.parametrize("day", [TODAY, days_ago(3)], ids=["her day", "another"])
    @pytest.mark.parametrize("by", ["person", "record"])
    def test_an_erasure_keeps_out_no_woman_of_another_age_elsewhere(
        self, steps, erased_at, sent_from, day, by
    ):
        steps.upload(at(erased_at, subject_id="1"))
        steps.erase_person("1") if by == "person" else steps.erase_record("1")
        for age, erased in ((WELL["age"] + 1, 1), (None, 1), (WELL["age"] + 5, 0)):
            sent = steps.upload(at(sent_from, SEVERE, subject_id="1", observed_at=day, age=age))
            assert (sent.counts.get("erased", 0), len(steps.flags())) == (erased, 1 - erased)

    def test_a_register_that_starts_again_may_give_an_erased_id_to_another_woman(self, steps):
        last_year = {"observed_at": days_ago(300)}
        steps.upload(at("Kalai", **last_year))
        steps.erase_record("1")
        assert steps.upload(at("Kalai", OLDER, **last_year), at("Kalai", RAISED)).counts["erased"] == 2
        assert steps.upload(at("Kalai", SEVERE, age=40)).new == 1

    def test_a_woman_stays_erased_under_her_own_id_and_under_each_age_that_she_had(self, steps):
        steps.upload(unplaced(OLDER, subject_id="1"))
        steps.upload(unplaced(WELL, subject_id="1"))
        steps.erase_person("1")
        rows = unplaced(record_id="2", subject_id="1", age=18), at("Kalai", OLDER, subject_id="1")
        assert steps.upload(*rows).counts["erased"] == 2

    @pytest.mark.parametrize("person", [{}, {"subject_id": "1"}], ids=["unnamed", "named"])
    @pytest.mark.parametrize("other", [{"observed_at": days_ago(3)}, {"age": 40}], ids=["her day", "her age"])
    def test_a_backup_from_before_facilities_keeps_the_other_clinics_woman(
        self, steps, tmp_path, person, other
    ):
        hers, theirs = unplaced(RAISED, **person), unplaced(SEVERE, **person) | other
        steps.upload(hers, theirs)
        file = backed_up(steps, tmp_path / "monday")
        steps.upload(hers | {"facility": "Kalai"}, theirs | {"facility": "Bera"})
        steps.erase_person("1", "(none)@Kalai") if person else steps.erase_record("1", None, "(none)@Kalai")
        assert stop_and_restore(steps, file).erased_visits == 1
        assert steps.listed() == [("1", "urgent")]

    def test_a_backup_from_before_facilities_keeps_no_id_of_the_erased(self, steps, tmp_path):
        steps.upload(unplaced(subject_id="1"), unplaced(record_id="2", subject_id="1"))
        steps.upload(unplaced(OLDER, "2", subject_id="other"))
        file = backed_up(steps, tmp_path / "monday")
        steps.upload(at("Kalai", subject_id="1"))
        steps.erase_person("1")
        assert (stop_and_restore(steps, file).erased_visits, subjects(steps)) == (1, ["other"])

    @pytest.mark.parametrize("by", ["person", "record"])
    def test_a_woman_who_is_stored_under_an_erased_id_keeps_her_rows_without_an_age(self, steps, by):
        steps.upload(unplaced(subject_id="1", observed_at=days_ago(200)))
        steps.erase_person("1") if by == "person" else steps.erase_record("1")
        steps.upload(at("Kalai", OLDER, subject_id="1", observed_at=days_ago(9)))
        assert steps.upload(at("Kalai", SEVERE, subject_id="1", age=None)).new == 1
        assert steps.upload(at("Kalai", subject_id="1", observed_at=days_ago(2))).counts["erased"] == 1

    def test_an_erased_record_stays_away_under_its_own_subject_whatever_her_age(self, steps):
        steps.upload(at("Kalai", subject_id="P71", age=72, observed_at=days_ago(9)))
        steps.erase_record("1")
        assert steps.upload(at("Kalai", subject_id="P71")).counts["erased"] == 1

    def test_a_restore_finds_a_visit_whose_subject_and_facility_have_changed_since(self, steps, tmp_path):
        steps.upload(unplaced(subject_id="P17"))
        file = backed_up(steps, tmp_path / "monday")
        steps.upload(unplaced(subject_id="P71"))
        steps.upload(at("Kalai", subject_id="P71"))
        steps.erase_person("P71")
        assert (stop_and_restore(steps, file).erased_visits, subjects(steps)) == (1, [])
