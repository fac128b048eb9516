"""Takes the usual times off a column of dates, and puts them back. Moments are all distinct, but days are few."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from screenline.formats.chunks import FEW, TEXT, as_bytes

TIMED = (
    r"^(?P<day>\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[ T](?P<clock>(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d)?)"
    r"(?P<zone>Z|[-+](?:0\d|1[0-4]):[0-5]\d|)$"
)
PADDED = r"^(\d{4}[-/.]\d\d[-/.]\d\d|\d\d[-/.]\d\d[-/.]\d{4})[ T]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d)?$"
"""The usual kind of `TIMED`, whose parts can be cut out by their places. That is several times quicker."""
FRACTION = r"(:\d\d:\d\d)\.\d+"


class Split(NamedTuple):
    days: pa.Array
    """The whole cell, where it has no time of the usual kind."""
    clocks: pa.Array | None = None
    zones: pa.Array | None = None

    def with_times(self, days: pa.Array) -> pa.Array:
        """`days` are this column's, in ISO form or else no date. The result is spelt as by `spell_moment`."""
        if self.clocks is None:
            return days
        dated = pc.if_else(pc.equal(pc.binary_length(days), 10), days, None)
        moments = pc.binary_join_element_wise(dated, self.clocks, "T")
        spelled = pc.if_else(pc.equal(self.clocks, "00:00:00"), dated, moments)
        if self.zones is not None:
            in_utc = pc.binary_join_element_wise(moments, self.zones, "").cast(pa.timestamp("s", "UTC"))
            texts = pc.binary_replace_slice(in_utc.cast(pa.timestamp("s")).cast(TEXT), 10, 11, "T")
            spelled = pc.coalesce(pc.binary_join_element_wise(texts, "+00:00", ""), spelled)
        return pc.coalesce(spelled, days)


def split(cells: pa.Array) -> Split:
    if len(cells) <= FEW or b":" not in (text := as_bytes(cells)):
        return Split(cells)
    if not pc.match_substring_regex(cells, PADDED).false_count:
        return Split(_cut(cells, 0, 10), _with_seconds(_cut(cells, 11, 19)))
    whole_seconds = cells
    if b"." in text:
        whole_seconds = pc.replace_substring_regex(cells, FRACTION, r"\1", max_replacements=1)
    days, clocks, zones = pc.extract_regex(whole_seconds, TIMED).flatten()
    has_zone = pc.not_equal(zones, "")
    zones = pc.if_else(has_zone, zones, None) if has_zone.true_count else None
    return Split(pc.coalesce(days, cells), pc.ascii_lpad(_with_seconds(clocks), 8, "0"), zones)


def _cut(cells: pa.Array, start: int, stop: int) -> pa.Array:
    return pc.binary_slice(cells.view(pa.binary()), start, stop).view(TEXT)


def _with_seconds(clocks: pa.Array) -> pa.Array:
    if not (lacks := pc.less_equal(pc.binary_length(clocks), 5)).true_count:
        return clocks
    return pc.if_else(lacks, pc.binary_join_element_wise(clocks, ":00", ""), clocks)
