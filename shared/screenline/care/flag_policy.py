"""What a flag does next. Results open and raise flags. Only a person closes one, or takes back what opened it."""

from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from screenline.studies.findings import FLAGS, NONE, TO_CORRECT, UNKNOWN, URGENT, Finding, problems_in

State = Literal["open", "acknowledged", "closed"]
Action = Literal["acknowledge", "plan", "close", "override", "reopen"]
Event = Literal[
    "opened",
    "raised",  # It got worse, and waits for someone again.
    "reopened",  # By a worse result, by a person, or by leaving the facility that had acknowledged it.
    "changed",  # It has a new result that is no worse.
    "resolved",  # It only asked for a value, which has come.
    "acknowledged",
    "closed",
    "overridden",
    "referred",
    "assigned",  # To someone, or to no one any more.
    "follow-up set",  # The date to see her again was set, changed or removed.
    "taken back",
    "marked",  # What opened it was taken back, but it stays.
    "moved",  # Its visit now belongs to this facility.
    "erased",
]
DONE: dict[Action, Event] = {"acknowledge": "acknowledged", "close": "closed", "override": "overridden"}
CALLS: tuple[Event, ...] = ("opened", "raised", "reopened", "moved")
"""The events that put a flag before someone, unless they leave it closed."""
PLANNED: tuple[Event, ...] = ("referred", "assigned", "follow-up set")


class Evidence(msgspec.Struct, frozen=True, gc=False):
    """One stored result, as far as a flag depends on it."""

    revision: int
    deployment: int
    person: int
    level: int
    """`NONE` if the result opens no work."""
    findings: tuple[Finding, ...] = ()
    problems: str | None = None
    """As JSON. They matter only at the level `UNKNOWN`."""


class Flag(msgspec.Struct, frozen=True, gc=False):
    state: State
    level: int
    """The highest since it last opened."""
    latest: Evidence
    raised_by: Evidence
    """The result that put it at its level. The flag is that person's, and always shows it."""
    decided_on: Evidence | None = None
    """What someone saw when they acknowledged or closed it."""
    changed: bool = False
    """A result has come that no one has acted on since."""
    lapsed: bool = False
    """The values that were decided on are withdrawn, or long past. The decision then holds for no others."""
    awaited: bool = False
    """Someone has set a date to see her again."""


class Step(NamedTuple):
    flag: Flag
    event: Event


def opened(result: Evidence) -> Flag:
    return Flag("open", result.level, result, result)


def reopened(flag: Flag) -> Step:
    """It waits to be seen again, with the results that it has."""
    return Step(replace(flag, state="open", decided_on=None), "reopened")


def can_pass_to_another(flag: Flag, same_values: bool) -> bool:
    """Whether a visit's flag goes with it to another person. If not, she gets one of her own.

    With the same values, only the name was wrong. With others, an open flag is all that is left of the first woman.
    """
    return flag.state == "closed" or flag.level == UNKNOWN or same_values


def after_anothers_result(flag: Flag, result: Evidence) -> Step | None:
    """The result is of someone else who has this visit's id, so it neither raises the flag nor settles it."""
    if flag.state == "closed" or result.revision == flag.latest.revision:
        return None
    return Step(replace(flag, latest=result, changed=True), "changed")


def at_a_later_time(flag: Flag, changed: int) -> Flag:
    """A closed flag whose finding comes again a week or more on, with so many other values than were decided on.

    A danger sign reads the same each time. It is a new one if it had gone meanwhile, or she was measured again.
    """
    had_gone = flag.decided_on and flag.latest.findings != flag.decided_on.findings
    return replace(flag, decided_on=None) if had_gone or changed > 1 else flag


def after_result(flag: Flag, result: Evidence, may_open: bool) -> Step | None:
    """None if the flag stays as it is. `may_open` is false for a visit too far in the past to come back."""
    if flag.state == "closed":
        if may_open and result.level > NONE and not _decision_holds(flag, result):
            return Step(replace(opened(result), changed=True), "reopened")
    elif is_worse(result, flag.decided_on or flag.raised_by):
        if result.level >= flag.level:
            return Step(replace(opened(result), changed=True), "raised")
        if flag.state == "acknowledged":
            return Step(replace(flag, state="open", decided_on=None, latest=result, changed=True), "raised")
    elif _is_corrected(flag, result) and not flag.awaited:
        return Step(replace(flag, state="closed", decided_on=None, latest=result, changed=True), "resolved")

    # In every other case it keeps its state and its level, and only shows the new result.
    if (result.revision, result.level) == (flag.latest.revision, flag.latest.level):
        return None
    return Step(replace(flag, latest=result, changed=True), "changed")


def after_decision(flag: Flag, action: Action, takes_it_on: bool) -> Step | None:
    """None if its state stays. Whoever refers her or sets a date `takes_it_on`; whoever only assigns her does not."""
    if action == "reopen":
        return reopened(flag) if flag.state == "closed" else None
    if action == "plan":
        is_unseen = flag.state == "open" or flag.changed
        return after_action(flag, "acknowledge") if takes_it_on and is_unseen else None
    return after_action(flag, action)


def after_action(flag: Flag, action: Action) -> Step:
    """When two people act at once, closing wins."""
    state: State = "acknowledged" if action == "acknowledge" and flag.state != "closed" else "closed"
    # Acknowledging a flag that is closed decides nothing.
    decided_on = flag.decided_on if (action, state) == ("acknowledge", "closed") else flag.latest
    return Step(replace(flag, state=state, decided_on=decided_on, changed=False), DONE[action])


def after_take_back(flag: Flag, result: Evidence, touched: bool, with_urgent: bool) -> Step | None:
    """What opened the flag is taken back, and `result` is what holds without it.

    A flag that someone has acted on stays, and so does an urgent one unless `with_urgent`.
    """
    if flag.state == "closed" or result.level > flag.level:
        return after_result(flag, result, may_open=True)
    if result.level == flag.level and result.person == flag.raised_by.person:
        changed = flag.changed or result.revision != flag.latest.revision
        return Step(replace(flag, latest=result, raised_by=result, changed=changed), "changed")
    if touched or flag.awaited or (flag.level == URGENT and not with_urgent):
        return Step(replace(flag, latest=result, changed=True), "marked")
    if result.level > NONE:
        return Step(replace(opened(result), changed=True), "changed")
    return Step(replace(flag, state="closed", decided_on=None, latest=result), "taken back")


def is_worse(result: Evidence, than: Evidence) -> bool:
    """A higher level, a new finding, a value further past its threshold, or another person."""
    if result.level == NONE:
        return False
    if result.level > than.level or result.person != than.person:
        return True
    if result.findings == than.findings:
        return False
    known = {finding.rule: finding for finding in than.findings if finding.level in FLAGS}
    return any(
        finding.rule not in known or _has_grown(finding, known[finding.rule])
        for finding in result.findings
        if finding.level in FLAGS  # A note opens no work.
    )


def _is_corrected(flag: Flag, result: Evidence) -> bool:
    return flag.level == UNKNOWN and result.level == NONE and result.person == flag.raised_by.person


def _decision_holds(flag: Flag, result: Evidence) -> bool:
    if flag.decided_on is None or is_worse(result, flag.decided_on):
        return False
    cannot_be_judged = result.level == UNKNOWN and result.revision != flag.decided_on.revision
    if cannot_be_judged and (flag.decided_on.level > UNKNOWN or _asks_for_more(result, flag.decided_on)):
        return False  # The values that were decided on are gone.
    return not flag.lapsed or result.findings == flag.decided_on.findings


def _asks_for_more(result: Evidence, than: Evidence) -> bool:
    """Another value that is impossible or missing may hide a danger sign."""
    known = problems_in(than.problems)
    return any(one.kind in TO_CORRECT and one not in known for one in problems_in(result.problems))


def _has_grown(new: Finding, old: Finding) -> bool:
    return (
        FLAGS.index(new.level) > FLAGS.index(old.level)
        or any(name not in old.above or value > old.above[name] for name, value in new.above.items())
        or any(name not in old.below or value < old.below[name] for name, value in new.below.items())
        or any(old.equal.get(name) != value for name, value in new.equal.items())
    )
