import pytest

from screenline.formats.reading import read
from tests.formats.helpers import VITALS, as_file


@pytest.mark.parametrize(
    ("content", "spoken", "lacks"),
    [
        ("id,age,pulse\n1,27,\n2,28,\n", {"age", "heart_rate"}, [None, None]),
        ([{"id": 1, "sbp": 170}, {"id": 2, "age": None}], {"systolic_bp", "age"}, ["age", "systolic_bp"]),
        ([{"id": 1, "sbp": 170, "age": None}], {"systolic_bp", "age"}, [None]),
    ],
)
def test_a_narrow_batch_leaves_out_only_the_fields_that_no_record_speaks_of(content, spoken, lacks):
    for _ in range(2):  # A lone record is read from a cache the second time.
        with read(VITALS, as_file(content)) as reading:
            [wide], [narrow] = reading.batches(10), reading.batches(10, narrow=True)
        assert VITALS.fields.keys() & narrow.schema.names == spoken
        assert narrow["_lacks"].to_pylist() == lacks
        assert wide.select(narrow.schema.names).drop_columns("_lacks") == narrow.drop_columns("_lacks")
        for all_lacked, lacked in zip(wide["_lacks"].to_pylist(), lacks, strict=True):
            assert set(all_lacked.split()) == VITALS.fields.keys() - spoken | set((lacked or "").split())
