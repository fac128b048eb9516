import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.store.engine.encoding import pack_answers, with_answers
from screenline.studies.row_lists import FEW

NAMES = ["age", "pulse"]
TEXTS = st.sampled_from([None, "27", "2026-03-02", "2026-03-02 14:05:00", 'a "b"\n°', "true"])


@settings(derandomize=True, max_examples=60)
@given(
    st.lists(st.fixed_dictionaries(dict.fromkeys(NAMES, TEXTS)), max_size=2), st.sampled_from([1, FEW + 1])
)
def test_answers_come_back_as_the_texts_that_they_were(some, copies):
    records = pa.RecordBatch.from_pylist(some * copies, pa.schema(dict.fromkeys(NAMES, pa.string())))
    stored = pa.record_batch({"visit": pa.nulls(len(records)), "answers": pack_answers(records, NAMES)})
    assert with_answers(stored, NAMES).drop_columns("visit") == records
