"""A correction must not pass for an old version because two files tell the time differently."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.store.steps import RAISED, Steps, WithSteps, days_ago, pressure, visit, with_settings
from tests.system import SEVERE, WELL

DHAKA, LIMA = ZoneInfo("Asia/Dhaka"), ZoneInfo("America/Lima")


def ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()


def on_the_wall(hours, zone):
    return (datetime.now(zone) - timedelta(hours=hours)).replace(tzinfo=None).isoformat()


def pressure_of(steps, record_id="a"):
    return int(steps.answers(record_id)["systolic_bp"])


class TestEditTimes(WithSteps):
    @pytest.mark.parametrize("overtaken", [False, True])
    @pytest.mark.parametrize(
        ("first", "second"),
        [(None, ago(20)), (None, days_ago(0)), (on_the_wall(1, DHAKA), None), ("2072-01-01", ago(1))],
        ids=["sent after the edit", "a day alone", "a clock ahead", "a mistyped year"],
    )
    def test_the_later_file_wins_where_the_times_cannot_be_compared(self, steps, first, second, overtaken):
        sent = [steps.submit(visit(WELL, edited_at=first)), steps.submit(visit(SEVERE, edited_at=second))]
        for messages in reversed(sent) if overtaken else sent:
            steps.write(steps.score(steps.store(messages)))
        assert (pressure_of(steps), steps.listed()) == (SEVERE["systolic_bp"], [("a", "urgent")])
        steps.withdraw(steps.upload(visit(RAISED)))
        assert pressure_of(steps) == SEVERE["systolic_bp"]

    @pytest.mark.parametrize("edited_at", [ago(20), on_the_wall(1, DHAKA)], ids=["past", "ahead"])
    def test_a_correction_outlasts_the_next_export_of_the_mistake(self, steps, edited_at):
        mistake = visit(WELL, edited_at=edited_at)
        steps.upload(mistake)
        steps.upload(visit(SEVERE))
        assert steps.upload(mistake, visit(WELL, "b")).outdated == 1
        assert pressure_of(steps) == SEVERE["systolic_bp"]

    @pytest.mark.parametrize("zone", [DHAKA, LIMA])
    @pytest.mark.parametrize("local", ["older", "newer"])
    def test_dhis2s_local_times_and_its_times_in_utc_are_put_in_order(self, steps, zone, local):
        steps = with_settings(steps, timezone=zone)
        older, newer = (
            (on_the_wall(31, zone), ago(30)) if local == "older" else (ago(31), on_the_wall(30, zone))
        )
        event = {"event": "a", "programStage": "s"}
        steps.upload(SEVERE | event | {"updatedAt": newer})
        assert steps.upload(WELL | event | {"updatedAt": older}).outdated == 1

    def test_an_odk_submission_that_was_never_edited_dates_from_its_making(self, steps):
        def submission(values, updated):
            return values | {"__id": "uuid:a", "__system": {"submissionDate": ago(70), "updatedAt": updated}}

        steps.upload(submission(WELL, None))
        assert steps.upload(submission(SEVERE, ago(20))).corrected == 1
        assert steps.upload(submission(WELL, None)).outdated == 1
        assert pressure_of(steps, "uuid:a") == SEVERE["systolic_bp"]

    @pytest.mark.parametrize(
        "files",
        [
            [(WELL, 30), (SEVERE, None), (WELL | {"heart_rate": 81}, 20)],
            [(SEVERE, 10), (SEVERE, None), (WELL, 30)],
            [(RAISED, None), (SEVERE, 10), (WELL, 20)],
            [(SEVERE, None), (WELL, 20), (SEVERE, 10)],
            [(WELL, -5), (SEVERE, 0)],
        ],
        ids=[
            "a mistake beside news",
            "a repeat between",
            "an older edit last",
            "a value set back",
            "a clock set right",
        ],
    )
    def test_files_with_and_without_edit_times_leave_the_newest_value(self, steps, files):
        for number, (values, hours) in enumerate(files):
            steps.upload(visit(values, edited_at=None if hours is None else ago(hours), copy=number))
        kept = steps.answers()
        assert int(kept["systolic_bp"]) == SEVERE["systolic_bp"]
        steps.withdraw(steps.upload(visit(pressure(101, 61, heart_rate=66))))
        assert steps.answers() == kept

    def test_another_womans_row_with_an_edit_time_replaces_the_whole_record_in_either_order(self, steps):
        first, second = (
            visit(WELL, subject_id="p"),
            visit({"systolic_bp": 170}, subject_id="q", edited_at=ago(20)),
        )
        for order in (list, reversed):
            fresh = Steps(steps.context)
            for messages in order([fresh.submit(first), fresh.submit(second)]):
                fresh.write(fresh.score(fresh.store(messages)))
            assert fresh.answers() == {"systolic_bp": "170"}
