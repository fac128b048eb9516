"""Lays a visit's readings out as one row, so that those of one time pair up and each has an id."""

import functools
import itertools
from datetime import UTC, datetime
from operator import itemgetter

from msgspec import Struct

from screenline.formats.columns.planner import Planner
from screenline.formats.readers.fhir.codes import Cells
from screenline.formats.readers.fhir.resources import Reference
from screenline.formats.values import dates
from screenline.studies.readings import SEPARATOR

Readings = dict[str, list[tuple[str, str]]]
"""By field, each reading's id and cell."""


class Found(Struct, gc=False):
    """What is kept of an Observation or a response."""

    row: int
    name: str
    subject: str
    encounter: str
    subject_as_written: Reference
    encounter_as_written: Reference
    time: str
    edited: str
    values: Cells
    void: bool
    diagnosed: str = ""
    """When a Condition was. It dates only a visit that has no other date."""


def readings_of(visit: list[Found]) -> Readings:
    """Readings share a place until a field is read again. Void ones come last, so that they part no pair."""
    readings: Readings = {}
    place = 0
    counted = sorted([(_sortable(found.time), found.name, found.values) for found in visit if not found.void])
    for _, of_one_time in itertools.groupby(counted, itemgetter(0)):
        new = [reading for found in of_one_time for reading in _with_ids(*found)]
        if readings and any(len(readings.get(name, ())) > place for name, _, _ in new):
            place = max(map(len, readings.values()))
        for name, own_id, cell in new:
            cells = readings.setdefault(name, [])
            # A blank that keeps a place borrows the id of a reading in that place, and so its time.
            while len(cells) < place:
                cells.append((_id_at(len(cells), readings), ""))
            cells.append((own_id, cell))
    for found in visit:
        if found.void:
            for name, own_id, _ in _with_ids(_sortable(found.time), found.name, found.values):
                readings.setdefault(name, []).append((own_id, ""))
    return readings


def cell_and_ids(readings: list[tuple[str, str]], field: str, planner: Planner) -> tuple[str, list[str]]:
    """A free text may hold several readings, and each of them needs an id."""
    cells, ids = [], []
    for own_id, cell in readings:
        cells.append(cell)
        ids.append(own_id)
        if cell and (count := len(planner.lexicons[field].readings(cell))) > 1:
            ids += [f"{own_id}+{nth}" for nth in range(1, count)]
    return SEPARATOR.join(cells).rstrip(SEPARATOR), ids


def _with_ids(time: str, resource: str, values: Cells) -> list[tuple[str, str, str]]:
    """An id sorts by time. A response may answer one question several times."""
    seen: dict[str, int] = {}
    own_id, readings = f"{time} {resource}", []
    for name, cell in values:
        nth = seen[name] = seen.get(name, -1) + 1
        readings.append((name, f"{own_id}#{nth}" if nth else own_id, cell))
    return readings


def _id_at(place: int, readings: Readings) -> str:
    return min(cells[place][0] for cells in readings.values() if place < len(cells))


@functools.lru_cache(maxsize=1024)
def instant(text: str) -> datetime:
    """The earliest of all, if there is no time."""
    moment = dates.readings(text).get("") if text else None
    return moment.replace(tzinfo=moment.tzinfo or UTC) if moment else datetime.min.replace(tzinfo=UTC)


@functools.lru_cache(maxsize=1024)
def _sortable(time: str) -> str:
    return instant(time).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
