"""Writes the event of each change to a flag, and keeps the running totals of flags in step."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from screenline.care.flag_policy import Event
from screenline.store.engine import bulk
from screenline.store.engine.dialects import Among
from screenline.store.pipeline import totals
from screenline.store.tables import flag_events, flags

FlagRow = Any
"""Has each column of `flags` as an attribute."""

_OPENED = {
    **{name: sa.bindparam(name, type_=flag_events.c[name].type) for name in ("at", "batch", "token")},
    **{name: flags.c[name] for name in ("district", "study", "facility", "visit", "level", "state")},
    "flag": flags.c.id,
    "event": sa.literal("opened"),
}
_JUST_OPENED = sa.select(*_OPENED.values()).where(
    Among(flags.c.visit, "ids"), flags.c.id > sa.bindparam("after")
)
_ADD_OPENED = flag_events.insert().from_select(list(_OPENED), _JUST_OPENED)


class Cause(NamedTuple):
    """When flags change, and through which batch or whose token."""

    at: datetime
    batch: int | None = None
    token: int | None = None


class Happened(NamedTuple):
    """To the flag that was `before`, with its level, state and facility afterwards."""

    before: FlagRow
    event: Event
    level: int
    state: str
    facility: int | None


def note(connection: sa.Connection, happened: list[Happened], cause: Cause) -> None:
    events, steps = [], Counter[tuple[Any, ...]]()
    for row, event, level, state, facility in happened:
        district, study = row.district, row.study
        whose = {"flag": row.id, "district": district, "study": study, "visit": row.visit}
        events.append(whose | {"event": event, "level": level, "state": state, "facility": facility})
        steps[district, study, row.level, row.state, row.facility] -= 1
        steps[district, study, level, state, facility] += event != "erased"
    known = {name: value for name, value in cause._asdict().items() if value is not None}
    bulk.insert(connection, flag_events, bulk.as_columns(events), **known)
    changes: dict[tuple[str, str], totals.Changes] = defaultdict(Counter)
    for (district, study, *kind), count in steps.items():
        changes[district, study].update(dict.fromkeys(totals.counting(*kind), count))
    for (district, study), counted in changes.items():
        totals.add(connection, district, study, counted)


def note_opened(
    connection: sa.Connection,
    district: str,
    study: str,
    new: pa.RecordBatch,
    batches: list[int | None],
    after: int,
    cause: Cause,
) -> None:
    """For the flags that were just added, whose ids are all higher than `after`."""
    opened = defaultdict(list)
    for batch, visit in zip(batches, new["visit"].to_pylist(), strict=True):
        opened[batch].append(visit)
    shared = cause._asdict() | {"after": after}
    connection.execute(_ADD_OPENED, [shared | {"batch": batch, "ids": ids} for batch, ids in opened.items()])
    counted: totals.Changes = Counter()
    for (level, facility), count in Counter(
        zip(new["level"].to_pylist(), new["facility"].to_pylist(), strict=True)
    ).items():
        counted.update(dict.fromkeys(totals.counting(level, "open", facility), count))
    totals.add(connection, district, study, counted)


def opening_batches(connection: sa.Connection, ids: Iterable[int]) -> dict[int, set[int | None]]:
    """By flag: the batches that have opened or raised it since it was last closed."""
    query = sa.select(flag_events).where(Among(flag_events.c.flag, "ids")).order_by(flag_events.c.id)
    found: dict[int, set[int | None]] = defaultdict(set)
    for event in connection.execute(query, {"ids": ids}):
        if event.state == "closed":
            found[event.flag].clear()
        elif event.event in ("opened", "raised", "reopened"):
            found[event.flag].add(event.batch)
    return found
