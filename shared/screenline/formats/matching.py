"""Makes a plan from a table's headers: first by its mapping, then by the names of fields and keys."""

import dataclasses
from collections import Counter

from screenline.formats import units
from screenline.formats.mapping import NO_MAPPING, Mapping
from screenline.formats.names import BRACKETS, Named, Names, tails
from screenline.formats.plans import Filter, Pick, Plan
from screenline.formats.registries import PROBLEM_ROWS, recognise
from screenline.formats.summary import quoted
from screenline.formats.words import fold
from screenline.studies.definition import Study

KEYS = {
    "record_id": ("record id", "visit id", "encounter id", "assessment id", "submission id", "id", "uuid"),
    "subject_id": (
        *("subject id", "patient id", "participant id", "client id", "mother id", "woman id", "person id"),
        *("study id", "patient number", "patient no", "mrn"),
    ),
    "observed_at": (
        *("observed at", "visit date", "date of visit", "encounter date", "assessment date"),
        *("date of assessment", "screening date", "date of screening", "interview date", "date seen", "date"),
    ),
    "edited_at": ("edited at", "updated at", "last updated", "modified at", "last modified"),
    "birth_date": ("birth date", "date of birth", "dob"),
}
"""The headers that each key is looked for under, the best first."""


def match(study: Study, names: Names, mapping: Mapping, headers: tuple[str, ...]) -> Plan:
    registry = recognise({fold(header) for header in headers})
    # Problem rows are already in the study's terms: a mapping would recode them twice.
    plan = Plan(headers, registry, NO_MAPPING if registry is PROBLEM_ROWS else mapping)
    _follow_mapping(plan, study, names)
    _find_fields(plan, study, names)
    _mark_pairs(plan, study)
    _doubt_lone_items(plan, study)
    _find_keys(plan)
    _find_filters(plan)
    return plan


def _follow_mapping(plan: Plan, study: Study, names: Names) -> None:
    for target in (*KEYS, *study.fields):
        if not (headers := plan.mapping.headers(target)):
            continue
        found = [plan.find(header) for header in headers]
        if any(len(places) > 1 for places in found):
            plan.faults.append(f'two columns are called "{headers[0]}": rename the one that is not {target}')
        elif not all(found):
            lack = f"takes {target} from {quoted(list(headers))}, which the file does not have"
            if target in KEYS and not plan.pivot:
                plan.faults.append(f"the mapping {lack}")
            plan.notes.append(f"The mapping {lack}.")
        elif target in KEYS:
            plan.keys[target] = Pick(tuple(places[0] for places in found))
        else:
            # The mapping has said which field this is. The header may still say in which unit.
            header, field = plan.headers[found[0][0]], study.fields[target]
            unit = units.in_header(field, header) or units.in_header(field, headers[0])
            if field.unit and not unit and not plan.mapping.source(target).unit and units.ends_in_one(header):
                plan.faults.append(
                    f'"{header}" names a unit that {target} does not have: {_units(study, target)}'
                )
            plan.fields[target] = _pick(plan, study, target, tuple(places[0] for places in found), unit)


def _find_fields(plan: Plan, study: Study, names: Names) -> None:
    found: dict[tuple[str, str], dict[int, Named]] = {}
    for place, hyphen_groups in _free(plan).items():
        if named := names(plan.headers[place], hyphen_groups):
            found.setdefault((named.field, "doubt" if named.unknown else named.role), {})[place] = named
    for name, field in study.fields.items():
        for member in (name, field.below) if (name, "pair") in found else ():
            found.setdefault((member, "value"), found[name, "pair"])
    for name in study.fields:
        unit_place = tuple(found.get((name, "unit"), ()))[:1]
        if pick := plan.fields.get(name):
            plan.fields[name] = dataclasses.replace(pick, places=(pick.places + unit_place)[:2])
        if plan.mapping.headers(name):
            continue
        columns = found.get((name, "value"), {})
        for place, named in columns.items():
            plan.fields[name] = _pick(plan, study, name, (place, *unit_place), named.unit)
        if len(columns) > 1:
            rivals = quoted([plan.headers[place] for place in columns])
            plan.faults.append(f"{rivals} could each be {name}: remove all but one, or choose in a mapping")
            plan.doubtful.append(name)
        for place, named in () if columns else found.get((name, "doubt"), {}).items():
            plan.notes.append(
                f"The column {quoted([plan.headers[place]])} was not read as {name}, since "
                f"{quoted([named.unknown])} may change its meaning or its unit. A mapping can say what it holds."
            )


def _mark_pairs(plan: Plan, study: Study) -> None:
    for name, pick in plan.fields.items():
        if (upper := plan.fields.get(study.fields[name].below)) and upper.places[0] == pick.places[0]:
            plan.fields[name] = dataclasses.replace(pick, paired=True)


def _doubt_lone_items(plan: Plan, study: Study) -> None:
    """`phq9` without items 1 to 8 may be the total, unless the total has a column of its own."""
    for name, pick in plan.fields.items():
        field, header = study.fields[name], plan.title(pick)
        totals = [total for total, derived in study.derived.items() if name in derived.sum]
        if (
            not set(field.only_beside) <= set(plan.fields)
            and not plan.mapping.headers(name)
            and fold(name) in map(fold, tails(BRACKETS.sub("", header), hyphen_groups=True))
            and not any(total in plan.fields for total in totals)
        ):
            as_total = "".join(
                f", or {total} if it is the total" for total in totals if total in study.fields
            )
            plan.doubtful.append(name)
            plan.faults.append(
                f'the column "{header}" is ambiguous without {field.only_beside[0]} to {field.only_beside[-1]} '
                f"beside it, as it may hold one item or the total: call it {(*field.aliases, name)[0]} "
                f"if it is the item{as_total}"
            )


def _find_keys(plan: Plan) -> None:
    free = _free(plan)
    bare = {place: BRACKETS.sub("", plan.headers[place]) for place in reversed(free)}
    whole = {fold(header): place for place, header in bare.items()}
    # A group's `id` or `date` may be of anything, so inside a group only the longer names count.
    grouped = {
        name: place
        for place, header in bare.items()
        for name in map(fold, tails(header, free[place]))
        if name not in ("id", "uuid", "date")
    }
    for key in KEYS | plan.registry.keys:
        places = [place for header in plan.registry.keys.get(key, ()) for place in plan.find(header)]
        places += [
            known[name]
            for known in (whole, grouped)
            for name in map(fold, KEYS.get(key, ()))
            if name in known
        ]
        if places and not plan.mapping.headers(key):
            plan.keys[key] = Pick((places[0],))
    if plan.registry.join:
        # REDCap's first column is its record id, whatever it is called. The join adds the id's other parts.
        added = {place for key in plan.registry.keys if key in plan.keys for place in plan.keys[key].places}
        named = [
            place
            for header in plan.mapping.headers("record_id") or ["record_id"]
            for place in plan.find(header)
        ]
        plan.keys["record_id"] = Pick(tuple(place for place in named if place not in added) or (0,))


def _find_filters(plan: Plan) -> None:
    for cause, columns in plan.registry.skip.items():
        for header, cells in columns.items():
            plan.filters += [Filter(cause, place, cells) for place in plan.find(header)]
    for keep, rules in ((False, plan.mapping.skip), (True, plan.mapping.keep)):
        for header, codes in rules.items():
            if not (places := plan.find(header)) and not plan.pivot:
                plan.faults.append(f'the mapping picks rows by "{header}", which the file does not have')
            cause = f'rows that the mapping rules out by "{header}"'
            plan.filters += [Filter(cause, place, tuple(map(str, codes)), keep) for place in places]


def _free(plan: Plan) -> dict[int, bool]:
    """The columns that are not yet spoken for, each with whether hyphens join its form groups."""
    taken = plan.taken | {place for header in plan.mapping.ignore for place in plan.find(header)}
    groups = Counter(header.partition("-")[0] for header in plan.headers if "-" in header)
    return {
        place: plan.registry.hyphen_groups or groups[header.partition("-")[0]] > 1
        for place, header in enumerate(plan.headers)
        if place not in taken
    }


def _pick(plan: Plan, study: Study, name: str, places: tuple[int, ...], unit: str) -> Pick:
    if mapped := plan.mapping.source(name).unit:
        return Pick(places, units.spellings(study.fields[name])[fold(mapped)], "the mapping says so")
    return Pick(places, unit, "the header says so" if unit else "")


def _units(study: Study, name: str) -> str:
    return (
        f"it takes {' or '.join(units.units_of(study.fields[name]))}, and the mapping may state one of those"
    )
