"""Reads dates in their usual spellings, and never guesses between day and month."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta

from screenline.formats.words import tidy

DAY_FIRST, MONTH_FIRST = ORDERS = ("day-first", "month-first")
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
WRITTEN = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{PART}[-/., ]*{PART}[-/., ]*(\d{{1,4}})\.?"
    r"(?:(?:t|,? |:| at )(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:[a-z]{2,3}t|utc)?(?:(z)|([-+])(\d\d?):?(\d\d)?)?(?: \(.*)?)?"
)
EPOCH = re.compile(r"(1\d{9})(\d{3})?")
"""Seconds since 1970, or milliseconds as pandas and JavaScript write them."""
SERIAL = re.compile(r"[1-7]\d{4}([.,]\d+)?")
"""A spreadsheet's count of days, from 1927 on."""


def readings(cell: str) -> dict[str, datetime]:
    """What a cell may mean, by the order that it would be in; under "" if the order does not matter."""
    text = cell.strip()
    if SERIAL.fullmatch(text):
        seconds = round(float(text.replace(",", ".")) * 86_400)
        return {"": datetime.combine(date(1899, 12, 30), time()) + timedelta(seconds=seconds)}
    if epoch := EPOCH.fullmatch(text):
        return {"": datetime(1970, 1, 1) + timedelta(seconds=int(epoch[1]))}  # noqa: DTZ001
    try:
        found = {"": datetime.fromisoformat(text)}
    except ValueError:
        found = _written(unicodedata.normalize("NFKC", tidy(text[:60])).lower())
    return {order: moment for order, moment in found.items() if 1900 <= moment.year <= 2200}


def spell_moment(moment: datetime) -> str:
    """A time with a zone is given in UTC. Midnight without one is how spreadsheets write a plain date."""
    if moment.tzinfo:
        return moment.astimezone(UTC).isoformat(timespec="seconds")
    return moment.isoformat(timespec="seconds").removesuffix("T00:00:00")


def latest_today() -> date:
    """The latest date that it may be anywhere. In the east it is already tomorrow."""
    return datetime.now(UTC).date() + timedelta(days=1)


def age_at(birth: str, day: str) -> str | None:
    """Whole years, from dates in ISO form. FHIR may give only a year or a month: None if that leaves it open."""
    if not birth or len(day) < 10:
        return None
    ages = {
        int(day[:4]) - int(birth[:4]) - (day[4:] < birth[4:] + rest[len(birth) - 4 :])
        for rest in ("-01-01", "-12-31")
    }
    return str(ages.pop()) if len(ages) == 1 else None


def _written(text: str) -> dict[str, datetime]:
    if text.replace(".", "", 1).isdigit() or not (found := WRITTEN.fullmatch(text)):
        return {}
    a, b, c, hour, minute, second, half, zulu, sign, zone_hours, zone_minutes = found.groups()
    if len(re.findall(r"\d+|[a-z]{3,}", text[found.start(1) : found.end(3)])) != 3:
        return {}
    if a.isalpha():
        options = {"": (c, a, b)}
    elif len(a) == 4:
        options = {"": (a, b, c)}
    else:
        options = {"": (c, b, a)} if b.isalpha() or a == b else {DAY_FIRST: (c, b, a), MONTH_FIRST: (c, a, b)}
    hours = int(hour or 0) % 12 + 12 * (half == "p") if half else int(hour or 0)
    zone = f"{sign}{int(zone_hours):02}:{zone_minutes or '00'}" if sign else "Z" if zulu else ""
    clock = f"{hours:02}:{minute or '00'}:{second or '00'}{zone}"
    moments = {}
    for order, (year, month, day) in options.items():
        try:
            moments[order] = datetime.fromisoformat(
                f"{_year(year):04}-{_month(month):02}-{int(day):02}T{clock}"
            )
        except ValueError:
            continue
    return moments


def _year(text: str) -> int:
    return int(text) + (0 if len(text) != 2 else 2000 if int(text) < 50 else 1900)


def _month(text: str) -> int:
    return next((number for number, name in enumerate(MONTHS, 1) if name.startswith(text)), 0) or int(text)
