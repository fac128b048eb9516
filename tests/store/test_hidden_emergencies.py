"""Neither a backlog nor a decision on other values may keep an emergency off the list."""

import pytest

from tests.store.steps import RAISED, WithSteps, days_ago, later, pressure, visit
from tests.system import SEVERE, WELL

BLEEDING = WELL | {"vaginal_bleeding": "yes"}


class TestHiddenEmergencies(WithSteps):
    @pytest.mark.parametrize("before", [None, RAISED])
    def test_values_that_are_replaced_before_they_are_scored_still_open_their_flag(self, steps, before):
        if before:
            steps.upload(visit(before))
        first = steps.store(steps.submit(visit(SEVERE)))
        upload = steps.progress()
        second = steps.store(steps.submit(visit(WELL)))
        steps.write(steps.score(first))
        steps.write(steps.score(second))
        assert [(flag.flag, flag.latest.flag, flag.changed) for flag in steps.flags()] == [
            ("urgent", "none", True)
        ]
        steps.withdraw(upload, with_urgent=True)
        assert len(steps.flags(level="urgent")) == bool(before)

    def test_a_name_that_is_corrected_meanwhile_opens_one_flag(self, steps):
        for stored in [steps.store(steps.submit(visit(SEVERE, subject_id=name))) for name in "pq"]:
            steps.write(steps.score(stored))
        assert [flag.subject_id for flag in steps.flags()] == ["q"]

    def test_values_open_nothing_if_their_file_is_withdrawn_meanwhile(self, steps):
        first = steps.store(steps.submit(visit(SEVERE)))
        upload = steps.progress()
        second = steps.store(steps.submit(visit(WELL)))
        steps.write(steps.score(first))
        steps.withdraw(upload)
        steps.write(steps.score(second))
        assert steps.flags() == []

    @pytest.mark.parametrize(
        ("between", "again", "reopens"),
        [
            (WELL | {"vaginal_bleeding": "no"}, BLEEDING | {"heart_rate": 77}, True),
            (None, BLEEDING | {"heart_rate": 77, "systolic_bp": 120}, True),
            (None, BLEEDING | {"heart_rate": 77}, False),
        ],
        ids=["it had stopped", "she was measured again", "one value was corrected"],
    )
    def test_an_undated_sign_weeks_later_is_a_new_one(self, steps, between, again, reopens):
        steps.upload(visit(BLEEDING))
        steps.close_flags()
        if between:
            later(steps, days=3).upload(visit(between))
        later(steps, days=30).upload(visit(again))
        assert steps.listed() == [("a", "urgent")] * reopens

    @pytest.mark.parametrize(
        ("again", "reopens"),
        [
            ({"systolic_bp": 1700}, True),
            ({"systolic_bp": 1200, "heart_rate": 1400}, True),
            ({"systolic_bp": 1200, "heart_rate": 77}, False),
        ],
        ids=["another value", "another field", "the same"],
    )
    def test_closing_a_record_to_correct_holds_only_for_the_problems_that_it_had(self, steps, again, reopens):
        steps.upload(visit(WELL | {"systolic_bp": 1200}))
        steps.act(*steps.flags(level="unknown"), "close")
        steps.upload(visit(WELL | again))
        assert [flag.flag for flag in steps.flags(level="unknown")] == ["unknown"] * reopens

    def test_a_decision_on_a_wrong_file_goes_with_it_even_if_the_right_one_came_first(self, steps):
        wrong = steps.upload(visit(pressure(200, 130)))
        steps.act(steps.flags()[0], "override", "the wrong file")
        steps.upload(visit(SEVERE))
        steps.withdraw(wrong)
        assert steps.listed() == [("a", "urgent")]

    def test_a_flag_that_a_later_file_would_have_opened_outlasts_a_withdrawal(self, steps):
        wrong = steps.upload(visit(pressure(155, 105)))
        steps.upload(visit(pressure(145, 95)))
        steps.upload(visit(WELL))
        steps.withdraw(wrong)
        assert steps.listed() == [("a", "review")]

    @pytest.mark.parametrize(
        ("others", "opened"),
        [((1, 9), 5), ((1, 9, 200), 0), ((1,), 0)],
        ids=["a week's", "a year's", "nearly all old"],
    )
    def test_any_number_of_dates_with_last_year_are_slips_in_a_file_of_the_last_weeks(
        self, steps, others, opened
    ):
        slips = [visit(SEVERE, f"slip {day}", observed_at=days_ago(day)) for day in range(367, 372)]
        steps.upload(*slips, *(visit(WELL, f"{day}", observed_at=days_ago(day)) for day in others))
        assert len(steps.flags()) == opened
