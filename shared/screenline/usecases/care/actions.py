"""What people do about flags. Each action is kept, with who took it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import sqlalchemy as sa
from msgspec import UNSET

from screenline.care import decisions, flag_policy
from screenline.care.access import Caller
from screenline.care.decisions import Details
from screenline.care.flag_policy import Action, Event
from screenline.errors import Conflict, Refused
from screenline.store.access import audit, sessions, tokens
from screenline.store.care import actions, flags, outcomes, visits
from screenline.store.care.events import Cause, FlagRow
from screenline.store.care.flags import Stored, Update
from screenline.store.engine import locks
from screenline.studies.checks import expected
from screenline.studies.findings import URGENT
from screenline.studies.readings import value_of
from screenline.usecases.care.follow_up import able_to_take
from screenline.usecases.context import Context

MOST_TOGETHER = 1000
NO_DETAILS = Details()


def act_on_flags(
    context: Context,
    caller: Caller,
    editions: Mapping[int, int],
    action: Action,
    note: str,
    form: str | None = None,
    details: Details = NO_DETAILS,
) -> dict[int, str]:
    """Act on flags, each given with the edition that the caller saw. Returns their states.

    Only a new result makes a new edition. Then no flag is changed, a note about one visit is kept, and `Conflict`
    is raised. The same `form`, sent twice with the same contents, takes effect once.
    """
    note, now = note.replace("\r\n", "\n").strip(), context.now()
    decisions.check(action, note, details, context.local_now().date())
    with context.db.write(locks.results(caller.district)) as connection:
        found = flags.reached(connection, caller, editions)
        acting = _Acting(context, connection, caller, now)
        sent = f"{form} {action} {editions} {note} {details}"
        first = form is None or sessions.is_first_use(connection, caller, sent, now)
        of_one_visit = len({one.row.visit for one in found}) == 1
        if not (obstacle := _obstacle(found, editions, action, details)):
            if not of_one_visit:
                _check_together(found)
            states = {one.row.id: one.flag.state for one in found}
            for one in found if first else ():
                states[one.row.id] = acting.act(one, action, note, details)
            return dict(states)
        keeps_note = bool(note) and of_one_visit
        for one in found if keeps_note and first else ():
            acting.write_down(one.row, "noted", note=note)
    raise Conflict(f"{obstacle}, so nothing was changed{', though the note was kept' if keeps_note else ''}")


def _obstacle(found: list[Stored], editions: Mapping[int, int], action: Action, details: Details) -> str:
    if any(one.row.edition != editions[one.row.id] for one in found):
        return "a new result came in after the flag was read"
    stays_open = action in ("acknowledge", "plan")
    if stays_open and details.is_plan and any(one.flag.state == "closed" for one in found):
        return "the flag has been closed, and takes no plan until it is reopened"
    if not stays_open and details.saw_no_date and any(one.flag.awaited for one in found):
        return "someone has just set a date to see her again"
    return ""


def _check_together(found: list[Stored]) -> None:
    if any(one.flag.level == URGENT or one.flag.awaited for one in found):
        raise Refused("a flag that is urgent, or has a date to see her again, is closed on its own")


@dataclass(frozen=True)
class _Acting:
    context: Context
    connection: sa.Connection
    caller: Caller
    now: datetime

    def act(self, stored: Stored, action: Action, note: str, details: Details) -> flag_policy.State:
        row, cause = stored.row, Cause(self.now, token=self.caller.token)
        done: list[tuple[str, str | None]] = []
        for event, detail, columns in self._plan(row, details):
            if row.state != "closed":
                flags.follow_up(self.connection, [row], event, cause, **columns)
            done.append((event, detail))
        if row.id in details.outcomes:
            self._keep_outcome(row, details.outcomes[row.id])
            done.append(("outcome recorded", details.outcomes[row.id]))
        takes_it_on = bool(details.due_on or details.referred_to)
        if step := flag_policy.after_decision(stored.flag, action, takes_it_on):
            flags.save(self.connection, [Update(stored, step)], cause)
            done.append((step.event, details.done))
        *earlier, last = done or [("noted", None)]
        for what, detail in earlier:
            self.write_down(row, what, detail)
        if done or note:
            self.write_down(row, *last, note=note)
        return (step or stored).flag.state

    def write_down(self, flag: FlagRow, done: str, detail: str | None = None, note: str = "") -> None:
        """The note and the detail stay out of the audit trail, which no erasure reaches."""
        actions.add(self.connection, flag, self.caller.actor, done, note, self.now, detail)
        target = f"visit {flag.visit}, flag {flag.id}"
        audit.record(self.connection, self.caller, f"flag {done}", self.now, target, [flag.visit])

    def _plan(self, flag: FlagRow, details: Details) -> list[tuple[Event, str | None, dict[str, object]]]:
        """Each event, with what the history says of it and the columns that it sets."""
        steps: list[tuple[Event, str | None, dict[str, object]]] = []
        # A referral from before the flag last got worse does not answer for it now.
        is_referred = flag.referred_at and flag.referred_at >= flag.opened_at
        if details.referred_to or (details.done == "referred" and not is_referred):
            steps.append(("referred", details.referred_to or None, {"referred_at": self.now}))
        if (assignee := details.assigned_to) is not UNSET:
            name = None if assignee is None else self._name_of(assignee, flag)
            steps.append(("assigned", name, {"assigned_to": assignee}))
        if (due_on := details.due_on) is not UNSET:
            steps.append(("follow-up set", due_on.isoformat() if due_on else None, {"due_on": due_on}))
        return steps

    def _name_of(self, assignee: int, flag: FlagRow) -> str:
        able = able_to_take(tokens.holders(self.connection, flag.district, self.now), flag)
        if assignee not in able:
            raise Refused("a flag can be assigned only to a clinician who has access to its facility")
        return able[assignee].name

    def _keep_outcome(self, flag: FlagRow, value: str) -> None:
        outcome = self.context.catalog.serving(flag.study).study.outcomes.get(flag.outcome)
        visit = visits.owned(self.connection, self.caller, flag.visit)
        if outcome is None:
            raise Refused("this flag's study has only rules, so it takes no outcome")
        if visit.person != flag.person or visit.revision is None:
            raise Refused("this visit is withdrawn or has become someone else's, so it takes no outcome")
        if math.isnan(value_of(outcome.observed, value)):
            raise Refused(f"the outcome must be {expected(outcome.observed)}")
        rows = pa.record_batch({"visit": [flag.visit], "value": [value]})
        outcomes.keep(self.connection, flag.district, flag.study, flag.outcome, rows, self.now)
