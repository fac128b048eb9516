"""Gives results as a pandas DataFrame, under the index of the one that was scored."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from pandas import DataFrame


def as_frame(table: pa.Table) -> "DataFrame":
    """Of texts and floats. Arrow's own conversion takes longer to set up than a small table takes to score."""
    import pandas as pd

    if pd.__version__.startswith(("1.", "2.")):
        return table.to_pandas(use_threads=False)
    from pandas.api.internals import create_dataframe_from_blocks

    empty, kinds = _empty_frame(tuple(table.schema.names), tuple(table.schema.types))
    blocks = []
    for place, (cells, kind) in enumerate(zip(_with_large_texts(table), kinds, strict=True)):
        if isinstance(kind, pd.StringDtype):
            block = pd.arrays.ArrowStringArray(cells, dtype=kind)
        else:
            block = np.array(cells, kind, ndmin=2)
        blocks.append((block, np.array([place])))
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(table)), empty.columns.view())


def _with_large_texts(table: pa.Table) -> list[Any]:
    """Its columns, as pandas takes them. One row's texts are made in one call, which is quicker than casting each."""
    if len(table) != 1:
        return [
            one.cast(pa.large_string()) if one.type == pa.string() else one.to_numpy()
            for one in table.columns
        ]
    row = [cells.to_pylist()[0] for cells in table.columns]
    texts = pa.chunked_array([[cell if isinstance(cell, str) else None for cell in row]], pa.large_string())
    kinds = table.schema.types
    return [texts.slice(at, 1) if kinds[at] == pa.string() else [cell] for at, cell in enumerate(row)]


@functools.lru_cache(maxsize=64)
def _empty_frame(names: tuple[str, ...], types: tuple[pa.DataType, ...]) -> tuple["DataFrame", list[Any]]:
    empty = pa.schema(zip(names, types, strict=True)).empty_table().to_pandas()
    return empty, empty.dtypes.tolist()


def with_index_of(frame: "DataFrame", results: "DataFrame", positions: np.ndarray) -> "DataFrame":
    """`positions` says which row of the frame each result is of."""
    if len(positions) != len(frame) or (positions != np.arange(len(frame))).any():
        # Assigning by label would give a skipped row the result of another row with its label. So it gets an empty one.
        sharing = np.flatnonzero(frame.index.duplicated(keep=False))
        positions = np.concatenate([positions, np.setdiff1d(sharing, positions)])
        order = np.argsort(positions, kind="stable")
        results = results.reindex(order)
        results.index = frame.index.take(positions[order])
    else:
        results.index = frame.index
    # pandas refuses to group or merge by a name that is both a column and a level of the index.
    if any(name in results.columns for name in results.index.names if name is not None):
        results.index = results.index.set_names(
            [None if n in results.columns else n for n in results.index.names]
        )
    return results
