"""Opens the flags of values that were replaced before their own result was written."""

import dataclasses

import numpy as np
import pyarrow as pa

from screenline.store.care import visits
from screenline.store.pipeline import batches
from screenline.store.records.incoming import batch_of
from screenline.studies.findings import REVIEW
from screenline.usecases.pipeline import flag_results
from screenline.usecases.pipeline.flagging import Flagging


def follow_displaced(flagging: Flagging, revisions: pa.RecordBatch) -> set[int]:
    """As if each had been written in its turn. Returns the visits that are still the same person's."""
    connection = flagging.connection
    rows = flag_results.of_revisions(connection, revisions)
    rows = rows.filter(rows["level"].to_numpy() >= REVIEW)
    stored = visits.by_id(connection, rows["visit"].to_numpy())
    whose = visits.who_and_when(connection, rows["revision"].to_numpy()).to_pydict()
    person_of = dict(zip(whose["revision"], whose["person"], strict=True))
    found = [
        (stored[row["visit"]], person_of[row["revision"]])
        for row in rows.select(["visit", "revision"]).to_pylist()
    ]
    is_hers = np.array([visit.person == person for visit, person in found], bool)
    flagging.open_displaced(rows.filter(~is_hers))

    hers = rows.filter(is_hers & np.array([visit.revision is not None for visit, _ in found], bool))
    brought_by = batch_of(hers["revision"].to_numpy())
    turns = set(brought_by.tolist())
    for batch in sorted(turns - batches.withdrawn_among(connection, turns)):
        in_turn = dataclasses.replace(
            flagging, cause=flagging.cause._replace(batch=batch), visits_of_batches={}
        )
        in_turn.follow(hers.filter(brought_by == batch))
    return set(hers["visit"].to_pylist())
