"""Paper registers, typed up: those without ids, and those of clinics that each count from 1."""

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.errors import Conflict
from screenline.store import tables
from screenline.usecases.intake import accept
from tests.store.steps import RAISED, Steps, WithSteps, as_csv, days_ago, pressure, visit
from tests.store.test_corrections import mended
from tests.system import SEVERE, WELL


def lines(count, first=0):
    """Every fifth is an emergency."""
    return [
        pressure(170 if line % 5 == 0 else 110, 60 + line % 25, age=18 + line // 25)
        for line in range(first, first + count)
    ]


def women(ages, key="record_id", day=0):
    """Each age has a pressure of its own."""
    return [
        pressure(70 + age, 60, age=age, observed_at=days_ago(day)) | {key: str(number)}
        for number, age in enumerate(ages)
    ]


def someone_else(steps):
    other = Steps(steps.context, steps.district)
    other.admin = dataclasses.replace(steps.admin, token=2)
    return other


class TestRegisters(WithSteps):
    def test_a_register_without_ids_grows_without_doubling(self, steps, monkeypatch):
        monkeypatch.setattr(accept, "BATCH_RECORDS", 16)
        steps.upload(as_csv(lines(20)))
        steps.close_flags()
        steps.upload(as_csv(lines(12, first=100)))
        assert steps.check(as_csv(lines(22))).effect.unchanged == 20
        for before, now in ((20, 22), (22, 40)):
            upload = steps.upload(as_csv(lines(now)))
            assert (upload.unchanged, upload.new) == (before, now - before)
        assert [(row["record_id"], row["flag"] == "urgent") for row in steps.results()] == [
            (str(line + 1), line % 5 == 0) for line in range(40)
        ]
        assert (len(steps.flags(level="urgent")), steps.rows(tables.visit_aliases)) == (3 + 4, [])
        steps.withdraw(upload, with_urgent=True)
        assert len(steps.flags(level="urgent")) == 3 + 1

    def test_only_a_row_with_the_same_place_and_values_is_taken_for_a_stored_one(self, steps):
        @settings(max_examples=10)
        @given(st.sets(st.integers(0, 23), max_size=12), st.integers(1, 3))
        def check(changed, added):
            fresh, rows = Steps(steps.context), lines(24 + added)
            fresh.upload(as_csv(rows[:24]))
            now = [row | {"body_temp": 39.5} if line in changed else row for line, row in enumerate(rows)]
            assert fresh.upload(as_csv(now)).new == len(changed) + added

        check()

    def test_a_row_that_lacks_its_id_is_not_added_again_with_each_export(self, steps):
        rows = [visit(row, f"r{line}" if line != 5 else "") for line, row in enumerate(lines(21))]
        steps.upload(as_csv(rows[:20]))
        assert steps.upload(as_csv(rows)).new == 1

    @pytest.mark.parametrize(
        ("before", "now"),
        [
            ([SEVERE] * 20, [SEVERE] * 21),
            (lines(9), lines(12)),
            (lines(40), lines(12) + lines(28, first=100)),
            (
                [row | {"facility": "Kalai"} for row in lines(20)],
                [row | {"facility": "Bera"} for row in lines(20)],
            ),
            (
                [row | {"subject_id": "p"} for row in lines(20)],
                [row | {"subject_id": "q"} for row in lines(20)],
            ),
        ],
        ids=["all alike", "too few", "mostly other", "another facility", "other people"],
    )
    def test_rows_that_may_be_alike_by_chance_are_all_stored(self, steps, before, now):
        steps.upload(as_csv(before))
        assert steps.upload(as_csv(now)).new == len(now)

    @pytest.mark.parametrize(("key", "day"), [("record_id", 0), ("subject_id", 0), ("subject_id", 3)])
    def test_a_second_clinic_that_counts_from_one_must_say_which_it_is(self, steps, key, day):
        steps.upload(*women([20, 25, 30, 35], key))
        theirs, other = women([31, 25, 19, 22], key, day), someone_else(steps)
        assert other.check(*theirs).effect.another_clinic
        with pytest.raises(Conflict, match="another clinic"):
            other.upload(*theirs)
        assert other.upload(*theirs, mapping="bera").new == 4

    def test_its_own_earlier_rows_do_not_make_a_second_clinic_the_first(self, steps):
        other, earlier = someone_else(steps), women(range(40, 46), day=3)
        other.upload(*earlier)
        steps.upload(*women([20, 25, 30]))
        with pytest.raises(Conflict):
            other.upload(*earlier, *women([31, 19, 22]))

    def test_a_colleague_may_correct_any_number_of_ages(self, steps):
        steps.upload(*(rows := women([52, 62, 49])))
        assert someone_else(steps).upload(*(row | {"age": 25} for row in rows)).corrected == 3

    def test_a_register_is_known_by_its_fullest_copy_and_when_it_names_its_facility(self, steps):
        steps.upload(as_csv(lines(40)))
        steps.upload(as_csv(lines(20)))
        assert steps.upload(as_csv([row | {"facility": "Kalai"} for row in lines(45)])).new == 5

    def test_a_longer_register_brings_back_no_one_erased_and_takes_another_in_her_line(self, steps):
        steps.upload(as_csv(lines(20)))
        steps.erase_record("6")
        for count in (21, 22):
            upload = steps.upload(as_csv(lines(count)))
            assert (upload.new, upload.counts["erased"]) == (1, 1)
        rows = lines(22)
        rows[5]["age"] = 40
        assert steps.upload(as_csv(rows)).new == 1

    def test_a_mended_age_holds_in_the_longer_register(self, steps):
        rows = lines(21)
        rows[3]["age"] = 92
        steps.upload(mended(steps.problem_rows(steps.upload(as_csv(rows[:20]))), age="29"))
        assert (steps.upload(as_csv(rows)).new, steps.answers("4")["age"]) == (1, "29")

    @pytest.mark.parametrize(
        ("first", "then", "values", "fate"),
        [
            ("T09:30:17", "T09:30", SEVERE, "unchanged"),
            ("T09:30:17", "T09:30", SEVERE | {"heart_rate": 90}, "corrected"),
            ("T09:30:17Z", "T09:30:17", SEVERE, "unchanged"),
            ("T09:30", "", SEVERE, "unchanged"),
            ("", "T09:30", SEVERE, "corrected"),
            ("T09:30", "", WELL, "new"),
            ("T09:30", "T09:45", SEVERE, "new"),
        ],
    )
    def test_a_time_that_is_saved_less_exactly_is_the_same_visits(self, steps, first, then, values, fate):
        steps.upload(visit(SEVERE, observed_at=days_ago(1) + first))
        row = visit(values, observed_at=days_ago(1) + then)
        assert getattr(steps.upload(row), fate) == 1
        assert steps.upload(row, visit(WELL, "b")).unchanged == 1

    def test_corrections_and_other_days_are_not_taken_for_another_clinic(self, steps):
        ages, other = list(range(20, 28)), someone_else(steps)
        first = women(ages)
        steps.upload(*first)
        assert other.upload(*women([40, 40, 40, *ages[3:]])).corrected == 3
        assert other.upload(*women([50] * 8, day=3)).new == 8
        assert steps.upload(*women([60] * 8)).corrected == 8
        assert other.upload(*first).id

    @pytest.mark.parametrize(
        ("time", "other"),
        [("", {"subject_id": "q"}), ("T09:30", {"subject_id": "q"}), ("", {"vaginal_bleeding": "yes"})],
    )
    def test_but_not_if_it_may_be_another_visit(self, steps, time, other):
        steps.upload(visit(SEVERE, subject_id="p", observed_at=days_ago(1) + "T09:30:17"))
        assert steps.upload(visit(SEVERE, subject_id="p", observed_at=days_ago(1) + time) | other).new == 1

    @pytest.mark.parametrize(("second", "rough"), [("T16:00:05", ""), ("T09:30:50", "T09:30")])
    def test_of_two_visits_a_rough_time_takes_the_one_with_its_values(self, steps, second, rough):
        day = days_ago(1)
        steps.upload(visit(SEVERE, observed_at=day + "T09:30:17"), visit(RAISED, observed_at=day + second))
        for values in (RAISED, SEVERE):
            assert steps.upload(visit(values, observed_at=day + rough)).unchanged == 1

    def test_an_erased_visit_stays_away_without_its_seconds(self, steps):
        steps.upload(visit(SEVERE, observed_at=(time := days_ago(1) + "T09:30:17")))
        steps.erase_record("a", time)
        assert steps.upload(visit(SEVERE, observed_at=time[:16])).counts["erased"] == 1
