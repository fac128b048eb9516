"""Finds the values that an upload replaces before they could open a flag. A backlog must not lose an emergency."""

from collections import defaultdict

import sqlalchemy as sa

from screenline.store.pipeline import batches
from screenline.store.records.incoming import batch_of
from screenline.store.records.planning.plan import Plan


def by_batch(connection: sa.Connection, plan: Plan) -> dict[int, list[int]]:
    """The revisions that each of the plan's batches must score besides its own visits."""
    found = defaultdict(list)
    replaced: list[tuple[int, int]] = []
    if plan.replacing:
        replaced += zip(
            plan.replacing.rows["batch"].to_pylist(),
            plan.replacing.stored["revision"].to_pylist(),
            strict=True,
        )
    for change in plan.changes:
        if not (row := change.row):
            continue
        if change.displaced:
            found[row.batch].append(change.displaced)
        elif change.revised and change.stored.revision and not change.another_person:
            replaced.append((row.batch, change.stored.revision))
        elif (
            not change.revised
            and change.said
            and row.arrived_at < change.stored.arrived_at
            and not row.same_as
        ):
            found[row.batch].append(row.id)  # It came first, and is stored last.
    waiting = (
        batches.waiting_among(connection, {batch_of(revision) for _, revision in replaced})
        if replaced
        else set()
    )
    for batch, revision in replaced if waiting else ():
        if batch_of(revision) in waiting:
            found[batch].append(revision)
    return found
