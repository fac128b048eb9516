from unittest.mock import patch

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from screenline.store import tables
from screenline.store.care import flags, same_findings
from tests.store.steps import RAISED, UNSCORED, Steps, WithSteps, days_ago, visit
from tests.system import SEVERE, WELL

VALUES = st.sampled_from([SEVERE, SEVERE, RAISED, RAISED, WELL, UNSCORED])
OTHERWISE = st.sampled_from(
    [{}, {}, {}, {"subject_id": "another"}, {"observed_at": days_ago(3)}, {"observed_at": days_ago(-30)}]
)
CHANGES = st.lists(
    st.tuples(st.none() | VALUES, OTHERWISE, st.sampled_from([None, None, "acknowledge", "close"])),
    min_size=2,
    max_size=3,
)
UNIQUE_IDS = ("registry", "unique_ids = true")


def pairing_none(news, held):
    return np.zeros(len(news), bool), held[:0]


class TestSameFindings(WithSteps):
    def test_their_flags_end_as_they_would_one_by_one(self, steps):
        def after(values, changes):
            district = Steps(steps.context)
            for pulse, (other_values, keys, action) in enumerate([(None, {}, None), *changes], 70):
                values = other_values or values
                keys = {"subject_id": "her", "observed_at": days_ago(1)} | keys
                district.upload(visit(values | {"heart_rate": pulse}, **keys), mapping=UNIQUE_IDS)
                for flag in district.flags() if action else ():
                    district.act(flag, action)
            whose = f"district = '{district.district}'"
            return [
                district.sql(query)
                for query in (
                    "SELECT level, state, changed, mark, edition, date(local_time), revision = raised_revision, "
                    f"(SELECT answers FROM revisions WHERE id = revision) FROM flags WHERE {whose} ORDER BY id",
                    "SELECT event, level, state, (SELECT count(*) FROM batches b WHERE b.district = e.district "
                    f"AND b.id <= e.batch) FROM flag_events e WHERE {whose} ORDER BY id",
                    f"SELECT name, label, value FROM totals WHERE {whose} AND name LIKE 'flags %%' ORDER BY 1, 2",
                )
            ]

        @settings(max_examples=10)
        @example(SEVERE, [(None, {}, None), (None, {"observed_at": days_ago(3)}, None)])
        @example(
            RAISED, [(None, {}, "acknowledge"), (None, {}, None), (None, {"subject_id": "another"}, None)]
        )
        @given(VALUES, CHANGES)
        def check(values, changes):
            with patch.object(same_findings, "pair", pairing_none):
                expected = after(values, changes)
            assert after(values, changes) == expected

        check()

    def test_such_a_flag_is_not_loaded(self, steps):
        keys = {"facility": "North", "observed_at": days_ago(1)}
        steps.upload(visit(SEVERE, **keys))
        with patch.object(flags, "load", side_effect=AssertionError):
            steps.upload(visit(SEVERE | {"heart_rate": 71}, **keys))
        [flag], [_, event] = steps.rows(tables.flags), steps.rows(tables.flag_events)
        assert (flag.changed, flag.edition, flag.revision) == (True, 2, steps.rows(tables.visits)[0].revision)
        assert (event.event, event.flag, event.facility) == ("changed", flag.id, flag.facility)
