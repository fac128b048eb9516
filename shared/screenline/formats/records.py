"""Turns one table into records: it is gathered and surveyed whole, and only then converted."""

from collections.abc import Callable, Iterator
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import Refused
from screenline.formats import keys, steps
from screenline.formats.chunks import TEXT, Table, each_distinct
from screenline.formats.mapping import NO_MAPPING
from screenline.formats.planner import Planner, planner_for
from screenline.formats.plans import Plan
from screenline.formats.problems import stored_under
from screenline.formats.registries import PROBLEM_ROWS
from screenline.formats.spool import Spool
from screenline.formats.summary import Origin, Summary, counted, listed, quoted
from screenline.formats.values import TIE, Values
from screenline.studies.definition import Study

LEADING = pa.schema(
    {
        "row": pa.int64(),
        "source": TEXT,
        "record_id": TEXT,
        "numbered": pa.bool_(),
        "subject_id": TEXT,
        "observed_at": TEXT,
        "edited_at": keys.MOMENT,
        "repeat": pa.int32(),
        "assumed": TEXT,
    }
)
DATES = ("observed_at", "edited_at", "birth_date")


class Conversion:
    def __init__(self, planner: Planner, summary: Summary, progress: Callable[[int], object] | None) -> None:
        self.planner, self.summary, self.progress = planner, summary, progress
        self.plan = planner.plan(())
        self.marks: set[str] = set()
        self.values: dict[str, Values] = {}
        self.dates: dict[str, keys.Dates] = {}

    def records(self, table: Table) -> Iterator[dict[str, pa.Array]]:
        """The columns that the table has, a chunk at a time."""
        with closing(Spool()) as spool:
            for batch in steps.shaped(self._planned(table), self.planner, self.summary):
                self._survey(batch)
                spool.add(batch)
            self._settle()
            for batch in spool:
                if len(batch):
                    yield self._convert(batch)
        self._note_unread_dates()

    def _planned(self, table: Table) -> steps.Planned:
        for chunk in steps.widened(table, self.planner):
            self.plan = self.planner.plan(chunk.headers)
            yield self.plan, chunk
            if self.progress and len(chunk.rows):
                self.progress(self.summary.received + int(chunk.rows[-1]))

    def _survey(self, batch: pa.RecordBatch) -> None:
        planner = (
            planner_for(self.planner.study, NO_MAPPING)
            if self.plan.registry is PROBLEM_ROWS
            else self.planner
        )
        for name, cells in zip(batch.schema.names, batch.columns, strict=True):
            if name in planner.lexicons:
                if name not in self.values:
                    self.values[name] = Values(name, planner.lexicons[name], self.marks)
                self.values[name].survey(cells)
            elif (key := name.removeprefix("_")) in DATES:
                self.dates.setdefault(key, keys.Dates()).survey(cells, batch["_row"])

    def _settle(self) -> None:
        plan, summary = self.plan, self.summary
        missing = self.planner.missing(plan.headers)
        if not plan.fields:
            raise Refused(_none_of_the_columns(self.planner.study, plan, missing))
        if plan.faults:
            raise Refused("; ".join(plan.faults[:3]))
        if plan.mapping.decimal:
            self.marks.intersection_update({plan.mapping.decimal})
            self.marks.add(plan.mapping.decimal)
        shown = {order for dates in self.dates.values() for order in dates.shown}
        for key, dates in self.dates.items():
            dates.settle(self._title(key), self.planner.mapping.dates, set(shown))
        origins = [
            Origin(key, plan.title(pick)) for key, pick in plan.keys.items() if key in LEADING.names[2:7]
        ]
        for name in self.planner.study.fields:
            if (values := self.values.get(name)) and (pick := plan.fields.get(name)):
                values.settle(pick)
                if plan.registry is not PROBLEM_ROWS:
                    values.refuse_other_coding(plan.title(pick))
                origins.append(Origin(name, plan.title(pick), values.unit, values.why if values.unit else ""))
        if "birth_date" in plan.keys and "observed_at" in plan.keys:
            origins.append(
                Origin(self.planner.age, plan.title(plan.keys["birth_date"]), "years", "at the visit")
            )
        elif "birth_date" in plan.keys:
            summary.note("An age can be worked out from a birth date only beside the date of the visit.")
        summary.columns += [origin for origin in origins if origin not in summary.columns]
        summary.missing |= {name: list(nearest) for name, nearest in missing.items()}
        summary.registry = summary.registry or plan.registry.name
        for note in plan.notes:
            summary.note(note)

    def _convert(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        raw = dict(zip(batch.schema.names, batch.columns, strict=True))
        rows = raw["_row"]
        made = {name: values.convert(raw[name]) for name, values in self.values.items() if name in raw}
        if "_overlong" in raw:
            self._spoil(made, raw["_overlong"])
        made["row"] = rows
        made |= {key: keys.ids(raw[f"_{key}"]) for key in ("record_id", "subject_id") if f"_{key}" in raw}
        if "_observed_at" in raw:
            made["observed_at"] = seen = self.dates["observed_at"].texts(raw["_observed_at"], rows)
            if "_birth_date" in raw and "birth_date" in self.plan.keys:
                born, day = (self.dates[key].days(raw[f"_{key}"]) for key in ("birth_date", "observed_at"))
                made[self.planner.age] = keys.ages(born, day)
            # A person's id names a visit only together with its date.
            if "subject_id" in made and "record_id" not in self.plan.keys:
                made["record_id"] = pc.if_else(seen.is_valid(), made["subject_id"], None)
        if "_edited_at" in raw:
            made["edited_at"] = self.dates["edited_at"].instants(raw["_edited_at"])
        if assumed := " ".join(name for name, values in self.values.items() if values.why == TIE):
            made["assumed"] = pa.repeat(assumed, len(rows))
        return made | stored_under(raw) if self.plan.registry is PROBLEM_ROWS else made

    def _spoil(self, made: dict[str, pa.Array], overlong: pa.Array) -> None:
        """A row with too many cells may have slipped sideways, so it must get no score.

        The field that says so is one that no rule reads, if there is one, so that the rules still fire.
        """
        if name := min(made, key=self.planner.ruled.__contains__, default=None):
            marked = each_distinct(made[name].fill_null(""), lambda cell: f"{cell[:5]} (row is too long)")
            made[name] = pc.if_else(overlong, marked, made[name])
            self.summary.note(
                "Some rows have more cells than the header, so their values may have slipped sideways and they "
                "are invalid. Put quotes around any cell that holds the separator."
            )

    def _title(self, key: str) -> str:
        return self.plan.title(self.plan.keys[key]) if key in self.plan.keys else key

    def _note_unread_dates(self) -> None:
        for key, dates in self.dates.items():
            if dates.unread:
                column, rows = self._title(key), listed(list(map(str, dates.unread)))
                self.summary.note(
                    f'"{column}" holds no date that can be read in {counted(dates.unread_count, "row")} '
                    f"(first: {rows}), so it is blank there. Write dates as 2026-03-31."
                )


def _none_of_the_columns(study: Study, plan: Plan, missing: dict[str, list[str]]) -> str:
    if not any(plan.headers):
        return "the file holds no records"
    nearest = list(dict.fromkeys(header for headers in missing.values() for header in headers))
    return " ".join(
        [
            f"the file has none of the columns of {study.name}: {listed(list(study.fields))}.",
            *([f"Its nearest headers are {quoted(nearest)}."] if nearest else []),
            *plan.notes[:2],
            "Rename its columns, or draft a mapping with `screenline mapping draft`.",
        ]
    )
