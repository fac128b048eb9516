"""A worker's step: score stored batches, and hand their results on."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from screenline.errors import Unavailable
from screenline.logs import cause
from screenline.messages import BatchScored
from screenline.scoring.scorer import Scorer
from screenline.store.engine.encoding import pack_results
from screenline.store.pipeline import batches, members, rescoring, results
from screenline.usecases.context import Context
from screenline.usecases.leases import renewing
from screenline.usecases.pipeline.operations import set_batches_aside

ATTEMPTS = 3
"""With the models, and then as many again with the rules alone."""
LEASES = 10
"""Times `overdue_seconds`: how long an attempt may run, and how long its results may take to be written."""
AT_ONCE = 10_000
"""Records. Scoring more together takes more memory, and no less time."""

HandOver = Callable[[BatchScored], object]
"""Returns True if it has written the results itself, which ends their batches."""

log = logging.getLogger(__name__)


def score_batches(context: Context, ids: Sequence[int], hand_over: HandOver, lease: float) -> None:
    """Score those of these batches that still wait. A failure is recorded with its batch, not raised."""

    def alike(batch: sa.Row) -> tuple[object, ...]:
        """Small batches of uploads are scored together. One that has failed before is tried alone."""
        return batch.study, batch.district, 0 if batch.upload and batch.attempts == 1 else batch.id

    now = context.now()
    with context.db.write(durable=False) as connection:
        started = batches.start(connection, ids, now, now + timedelta(seconds=lease))
    for _, group in groupby(sorted(started, key=alike), key=alike):
        _attempt(context, list(group), hand_over)


def renewing_lease(context: Context, batch: int, lease: float) -> AbstractContextManager[None]:
    """While this is entered no other worker takes the batch, so a slow one does not use up its attempts."""
    return renewing(context, lease, lambda connection, until: batches.extend_lease(connection, batch, until))


def await_writing(context: Context, ids: Sequence[int], seconds: float) -> None:
    """Their results are on their way, so scoring them again any sooner would only add to a backlog."""
    later = context.now() + timedelta(seconds=seconds)
    _change(context, ids, leased_until=later, due_at=later)


def storable_results(scorer: Scorer, records: pa.RecordBatch) -> pa.RecordBatch:
    """Of stored visits, as `results.answers_of` gives them."""
    keyed = []
    for start in range(0, len(records) or 1, AT_ONCE):
        part = records.slice(start, AT_ONCE)
        for rows in map(pack_results, scorer.results(part)):
            keyed.append(
                rows.append_column("visit", part["_visit"]).append_column("revision", part["_revision"])
            )
    return pa.concat_batches(keyed)


def _attempt(context: Context, group: list[sa.Row], hand_over: HandOver) -> None:
    first, ids = group[0], [batch.id for batch in group]
    about = {"batch": first.id, "upload": first.upload, "study": first.study}
    failure = (first.cause or "its worker died on each attempt") if first.attempts > ATTEMPTS else None
    if failure and first.attempts > 2 * ATTEMPTS:
        return set_batches_aside(context, ids, failure)
    try:
        is_written = hand_over(_score(context, group, failure)) is True
        log.info("batch scored", extra=about)
        if is_written:
            return None
    except Unavailable:
        log.warning("a server is away, so the batch waits", extra=about, exc_info=True)
    except Exception as error:
        log.exception("an attempt failed", extra=about)
        return _change(context, ids, cause=cause(error), leased_until=None, due_at=None)
    # The worker did its part, or a server was away, so no attempt so far counts against these batches.
    return _change(context, ids, attempts=0)


def _score(context: Context, group: list[sa.Row], failure: str | None) -> BatchScored:
    catalog, first, ids = context.catalog, group[0], tuple(batch.id for batch in group)
    deployment = catalog.serving(first.study)
    scorer = Scorer(deployment.study, {}, no_model="model_failed") if failure else catalog.scorer(deployment)
    fresh = catalog.fresh(deployment, rules_only=bool(failure))
    with context.db.read() as connection:
        forced = first.rescoring and not failure and rescoring.find(connection, first.rescoring).everything
        visits = np.concatenate(list(members.visits_of(connection, ids).values()))
        records = results.answers_of(connection, deployment.study, visits, None if forced else fresh)
        if displaced := [revision for batch in group for revision in batch.displaced or ()]:
            records = pa.concat_batches(
                [records, results.earlier_answers(connection, deployment.study, displaced)]
            )
    return BatchScored(
        study=first.study,
        district=first.district,
        batches=ids,
        stamps=tuple(batch.stamp for batch in group),
        deployment=deployment.id,
        rows=storable_results(scorer, records),
        failure=failure,
    )


def _change(context: Context, ids: Sequence[int], **values: Any) -> None:
    with context.db.write(durable=False) as connection:
        batches.change_waiting(connection, ids, **values)
