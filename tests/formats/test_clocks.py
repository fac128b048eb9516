from datetime import date

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.formats.chunks import FEW
from screenline.formats.values.keys import Dates

PARTS = (
    [
        "2026-03-02",
        "2026-02-30",
        "24/03/2026",
        "1/2/26",
        "3.24.2026",
        "2026/3/2",
        "1900-01-01",
        "1899-12-31",
        "n/a",
    ],
    [" ", "T", ", "],
    [
        "00:00",
        "0:00:00",
        "9:05",
        "14:05",
        "23:59:59",
        "24:00",
        "14:05:60",
        "14:05:07.123",
        "00:00:00.5",
        "2:05 pm",
        "",
    ],
    ["", "", "Z", "+03:00", "-11:30", "+0300", "+24:00"],
)
CELLS = st.tuples(*map(st.sampled_from, PARTS)).map("".join) | st.none()
PADDED = st.tuples(
    st.sampled_from(["2026-03-02", "2026-02-30", "24/03/2026", "02.03.2026", "1899-12-31"]),
    st.sampled_from([" 00:00", "T00:00:00", " 14:05", "T23:59:59"]),
).map("".join)
COLUMNS = st.one_of(st.lists(cells, min_size=10, max_size=FEW) for cells in (CELLS, PADDED | st.none()))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(COLUMNS, st.sampled_from(["day-first", "month-first"]))
def test_a_long_column_of_dates_is_read_as_a_short_one(cells, order):
    def read(times):
        dates, column = Dates(date(2027, 1, 1)), pa.array(cells * times, pa.string())
        dates.survey(column, rows := pa.array(range(2, 2 + len(column))))
        dates.order = order
        found = dates.texts(column, rows), dates.days(column)
        return [one[: len(cells)].to_pylist() for one in found], dates.doubt, set(dates.shown), dates.past

    assert read(4) == read(1)
