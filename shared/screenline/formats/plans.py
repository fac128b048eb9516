"""Works out, from a table's headers alone, which column becomes which field or key."""

import dataclasses
import difflib
import functools
from collections import Counter
from dataclasses import dataclass

from screenline.errors import Refused
from screenline.formats import units
from screenline.formats.cells import Lexicon
from screenline.formats.mapping import NO_MAPPING, Mapping, Pivot
from screenline.formats.names import BRACKETS, Named, Names, tails
from screenline.formats.registries import PROBLEM_ROWS, Registry, recognise
from screenline.formats.summary import listed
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


@dataclass(frozen=True)
class Pick:
    """The columns that a field or a key is read from. Several are joined: an id's parts, a value and its unit."""

    places: tuple[int, ...]
    unit: str = ""
    why: str = ""


@dataclass(frozen=True)
class Filter:
    cause: str
    place: int
    codes: tuple[str, ...]
    keep: bool = False


@dataclass
class Plan:
    headers: tuple[str, ...]
    registry: Registry
    mapping: Mapping
    fields: dict[str, Pick] = dataclasses.field(default_factory=dict)
    keys: dict[str, Pick] = dataclasses.field(default_factory=dict)
    filters: list[Filter] = dataclasses.field(default_factory=list)
    faults: list[str] = dataclasses.field(default_factory=list)
    """Why the table cannot be read as it is."""
    notes: list[str] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def folded(self) -> list[str]:
        return [fold(header) for header in self.headers]

    @functools.cached_property
    def pivot(self) -> Pivot | None:
        """Set where the table has a row for each value."""
        pivot = self.mapping.pivot or self.registry.pivot
        return pivot if pivot and self.find(pivot.names) and self.find(pivot.values) else None

    def find(self, header: str) -> list[int]:
        """Where a header stands: as it is written, or else in any spelling."""
        exact = [place for place, own in enumerate(self.headers) if own == header]
        folded = fold(header)
        return exact or [place for place, own in enumerate(self.folded) if own and own == folded]

    def title(self, pick: Pick) -> str:
        return " + ".join(self.headers[place][:80] for place in pick.places)

    @property
    def unread(self) -> list[str]:
        taken = {place for pick in (self.fields | self.keys).values() for place in pick.places}
        return [header for place, header in enumerate(self.headers) if header and place not in taken]


class Planner:
    """Holds all that depends only on a study and a mapping, so that a small upload costs little."""

    def __init__(self, study: Study, mapping: Mapping) -> None:
        if faults := list(mapping_faults(study, mapping)):
            raise Refused(f'the mapping "{mapping.name}" does not fit {study.name}: {listed(faults)}')
        self.study, self.mapping = study, mapping
        self.names = Names(study)
        self.lexicons = {name: Lexicon(study, name, mapping) for name in study.fields}
        self.age = next((name for name, field in study.fields.items() if is_age(name, field.loinc)), "")
        self.plan = functools.lru_cache(maxsize=64)(self._plan)
        self.missing = functools.lru_cache(maxsize=64)(self._missing)

    def _plan(self, headers: tuple[str, ...]) -> Plan:
        registry = recognise({fold(header) for header in headers})
        # Problem rows are already in the study's terms: a mapping would recode them twice.
        plan = Plan(headers, registry, NO_MAPPING if registry is PROBLEM_ROWS else self.mapping)
        self._follow_mapping(plan)
        self._find_fields(plan)
        self._find_keys(plan)
        self._find_filters(plan)
        return plan

    def _follow_mapping(self, plan: Plan) -> None:
        for target in plan.mapping.columns:
            if not (headers := plan.mapping.headers(target)) or target not in (*self.study.fields, *KEYS):
                continue
            found = [plan.find(header) for header in headers]
            if any(len(places) > 1 for places in found):
                plan.faults.append(
                    f'two columns are called "{headers[0]}": rename the one that is not {target}'
                )
            elif not all(found):
                said = (
                    f'the mapping takes {target} from "{" + ".join(headers)}", which the file does not have'
                )
                if target in KEYS and not plan.pivot:
                    plan.faults.append(said)
                plan.notes.append(f"T{said[1:]}.")
            elif target in KEYS:
                plan.keys[target] = Pick(tuple(places[0] for places in found))
            else:
                plan.fields[target] = self._mapped(plan, target, found[0][0])

    def _mapped(self, plan: Plan, name: str, place: int) -> Pick:
        """The mapping has said which field this is. The header may still say in which unit."""
        header, field = plan.headers[place], self.study.fields[name]
        named = self.names(header, hyphen_groups=True)
        if (
            named
            and named.field == name
            and named.unknown
            and field.unit
            and not plan.mapping.source(name).unit
        ):
            plan.faults.append(
                f'"{named.unknown}" in "{header}" is no unit of {name}: give one in the mapping'
            )
        return self._pick(plan, name, (place,), units.in_header(field, header))

    def _pick(self, plan: Plan, name: str, places: tuple[int, ...], unit: str) -> Pick:
        if mapped := plan.mapping.source(name).unit:
            return Pick(places, units.spellings(self.study.fields[name])[fold(mapped)], "the mapping says so")
        return Pick(places, unit, "the header says so" if unit else "")

    def _candidates(self, plan: Plan) -> dict[int, bool]:
        """The columns that are still free, each with whether hyphens join its form groups."""
        ignored = {place for header in plan.mapping.ignore for place in plan.find(header)}
        taken = ignored | {place for pick in (plan.fields | plan.keys).values() for place in pick.places}
        groups = Counter(header.partition("-")[0] for header in plan.headers if "-" in header)
        return {
            place: plan.registry.hyphen_groups or groups[header.partition("-")[0]] > 1
            for place, header in enumerate(plan.headers)
            if place not in taken
        }

    def _find_fields(self, plan: Plan) -> None:
        found: dict[tuple[str, str], dict[int, Named]] = {}
        for place, hyphen_groups in self._candidates(plan).items():
            if named := self.names(plan.headers[place], hyphen_groups):
                found.setdefault((named.field, "doubt" if named.unknown else named.role), {})[place] = named
        pairs = {
            member: found[name, "pair"]
            for name, field in self.study.fields.items()
            if (name, "pair") in found
            for member in (name, field.below)
        }
        for name in self.study.fields:
            columns = found.get((name, "value")) or pairs.get(name, {})
            unit_places = tuple(found.get((name, "unit"), ()))[:1]
            if plan.mapping.headers(name):
                if pick := plan.fields.get(name):
                    plan.fields[name] = dataclasses.replace(pick, places=pick.places + unit_places)
                continue
            if len(columns) > 1:
                plan.faults.append(
                    f"{quoted([plan.headers[place] for place in columns])} could each be {name}: "
                    "remove all but one, or choose in a mapping"
                )
            for place, named in columns.items():
                plan.fields[name] = self._pick(plan, name, (place, *unit_places), named.unit)
            for place, named in () if columns else found.get((name, "doubt"), {}).items():
                known = " or ".join(units.units_of(self.study.fields[name]))
                plan.notes.append(
                    f'The column "{plan.headers[place][:80]}" was not read as {name}, since "{named.unknown[:40]}" '
                    + (f"is not {known}." if known else "may change its meaning.")
                    + " A mapping can say what it holds."
                )
        plan.faults += [fault for name in plan.fields if (fault := self._alone(plan, name))]

    def _alone(self, plan: Plan, name: str) -> str:
        """`phq9` without items 1 to 8 may be the total, unless the total has a column of its own."""
        header, beside = plan.title(plan.fields[name]), self.study.fields[name].only_beside
        totals = [total for total, derived in self.study.derived.items() if name in derived.sum]
        if (
            set(beside) <= set(plan.fields)
            or plan.mapping.headers(name)
            or fold(name) not in map(fold, tails(header, hyphen_groups=True))
            or any(total in plan.fields for total in totals)
        ):
            return ""
        total = "".join(f", or {total} if it is the total" for total in totals if total in self.study.fields)
        item = (*self.study.fields[name].aliases, name)[0]
        return (
            f'the column "{header}" is ambiguous without {beside[0]} to {beside[-1]} beside it, as it may hold '
            f"one item or the total: call it {item} if it is the item{total}"
        )

    def _find_keys(self, plan: Plan) -> None:
        free = self._candidates(plan)
        whole = {fold(BRACKETS.sub("", plan.headers[place])): place for place in reversed(free)}
        # A group's `id` or `date` may be of anything, so inside a group only the longer names count.
        grouped = {
            fold(tail): place
            for place in reversed(free)
            for tail in tails(BRACKETS.sub("", plan.headers[place]), free[place])
            if fold(tail) not in ("id", "uuid", "date")
        }
        for key in KEYS | plan.registry.keys:
            places = [place for header in plan.registry.keys.get(key, ()) for place in plan.find(header)]
            places += [
                names[fold(header)]
                for names in (whole, grouped)
                for header in KEYS.get(key, ())
                if fold(header) in names
            ]
            if places and not plan.mapping.headers(key):
                plan.keys[key] = Pick((places[0],))
        if plan.registry.join:
            plan.keys.setdefault("record_id", Pick((0,)))
        if not self.age or self.age in plan.fields:
            plan.keys.pop("birth_date", None)

    def _find_filters(self, plan: Plan) -> None:
        for cause, columns in plan.registry.skip.items():
            for header, cells in columns.items():
                plan.filters += [Filter(cause, place, cells) for place in plan.find(header)]
        for keep, rules in ((False, plan.mapping.skip), (True, plan.mapping.keep)):
            for header, codes in rules.items():
                if not (places := plan.find(header)) and not plan.pivot:
                    plan.faults.append(f'the mapping picks rows by "{header}", which the file does not have')
                cause = f'left out by the mapping\'s rule on "{header}"'
                plan.filters += [Filter(cause, place, tuple(map(str, codes)), keep) for place in places]

    def _missing(self, headers: tuple[str, ...]) -> dict[str, list[str]]:
        """The fields without a column, each with the unread headers that are most like its names."""
        plan = self.plan(headers)
        had = {*plan.fields, self.age if {"birth_date", "observed_at"} <= set(plan.keys) else ""}
        had |= {
            total for total, derived in self.study.derived.items() if derived.sum and had >= {*derived.sum}
        }
        unread = plan.unread[:300]
        return {name: self._nearest(name, unread) for name in self.study.fields if name not in had}

    def _nearest(self, name: str, headers: list[str]) -> list[str]:
        field = self.study.fields[name]
        names = [fold(alias) for alias in (name, field.label, *field.aliases) if alias]
        scores = {
            header[:80]: max(likeness(alias, fold(header[:80])) for alias in names) for header in headers
        }
        return sorted((header for header in scores if scores[header] >= 0.6), key=lambda h: -scores[h])[:3]


def likeness(name: str, header: str) -> float:
    matcher = difflib.SequenceMatcher(None, header, name)
    inside = 0.7 * (len(name) > 2 and name in header)
    return max(inside, matcher.ratio() if matcher.real_quick_ratio() >= 0.6 else 0)


def is_age(name: str, loinc: tuple[str, ...]) -> bool:
    return name == "age" or "30525-0" in loinc


def quoted(headers: list[str]) -> str:
    return listed([f'"{header[:80]}"' for header in headers])


def mapping_faults(study: Study, mapping: Mapping) -> list[str]:
    """Why a mapping cannot serve a study. It may name outcomes, which only labelled reading uses."""
    fields = study.with_outcomes().fields
    faults = [f"it is for {mapping.study}"] if mapping.study not in ("", study.name) else []
    for target in mapping.columns:
        source, field = mapping.source(target), fields.get(target)
        if field is None:
            if target not in KEYS:
                near = difflib.get_close_matches(target, [*fields, *KEYS], 1)
                faults.append(f"{target} is no field" + "".join(f" (did you mean {name}?)" for name in near))
        elif source.unit and fold(source.unit) not in units.spellings(field):
            faults.append(f'{target} has no unit "{source.unit}" ({" or ".join(units.units_of(field))})')
        elif source.reversed and not abs(sum(field.range)) < float("inf"):
            faults.append(f"{target} has no range to reverse it in")
        elif len(mapping.headers(target)) > 1:
            faults.append(f"{target} takes one column")
    return faults


_planners: dict[tuple[int, int], Planner] = {}


def planner_for(study: Study, mapping: Mapping) -> Planner:
    """Studies and mappings hold dicts, so they are cached by identity. A planner keeps its own alive."""
    key = id(study), id(mapping)
    if (planner := _planners.get(key)) is None:
        if len(_planners) >= 64:
            _planners.clear()
        planner = _planners[key] = Planner(study, mapping)
    return planner
