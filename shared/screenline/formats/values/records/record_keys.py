"""Gives a table's records their ids and dates. All its dates are surveyed first, since they share an order."""

from datetime import UTC, date, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.formats.chunks import TEXT, each_distinct, mask, repeated, trimmed
from screenline.formats.columns.planner import Planner
from screenline.formats.columns.plans import CONTACTS, FACILITY, Plan, field_of
from screenline.formats.summary import Origin, Summary, counted, listed
from screenline.formats.values import keys
from screenline.formats.values.records.visits import Columns, Visit

SHOWN = ("record_id", "subject_id", "observed_at", "edited_at", "visit_number", *FACILITY, *CONTACTS)
EDITS = ("edited_at", "created_at")
DATES = ("observed_at", *EDITS, "birth_date")
GIVEN = ("_reading_ids", "_former_key", "_stored_date", "_visit")
"""The columns that pass as they are from a reader to the record."""


class RecordKeys:
    """Survey every batch, settle once, and then convert every batch."""

    def __init__(self, planner: Planner, summary: Summary, today: date, zone: tzinfo = UTC) -> None:
        self.planner, self.summary, self.today, self.zone = planner, summary, today, zone
        self.plan = planner.plan(())
        self.dates: dict[str, keys.Dates] = {}
        self.last_ids: dict[tuple[str, str], str | None] = {}
        """By key and visit, in the batch before."""

    def survey(self, raw: Columns) -> None:
        for name, cells in raw.items():
            if field_of(key := name.removeprefix("_")) in DATES:
                # A later visit may be an appointment, and a birth year of two digits may only seem to be ahead.
                today = self.today if key in ("observed_at", "edited_at") else None
                self.dates.setdefault(key, keys.Dates(today)).survey(cells, raw["_row"])

    def settle(self, plan: Plan, visits: list[Visit]) -> list[Origin]:
        self.plan, planner = plan, self.planner
        shown = {order for dates in self.dates.values() for order in dates.shown}
        past = {order for dates in self.dates.values() for order in dates.past}
        for key, dates in self.dates.items():
            dates.settle(self._title(key), plan.mapping.dates, set(shown), set(past))
        origins = [
            Origin(field_of(key), plan.title(pick), label=planner.label(field_of(key)), visit=pick.visit)
            for key, pick in plan.keys.items()
            if field_of(key) in SHOWN
        ]
        if "birth_date" in plan.keys and any(visit.date in plan.keys for visit in visits):
            title = plan.title(plan.keys["birth_date"])
            origins.append(Origin(planner.age, title, "years", "at the visit", planner.label(planner.age)))
        elif "birth_date" in plan.keys:
            self.summary.note("An age can be worked out from a birth date only beside the date of the visit.")
        return origins

    def convert(self, raw: Columns, visit: Visit, is_first: bool) -> Columns:
        """The record's ids and dates, and the age that a birth date gives."""
        rows, plan = raw["_row"], self.plan
        made = {"row": rows} | {name: raw[name] for name in GIVEN if name in raw and is_first}
        made |= {key: keys.ids(raw[f"_{key}"]) for key in ("record_id", "subject_id") if f"_{key}" in raw}
        made |= {f"_{key}": raw[f"_{key}"] for key in FACILITY if f"_{key}" in raw}
        made |= {
            f"_{key}": each_distinct(raw[f"_{key}"], keys.contact) for key in CONTACTS if f"_{key}" in raw
        }
        made["_names_person"] = raw.get("_names_person", repeated(plan.names_person, pa.bool_(), len(rows)))
        is_unique = plan.registry.own_ids or (plan.mapping.unique_ids and "record_id" in plan.keys)
        made["_names_visit"] = repeated(is_unique, pa.bool_(), len(rows))
        if "_names_visit" in raw:
            made["_names_visit"] = pc.coalesce(raw["_names_visit"], made["_names_visit"])
        clock = self.zone if plan.registry.local_clock else UTC
        if edits := [self.dates[key].instants(raw[f"_{key}"], clock) for key in EDITS if f"_{key}" in raw]:
            made["edited_at"] = pc.coalesce(*edits)
        seen = repeated(None, TEXT, len(rows))
        if (written := raw.get(f"_{visit.date}")) is not None:
            made["observed_at"] = seen = self.dates[visit.date].texts(written, rows)
            if is_first and visit.date != "observed_at" and "record_id" in made and "_former_key" not in made:
                made["_former_key"] = keys.former_keys(made, self._row_date(raw))
            if "_birth_date" in raw and "birth_date" in plan.keys:
                born = self.dates["birth_date"].days(raw["_birth_date"])
                made[self.planner.age] = keys.ages(born, self.dates[visit.date].days(written))
            # A person's id names a visit only together with its date.
            if "subject_id" in made and "record_id" not in plan.keys:
                made["record_id"] = pc.if_else(seen.is_valid(), made["subject_id"], None)
        signs = [raw[key] for key in ("_visit_number", f"_{visit.date}", "_observed_at") if key in raw]
        # A registry's own id names one visit, with or without a date.
        if signs and seen.null_count and "_record_id" in raw and not plan.registry.name and not is_unique:
            made["repeat"] = keys.occasions(
                pc.if_else(seen.is_null(), pc.coalesce(*map(trimmed, signs)), None)
            )
        self._mend_ids(made, seen, visit.name, is_first)
        return made

    def _mend_ids(self, made: Columns, seen: pa.Array, visit: str, is_first: bool) -> None:
        """A ditto mark stands for the id above it, and 7.0 for 7. Release 0.1.0 stored both as they were written."""
        written: Columns = {key: made[key] for key in ("record_id", "subject_id") if key in made}
        for key, ids in written.items():
            if key == "record_id" and "subject_id" in made and "record_id" not in self.plan.keys:
                continue
            made[key] = keys.without_dittos(keys.without_decimals(ids), self.last_ids.get((key, visit)))
            self.last_ids[key, visit] = made[key][-1].as_py()
        if all(made[key] is ids for key, ids in written.items()):
            return
        if "record_id" in made and "record_id" not in self.plan.keys:
            made["record_id"] = pc.if_else(seen.is_valid(), made["subject_id"], None)
        if is_first and "record_id" in made and "_former_key" not in made:
            changed = np.any([mask(pc.not_equal(made[key], ids)) for key, ids in written.items()], axis=0)
            changed &= mask(written["record_id"].is_valid())
            made["_former_key"] = pc.if_else(changed, keys.as_former_keys(written, seen), None)

    def _row_date(self, raw: Columns) -> pa.Array:
        if "_observed_at" not in raw:
            return pa.nulls(len(raw["_row"]), TEXT)
        return self.dates["observed_at"].texts(raw["_observed_at"], raw["_row"])

    def _title(self, key: str) -> str:
        return self.plan.title(self.plan.keys[key]) if key in self.plan.keys else self.planner.label(key)

    def finish(self) -> None:
        for key, dates in self.dates.items():
            if dates.unread:
                column, rows = self._title(key), listed(list(map(str, dates.unread)))
                self.summary.note(
                    f'"{column}" holds no date that can be read in {counted(dates.unread_count, "row")} '
                    f"(first: {rows}), so it is blank there. Write dates as 2026-03-31."
                )
