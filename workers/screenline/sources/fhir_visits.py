"""Fetches a FHIR server's visits whole: each one's readings and diagnoses, its Encounter and its Patient."""

from collections import defaultdict
from collections.abc import Iterator

from screenline.formats.readers.fhir.diagnoses import RULED_OUT
from screenline.formats.readers.fhir.gathering import VOID
from screenline.sources.fhir_server import DIAGNOSIS, IDS, FhirServer, target
from screenline.sources.source import Row, as_lines, in_groups
from screenline.usecases.pulls.sending import Record

NO_REFERENCE = "neither its Patient nor its Encounter is given as a reference such as Patient/7"
NOT_FOUND = "a search by its Encounter or Patient does not find its readings"


def visits_showing(server: FhirServer, readings: list[Row]) -> list[Record]:
    unplaced = [_on_its_own(one) for one in readings if not visit_of(one) and _may_matter(one)]
    # Each of these visits has just shown a reading, so one that comes back empty was not deleted.
    found = visits(server, set(map(visit_of, readings)))
    return unplaced + [one if one.lines or one.removed_as else one._replace(fault=NOT_FOUND) for one in found]


def visits(server: FhirServer, ids: set[str]) -> Iterator[Record]:
    """An id is an Encounter's, or that of a Patient with readings outside any. It may be both."""
    for group in in_groups(sorted(ids - {""}), IDS):
        found = _readings(server, group)
        measured = [one for own in found.values() for one in own]
        encounters = _referenced(server, measured, "encounter", "Encounter")
        patients = _referenced(server, [*measured, *encounters.values()], "subject", "Patient")
        yield from (_record(own, found[own], encounters, patients) for own in group)


def visit_of(reading: Row) -> str:
    """A Condition outside any Encounter is of no visit."""
    encounter = target(reading, "encounter", "Encounter")
    if reading.get("resourceType") == DIAGNOSIS:
        return encounter
    return encounter or target(reading, "subject", "Patient")


def _readings(server: FhirServer, ids: list[str]) -> dict[str, list[Row]]:
    by_visit: dict[str, dict[str, Row]] = defaultdict(dict)

    def keep(readings: Iterator[Row]) -> None:
        for one in readings:
            by_visit[visit_of(one)][f"{one['resourceType']}/{one['id']}"] = one

    measured = [search for search in server.searches if not search.startswith(DIAGNOSIS)]
    keep(server.under(server.searches, "encounter", [f"Encounter/{own}" for own in ids]))
    keep(server.under(measured, "subject", [f"Patient/{own}" for own in ids]))
    keep(server.under(server.beside, "encounter", [f"Encounter/{own}" for own in ids if own in by_visit]))
    return {own: [one for _, one in sorted(by_visit[own].items())] for own in ids}


def _referenced(server: FhirServer, resources: list[Row], key: str, kind: str) -> dict[str, Row]:
    return server.resources(kind, {target(one, key, kind) for one in resources} - {""})


def _on_its_own(reading: Row) -> Record:
    """Most diagnoses are no danger sign, and so no fault. One that is can do without the rest of its visit."""
    own_id = f"{reading['resourceType']}:{reading['id']}"
    if reading["resourceType"] == DIAGNOSIS:
        return Record(own_id, as_lines([reading]), may_be_unrelated=True)
    return Record(own_id, fault=NO_REFERENCE)


def _may_matter(reading: Row) -> bool:
    of_a_thing = any(target(reading, "subject", kind) for kind in ("Group", "Device", "Location"))
    of_her_past = reading["resourceType"] == DIAGNOSIS and not reading.get("encounter")
    return not (of_a_thing or of_her_past or _is_void(reading))


def _is_void(resource: Row) -> bool:
    verified = {coding.get("code") for coding in resource.get("verificationStatus", {}).get("coding", ())}
    return resource.get("status") in VOID or not RULED_OUT.isdisjoint(verified)


def _record(own_id: str, readings: list[Row], encounters: dict[str, Row], patients: dict[str, Row]) -> Record:
    def encounter(reading: Row) -> Row:
        return encounters.get(target(reading, "encounter", "Encounter"), {})

    standing = [one for one in readings if not _is_void(one) and not _is_void(encounter(one))]
    if readings and not standing:
        return Record(own_id, removed_as="deleted")
    rows = [*standing, encounters[own_id]] if any(map(encounter, standing)) else standing
    subjects = sorted({target(one, "subject", "Patient") for one in rows} & patients.keys())
    return Record(own_id, as_lines([*rows, *map(patients.__getitem__, subjects)]), may_be_unrelated=True)
