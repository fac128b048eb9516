"""When a visit was, on the district's own clock, and whether that date can be believed."""

import math
from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

AHEAD = timedelta(days=1)
"""A date further ahead than this is doubtful. A clock in another zone may be ahead by less."""
ANOTHER_VISIT = timedelta(days=7)
"""Undated values that come this much later than those before are more likely a new visit than a correction."""
DAY, MINUTE, SECOND = len("2026-03-24"), len("2026-03-24T14:05"), len("2026-03-24T14:05:17")


def resaved(date: str | None) -> set[str]:
    """What a spreadsheet may make of a date as it is stored: it drops the zone, and perhaps the seconds."""
    return {date[:SECOND], f"{date[:MINUTE]}:00"} - {date} if date and len(date) > DAY else set()


def is_rougher(one: str | None, other: str | None) -> bool:
    """Whether a date is the other as `resaved`, or without its time."""
    return other is not None and one != other and (one == other[:DAY] or one in resaved(other))


def local(moment: datetime, zone: ZoneInfo) -> datetime:
    """As the clock on the wall shows it, with no zone. A time that has no zone is taken to be local already."""
    return moment.astimezone(zone).replace(tzinfo=None) if moment.tzinfo else moment


def first_day(now: datetime, days: int) -> datetime:
    """The midnight that starts a window of so many days."""
    return (now - timedelta(days)).replace(hour=0, minute=0, second=0, microsecond=0)


def are_isolated(counts: Counter[str]) -> bool:
    """Whether an upload's old dates look like slips of the hand, and not like a backfill.

    `new_but_old` lie before the worklist's window, and `recent` of all its rows within it.
    Slips are rarer in a large file than in a small one: the limit is 2 of 10 new visits, 5 of 100 and 50 of 10,000.
    But in January many write last year, and the file then has nothing between those dates and fresh ones.
    """
    old, new, fresh = counts["new_but_old"], counts["new"], counts["new_and_fresh"]
    has_last_year = 4 * fresh >= old and fresh + counts["new_a_year_ago"] == new
    return old > 0 and (has_last_year or old <= min(counts["recent"], max(2, math.isqrt(new) // 2)))
