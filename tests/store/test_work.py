"""Each step is safe to repeat, and none depends on which ends first."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.errors import Conflict, Refused, Unavailable
from screenline.messages import BatchScored, BatchSubmitted
from screenline.models.model import Model
from screenline.store import tables
from screenline.usecases.pipeline import operations
from screenline.usecases.pipeline.scoring import ATTEMPTS, renewing_lease, score_batches
from tests.store.steps import RAISED, Steps, WithSteps, later, visit
from tests.system import SEVERE, VITALS, WELL, eventually

SENT = st.sampled_from([WELL, RAISED, SEVERE])


def as_text(values):
    return {name: str(value) for name, value in values.items()}


class TestWork(WithSteps):
    def test_a_slow_batch_is_not_taken_by_a_second_worker(self, steps):
        [batch], scored = steps.store(steps.submit(visit(SEVERE))), []

        def slowly(message):
            [taken] = steps.rows(tables.batches)
            eventually(
                lambda: (
                    steps.rows(tables.batches)[0].leased_until > taken.leased_until + timedelta(seconds=1.5)
                )
            )
            assert steps.score([batch]) == []
            scored.append(message)

        with renewing_lease(steps.context, batch, 1.5):
            score_batches(steps.context, [batch], slowly, 1.5)
        assert len(scored) == 1

    @settings(max_examples=20)
    @given(data=st.data(), sent=st.lists(SENT, min_size=1, max_size=4))
    def test_the_last_to_arrive_wins_in_any_order_of_work(self, steps, data, sent):
        steps = Steps(steps.context)
        submitted = [steps.submit(visit(values, note=number))[0] for number, values in enumerate(sent)]
        pending = [(steps.store, [message]) for message in submitted * 2]
        following = {steps.store: steps.score, steps.score: steps.write}
        while pending:
            step, items = pending.pop(data.draw(st.integers(0, len(pending) - 1)))
            if handed := step(items):
                pending += [(following[step], handed)] * 2

        assert steps.answers() == as_text(sent[-1])
        [result], listed = steps.results(), steps.flags()
        assert [flag.latest.flag for flag in listed] == (
            [] if all(one == WELL for one in sent) else [result["flag"]]
        )
        assert (SEVERE in sent) == any(flag.flag == "urgent" for flag in listed)
        assert +steps.worklist().counts == {flag.flag: 1 for flag in listed}
        assert steps.progress().flags[result["flag"]] == 1
        assert sum(
            row.value for row in steps.rows(tables.totals, district=steps.district, name="records")
        ) == len(sent)

    @settings(max_examples=10)
    @given(st.lists(SENT, min_size=2, max_size=5), st.randoms())
    def test_uploads_stored_together_end_as_if_stored_in_turn(self, steps, sent, random):
        steps = Steps(steps.context)
        messages = [steps.submit(visit(values, note=number))[0] for number, values in enumerate(sent)]
        random.shuffle(messages)
        steps.write(steps.score(steps.store(messages[:-1]) + steps.store(messages[-1:])))
        assert steps.answers() == as_text(sent[-1])
        assert (steps.progress().state, sum(steps.progress().flags.values())) == ("done", 1)

    def test_each_of_the_uploads_that_are_written_together_opens_its_own_flags(self, steps):
        ids = steps.store([steps.submit(visit(SEVERE, name))[0] for name in "abc"])
        steps.write(steps.score(ids))
        assert sorted(event.batch for event in steps.rows(tables.flag_events)) == sorted(ids)

    def test_unchanged_records_are_not_scored_again(self, steps):
        steps.upload(visit(SEVERE))
        [message] = steps.score(steps.store(steps.submit(visit(SEVERE), visit(WELL, "b"))))
        assert len(message.rows) == 1
        steps.write([message])
        assert (steps.progress().unchanged, steps.progress().flags["urgent"]) == (1, 1)
        assert [result["flag"] for result in steps.results()] == ["urgent", "none"]

    def test_results_with_rows_missing_are_not_given_out(self, steps):
        operations.set_batches_aside(steps.context, steps.store(steps.submit(visit(SEVERE))), "it broke")
        with pytest.raises(Conflict, match="it broke"):
            steps.results()

    def test_a_file_keeps_its_results_while_a_correction_waits_for_its_own(self, steps):
        first = steps.upload(visit(SEVERE))
        steps.store(steps.submit(visit(WELL)))
        assert [result["flag"] for result in steps.results(first)] == ["urgent"]

    def test_a_batch_that_no_model_can_score_gets_its_rules_flags_and_can_be_retried(
        self, steps, monkeypatch
    ):
        def fail(self, x):
            raise ValueError(f"cannot take {x}")

        with monkeypatch.context() as broken:
            broken.setattr(Model, "predict", fail)
            steps.upload(visit(RAISED), visit(WELL, "b"), visit(WELL | {"blood_sugar": 10.5}, "c"))
            for _ in range(ATTEMPTS):
                steps.sweep()
        progress = steps.progress()
        assert progress.state == "failed" and "ValueError" in progress.cause and "112" not in progress.cause
        assert [result["flag"] for result in steps.results()] == ["review", "unknown", "unknown"]

        assert operations.retry_batches(steps.context) == 1
        steps.sweep()
        assert (steps.progress().state, steps.progress().counts["scored"]) == ("done", 3)
        assert sorted(steps.listed()) == [("a", "review"), ("c", "review")]

    def test_waiting_fails_no_batch(self, steps):
        def away(_):
            raise Unavailable("Kafka is away")

        ids = steps.store(steps.submit(visit(WELL)))
        for hand_over in itertools.chain(*[(away, lambda _: None)] * 2 * ATTEMPTS):
            score_batches(steps.context, ids, hand_over, lease=0)
        steps.write(steps.score(ids))
        assert steps.progress().state == "done"

    def test_a_batch_whose_task_was_lost_falls_due_by_the_clock(self, steps):
        steps.store(steps.submit(visit(SEVERE)))
        steps.sweep()
        assert steps.flags() == []
        later(steps, seconds=61).sweep()
        assert steps.listed() == [("a", "urgent")]

    def test_half_an_upload_is_completed_by_sending_it_again(self, steps, monkeypatch):
        monkeypatch.setattr("screenline.usecases.intake.accept.BATCH_RECORDS", 2)
        rows = [WELL | {"age": age} for age in range(20, 25)]
        steps.write(steps.score(steps.store(steps.submit(*rows)[1:2])))
        assert (steps.progress().state, steps.progress().counts["waiting"]) == ("running", 3)
        assert steps.upload(*rows).state == "done"
        assert [result["record_id"] for result in steps.results()] == list("12345")

    def test_steps_side_by_side_leave_each_flag_on_the_newest_values(self, steps):
        sent = [
            steps.submit(*(visit(SEVERE | {"heart_rate": pulse}, str(n)) for n in range(50)))
            for pulse in range(70, 76)
        ]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda messages: steps.write(steps.score(steps.store(messages))), sent * 2))
        assert steps.sql(
            """SELECT count(*) FROM current_results WHERE answers LIKE '%"heart_rate":"75"%'"""
        ) == [(50,)]
        assert {flag.revision for flag in steps.rows(tables.flags)} == {
            row.revision for row in steps.rows(tables.visits)
        }

    def test_a_batch_that_the_first_release_left_on_kafka_is_stored(self, steps):
        [message] = steps.submit(visit(SEVERE))
        old = message.rows.select([name for name in message.rows.schema.names if not name.startswith("_")])
        steps.write(
            steps.score(
                steps.store([BatchSubmitted(study=VITALS, upload=message.upload, number=0, rows=old)])
            )
        )
        assert steps.listed() == [("a", "urgent")]

    def test_a_message_that_is_not_ours_is_refused(self, steps):
        [message] = steps.submit(WELL)
        for data in (b"", b"junk", message.encode()[:-40]):
            with pytest.raises(Refused):
                BatchSubmitted.decode(data)
        with pytest.raises(Refused):
            BatchScored.decode(message.encode())
        with pytest.raises(Refused):
            steps.store(
                [BatchSubmitted(study=VITALS, upload="0" * 32, number=0, rows=pa.record_batch({"a": [1]}))]
            )
