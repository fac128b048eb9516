"""Paper registers, typed up: those without ids, and those of clinics that each count from 1."""

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.errors import Conflict
from screenline.store import tables
from screenline.usecases.intake import accept
from tests.store.steps import Steps, WithSteps, as_csv, days_ago, pressure, visit
from tests.system import SEVERE, WELL


def lines(count, first=0):
    """Every fifth is an emergency."""
    return [
        pressure(170 if line % 5 == 0 else 110, 60 + line % 25, age=18 + line // 25)
        for line in range(first, first + count)
    ]


def women(ages, key="record_id", day=0):
    return [
        WELL | {key: str(number), "age": age, "observed_at": days_ago(day)} for number, age in enumerate(ages)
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

    def test_corrections_and_other_days_are_not_taken_for_another_clinic(self, steps):
        ages, other = list(range(20, 28)), someone_else(steps)
        first = women(ages)
        steps.upload(*first)
        assert other.upload(*women([40, 40, 40, *ages[3:]])).corrected == 3
        assert other.upload(*women([50] * 8, day=3)).new == 8
        assert steps.upload(*women([60] * 8)).corrected == 8  # She sent some of them herself.
        assert other.upload(*first).id
