"""Brings flags in line with results, inside the caller's transaction. `care.flag_policy` decides each step."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec.structs import replace

from screenline.care import flag_policy
from screenline.care.flag_policy import Evidence, Step
from screenline.care.visit_dates import ANOTHER_VISIT, first_day
from screenline.formats.chunks import mask
from screenline.store.care import flags, same_findings, visits
from screenline.store.care.events import Cause
from screenline.store.care.flags import Stored, Update
from screenline.store.engine.bulk import MOMENT
from screenline.store.pipeline import old_dates, uploads
from screenline.store.records.removing import reopened
from screenline.studies.findings import NONE, REVIEW, URGENT
from screenline.usecases.context import Context
from screenline.usecases.pipeline import flag_results
from screenline.usecases.pipeline.flag_results import as_evidence

DOUBTFUL_DATE = "doubtful date"


class TakesBack(NamedTuple):
    """Someone takes back what opened these flags."""

    flags: list[int]
    mark: str
    """For those that stay."""
    token: int | None = None
    with_urgent: bool = False
    shared: list[int] = []
    """Those that something else opened too. They may be lowered, but are not closed."""
    settled: list[int] = []
    """Those whose visit gets back the values that they were closed on."""


@dataclass
class Flagging:
    """The caller holds the district's lock on results."""

    context: Context
    connection: sa.Connection
    district: str
    study: str
    cause: Cause
    visits_of_batches: Mapping[int, np.ndarray] = field(default_factory=dict)
    """Where several batches are written together, so that each event names its own."""

    def follow(self, news: pa.RecordBatch, taking_back: TakesBack | None = None) -> np.ndarray:
        """Open, raise and mark flags for results that are about to be current.

        The flags in `taking_back` are left to `take_back`. Returns the visits that were too old to open anything.
        """
        if not len(news):
            return np.zeros(0, np.int64)
        held = same_findings.flags_of(self.connection, news["visit"].to_numpy())
        concerned = pc.or_(news["opens_work"], pc.is_in(news["visit"], held["visit"]))
        if not concerned.true_count:
            return np.zeros(0, np.int64)
        rows = self._with_dates(news.select(flag_results.COLUMNS).filter(concerned))
        if len(held) and not taking_back:
            same, paired = same_findings.pair(rows, held)
            causes = self._batches_of(paired["visit"].to_numpy())
            same_findings.show_new_results(
                self.connection, self.district, self.study, paired, causes, self.cause
            )
            rows = rows.filter(~same)
        has_flag, is_listed = np.zeros((2, len(rows)), bool)
        if len(held) and (flagged := mask(pc.is_in(rows["visit"], held["visit"]))).any():
            has_flag[flagged], is_listed[flagged] = self._step_each(rows.filter(flagged), taking_back)
        opening = rows.filter(mask(rows["may_open"]) & mask(rows["opens_work"]) & ~has_flag)
        self._open(opening, opening["ahead"])

        unseen = mask(rows["too_old"]) & ~mask(rows["rescored"]) & ~is_listed
        return rows["visit"].to_numpy()[unseen & (rows["level"].to_numpy() >= REVIEW)]

    def follow_stored(self, ids: Iterable[int]) -> None:
        """For visits whose flags were removed, although their results stand."""
        self.follow(flag_results.of_visits(self.connection, ids))

    def open_displaced(self, results: pa.RecordBatch) -> None:
        """For those whose visit went to another person, if that was before their own result could open a flag."""
        rows = self._with_dates(results)
        flagged = self.connection.execute(flags.OF_VISITS, {"ids": rows["visit"].to_numpy()})
        known, is_first = {(row.visit, row.outcome, row.person) for row in flagged}, []
        rows = rows.filter(rows["may_open"]).sort_by([("level", "descending")])
        for result in rows.to_pylist():
            key = result["visit"], result["outcome"], result["person"]
            is_first.append(key not in known)
            known.add(key)
        opening = rows.filter(np.array(is_first, bool))
        self._open(opening, opening["ahead"])

    def open_isolated(self, upload: str) -> None:
        """Open the urgent flags of a finished upload whose few old dates look like slips of the hand."""
        since = first_day(self.context.local_now(), self.context.settings.worklist_days)
        old = old_dates.slips(self.connection, upload, since)
        old -= {one.row.visit for one in flags.load(self.connection, flags.OF_VISITS, ids=old)}
        rows = flag_results.of_visits(self.connection, old)
        urgent = self._with_dates(rows.filter(pc.equal(rows["level"], URGENT)))
        self._open(urgent, pa.repeat(True, len(urgent)))
        uploads.add_too_old(self.connection, upload, -len(pc.unique(urgent["visit"])))

    def take_back(self, order: TakesBack) -> None:
        """By what holds for these flags' visits now. One whose uploads are all withdrawn has no result."""
        found = flags.load(self.connection, flags.BY_ID, ids=order.flags)
        settled = [one.row for one in found if one.row.id in order.settled]
        still_settled = [row.id for row in reopened.last_closed(self.connection, settled)]
        touched = flags.touched(self.connection, found) - set(still_settled)
        self.take_back_loaded(order._replace(settled=still_settled), found, touched)

    def take_back_loaded(self, order: TakesBack, found: list[Stored], touched: Collection[int] = ()) -> None:
        """Likewise, for a caller that has loaded the flags, and knows which of them someone has acted on."""
        now = self._with_dates(flag_results.of_visits(self.connection, [one.row.visit for one in found]))
        by_key = {(result["visit"], result["outcome"]): result for result in now.to_pylist()}
        shared, settled, updates = set(order.shared), set(order.settled), []
        of_visits = self.connection.execute(flags.OF_VISITS, {"ids": [one.row.visit for one in found]})
        flag_of = {(row.visit, row.outcome, row.person): row.id for row in of_visits}
        for stored in found:
            key = stored.row.visit, stored.row.outcome
            result = by_key.get(key)
            evidence = as_evidence(result) if result else stored.flag.latest
            # Nothing bears it out if the visit is empty, or now belongs to someone with a flag of her own.
            if not result or flag_of.get((*key, evidence.person), stored.row.id) != stored.row.id:
                evidence = replace(evidence, level=NONE, findings=())
            stays = stored.row.id in touched or (stored.row.id in shared and evidence.level == NONE)
            if result and stored.row.id in settled:
                step = _after_settled(stored, evidence, order.with_urgent)
            else:
                step = flag_policy.after_take_back(stored.flag, evidence, stays, order.with_urgent)
            if step and (step.flag != stored.flag or step.event == "marked"):
                update = self._update(stored, step, result)
                marked = {"mark": order.mark} if step.event == "marked" else {}
                updates.append(update._replace(columns=update.columns | marked))
        flags.save(self.connection, updates, self.cause._replace(token=order.token))

    def _step_each(
        self, rows: pa.RecordBatch, taking_back: TakesBack | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Put each result before its visit's flags. Returns which have a flag of their own, and which a listed one."""
        existing: dict[tuple[int, str], list[Stored]] = defaultdict(list)
        for stored in flags.load(self.connection, flags.OF_VISITS, ids=rows["visit"].to_numpy()):
            existing[stored.row.visit, stored.row.outcome].append(stored)
        has_flag, is_listed, updates = np.zeros(len(rows), bool), np.zeros(len(rows), bool), []
        for place, result in enumerate(rows.to_pylist()):
            of_visit, evidence = existing.get((result["visit"], result["outcome"]), []), as_evidence(result)
            own = self._own_flag(of_visit, evidence)
            for stored in of_visit:
                if stored is own:
                    step = self._after_own_result(stored, result, evidence)
                    has_flag[place], is_listed[place] = True, (step or stored).flag.state != "closed"
                else:
                    step = flag_policy.after_anothers_result(stored.flag, evidence)
                if step:
                    updates.append(self._update(stored, step, result))
        left_alone = set(taking_back.flags if taking_back else ())
        self._save([update for update in updates if update.stored.row.id not in left_alone])
        return has_flag, is_listed

    def _after_own_result(self, stored: Stored, result: dict[str, Any], evidence: Evidence) -> Step | None:
        flag, doubtful = stored.flag, stored.row.mark == DOUBTFUL_DATE
        if result["local_time"] - stored.row.local_time >= ANOTHER_VISIT:
            flag = replace(flag, lapsed=True)
            if flag.state == "closed" and flag.decided_on and evidence.level >= REVIEW:
                changed = visits.count_changed(self.connection, flag.decided_on.revision, evidence.revision)
                flag = flag_policy.at_a_later_time(flag, changed)
        return flag_policy.after_result(flag, evidence, result["may_open"] or doubtful)

    def _own_flag(self, of_visit: list[Stored], result: Evidence) -> Stored | None:
        """The one among a visit's flags that is for this result's person, or that passes to her."""
        for stored in of_visit:
            if stored.row.person == result.person:
                return stored
        for stored in of_visit:
            same = visits.have_same_answers(self.connection, stored.row.raised_revision, result.revision)
            if flag_policy.can_pass_to_another(stored.flag, same):
                return stored
        return None

    def _with_dates(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        return flag_results.with_dates(self.context, self.connection, rows)

    def _update(self, stored: Stored, step: Step, result: dict[str, Any] | None) -> Update:
        """A flag follows its visit's date, unless it is closed or the visit has become another person's."""
        row, columns = stored.row, {"edition": stored.row.edition + 1}
        if result is None or result["person"] != step.flag.raised_by.person or step.flag.state == "closed":
            return Update(stored, step, columns)
        if result["ahead"] or (result["too_old"] and row.mark == DOUBTFUL_DATE):
            listed_at = row.local_time if row.mark == DOUBTFUL_DATE else self.context.local_now()
            return Update(stored, step, columns | {"mark": DOUBTFUL_DATE, "local_time": listed_at})
        settled = row.mark == DOUBTFUL_DATE or step.flag.latest.level >= step.flag.level
        return Update(
            stored,
            step,
            columns | {"mark": None if settled else row.mark, "local_time": result["local_time"]},
        )

    def _open(self, rows: pa.RecordBatch, doubtful: pa.Array) -> None:
        """A flag with a doubtful date is listed as of now, so that no filter by date hides it."""
        new = rows.select(["visit", "outcome", "revision", "level", "person", "facility"])
        added = {
            "raised_deployment": rows["deployment"],
            "local_time": pc.if_else(
                doubtful, pa.scalar(self.context.local_now(), MOMENT), rows["local_time"]
            ),
            "mark": pc.if_else(doubtful, DOUBTFUL_DATE, None),
        }
        for name, column in added.items():
            new = new.append_column(name, column)
        flags.open_new(
            self.connection,
            self.district,
            self.study,
            new,
            self._batches_of(new["visit"].to_numpy()),
            self.cause,
        )

    def _save(self, updates: list[Update]) -> None:
        causes = self._batches_of(np.array([one.stored.row.visit for one in updates], np.int64))
        for batch in set(causes):
            own = [update for update, cause in zip(updates, causes, strict=True) if cause == batch]
            flags.save(self.connection, own, self.cause._replace(batch=batch))

    def _batches_of(self, ids: np.ndarray) -> list[int | None]:
        if len(self.visits_of_batches) < 2:
            return [self.cause.batch] * len(ids)
        return list(map(self._batch_of_visit.get, ids.tolist()))

    @cached_property
    def _batch_of_visit(self) -> dict[int, int]:
        in_order = sorted(self.visits_of_batches.items())
        return {visit: batch for batch, own in in_order for visit in own.tolist()}


def _after_settled(stored: Stored, result: Evidence, with_urgent: bool) -> Step | None:
    """The decision on these values holds again, so it is as if they opened nothing."""
    step = flag_policy.after_take_back(stored.flag, replace(result, level=NONE), False, with_urgent)
    if step and step.event == "taken back":
        return step._replace(flag=replace(step.flag, decided_on=result))
    return step
