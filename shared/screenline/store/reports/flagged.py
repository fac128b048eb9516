"""Counts flags for the report, from their events. Those never change, so a flag's old count can be worked out again."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow.compute as pc
import sqlalchemy as sa

from screenline.care.access import Caller
from screenline.care.episodes import Episode, Happening, episodes
from screenline.store.access.facilities import within_reach
from screenline.store.engine import bulk
from screenline.store.engine.bulk import moment
from screenline.store.engine.dialects import Among, upsert
from screenline.store.records.incoming import as_tuples
from screenline.store.reports import tallies
from screenline.store.reports.tallies import EVER, NO_FACILITY, NOW, OF_FLAGS, Key, Tally
from screenline.store.tables import counted_events, flag_events, flags
from screenline.studies.findings import FLAGS, URGENT

HOUR, DAY = 3600, 86400
LIMITS = (300, 900, HOUR, 4 * HOUR, DAY, 3 * DAY, 7 * DAY, 30 * DAY, float("inf"))
"""Seconds. A wait is counted under the first that it does not exceed."""
UNSEEN_URGENT = f"{OF_FLAGS} urgent and unseen"

_OURS = sa.select(*flag_events.c["id", "flag"]).filter_by(district=sa.bindparam("district"))
_FOLLOWING = sa.select(
    _OURS.where(flag_events.c.id > sa.bindparam("after"))
    .order_by(flag_events.c.id)
    .limit(sa.bindparam("most"))
    .subquery()
)
_HISTORIES = sa.select(*flag_events.c["flag", "id", *Happening._fields]).where(
    Among(flag_events.c.flag, "ids")
)


def named(level: int, *words: object) -> str:
    """The name of one of a level's tallies."""
    return " ".join(map(str, (OF_FLAGS, FLAGS[level], *words)))


def last_event(connection: sa.Connection, district: str) -> int:
    return connection.scalar(_OURS.order_by(flag_events.c.id.desc()).limit(1), {"district": district}) or 0


def last_counted(connection: sa.Connection, district: str, zone: ZoneInfo) -> int:
    """0 if the events were counted in another time zone, whose months begin at other times."""
    query = sa.select(counted_events.c.event).filter_by(district=district, zone=str(zone))
    return connection.scalar(query) or 0


def counted_in(connection: sa.Connection, district: str) -> ZoneInfo | None:
    """The time zone that its events were last counted in."""
    zone = connection.scalar(sa.select(counted_events.c.zone).filter_by(district=district))
    return ZoneInfo(zone) if zone else None


def count_next(connection: sa.Connection, district: str, zone: ZoneInfo, most: int) -> Tally:
    """Count up to so many further events. Returns what they change in the tallies."""
    after, changes = last_counted(connection, district, zone), Tally()
    if not len(news := bulk.fetch_joined(connection, _FOLLOWING, district=district, after=after, most=most)):
        return changes
    if not after:
        tallies.forget_flags(connection, district)
    last = int(news["id"].to_numpy().max())
    # Take out what each flag counted for before these events, and put in what it counts for now.
    times_counted = Counter[tuple[tuple[Any, ...], ...]]()
    for ids, events in _histories(connection, pc.unique(news["flag"]).to_numpy()):
        times_counted[events[: bisect_right(ids, after)]] -= 1
        times_counted[events[: bisect_right(ids, last)]] += 1
    for events, times in times_counted.items():  # The flags of one upload mostly share their history.
        for key, value in _of_flag([Happening(moment(at), *rest) for at, *rest in events], zone):
            changes[key] += times * value
    place = {"event": last, "zone": str(zone)}
    put = upsert(connection, counted_events).values(district=district, **place)
    connection.execute(put.on_conflict_do_update(index_elements=["district"], set_=place))
    return changes


def overdue(connection: sa.Connection, caller: Caller, today: date) -> list[sa.Row]:
    """By facility and study: how many flags are past their date to see her again."""
    query = sa.select(*flags.c["facility", "study"], sa.func.count()).where(
        within_reach(caller, flags), sa.text("flags.due_on IS NOT NULL"), flags.c.due_on < today
    )
    return list(connection.execute(query.group_by(*flags.c["facility", "study"])))


def _histories(
    connection: sa.Connection, flag_ids: np.ndarray
) -> Iterator[tuple[list[int], tuple[Any, ...]]]:
    """For each flag, in order: its events' ids, and their `Happening` columns with each time in microseconds."""
    rows = bulk.fetch_joined(connection, _HISTORIES, ids=flag_ids)
    rows = rows.sort_by([("flag", "ascending"), ("id", "ascending")])
    ids, events = rows["id"].to_pylist(), tuple(as_tuples(rows.select(Happening._fields)))
    starts = np.unique(rows["flag"], return_index=True)[1].tolist()
    for start, stop in pairwise([*starts, len(rows)]):
        yield ids[start:stop], events[start:stop]


def _of_flag(events: Sequence[Happening], zone: ZoneInfo) -> Iterator[tuple[Key, int]]:
    """What one flag adds to the tallies. All of it counts for the facility that it was last moved to."""
    for episode in episodes(events):
        study, facility = events[-1].study, events[-1].facility or NO_FACILITY
        for name, value in _wait(episode, "acknowledged", episode.acknowledged_at):
            yield Key(EVER, NO_FACILITY, study, name), value
        if episode.void:
            continue
        month = episode.began_at.astimezone(zone).isoformat()[:7]
        for name, value in _of_episode(episode):
            yield Key(month, facility, study, name), value
        if episode.level == URGENT and not (episode.ended or episode.acknowledged_at):
            yield Key(NOW, facility, study, UNSEEN_URGENT), 1


def _of_episode(episode: Episode) -> Iterator[tuple[str, int]]:
    yield named(episode.level, "opened"), 1
    if episode.referred:
        yield named(episode.level, "referred"), 1
    if not episode.ended:
        yield named(episode.level, "in hand" if episode.acknowledged_at else "waiting"), 1
    yield from _wait(episode, "acknowledged", episode.acknowledged_at)
    yield from _wait(episode, "closed", episode.closed_at)


def _wait(episode: Episode, until: str, at: datetime | None) -> Iterator[tuple[str, int]]:
    if at:
        seconds = max(round((at - episode.began_at).total_seconds()), 0)  # Two machines' clocks may differ.
        yield named(episode.level, until, LIMITS[bisect_left(LIMITS, seconds)]), 1
        yield named(episode.level, until, "seconds"), seconds
