"""What the rules found, as alerts and notes."""

import functools
import itertools
import string
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import pyarrow as pa

from screenline.scoring.wording.of_values import listed, value, with_labels
from screenline.studies.definition import Rule, Study
from screenline.studies.findings import Finding
from screenline.studies.readings import SEPARATOR
from screenline.studies.row_lists import Items

_decode = msgspec.json.Decoder(Finding).decode


class Alert(NamedTuple):
    level: str
    name: str
    quoted: str
    """What follows the name, such as ` (170/115 mmHg)`."""


class Quote(NamedTuple):
    """A part of a rule's `show`. Values with no space between them, as in `170/115`, are one part."""

    lead: str
    names: list[str]
    joints: list[str]
    """What stands before each value."""


def alert(study: Study, finding: Finding) -> Alert:
    """`study` is the version that made the finding."""
    rule, quotes = _rules(study)[finding.rule]
    shown = "".join([quote.lead + _quoted(study, quote, finding.values) for quote in quotes])
    caution = " (unit assumed)" if finding.assumed else ""
    return Alert(finding.level, getattr(rule, finding.level).name, (shown and f" ({shown})") + caution)


def alerts(study: Study, findings: Iterable[Finding]) -> list[Alert]:
    """For a page: the findings that raise a flag, the urgent ones first."""
    raising = [finding for finding in findings if finding.level != "note"]
    return sorted(_for_staff(study, raising), key=lambda one: one.level != "urgent")


def notes(study: Study, findings: Iterable[Finding]) -> list[Alert]:
    """For a page: the findings that are only shown."""
    return _for_staff(study, [finding for finding in findings if finding.level == "note"])


def alerts_and_notes(study: Study, items: Items) -> tuple[pa.Array, pa.Array]:
    """The two columns, from a batch's findings."""
    texts = [_text(study, finding) for finding in items.distinct]
    return (
        items.joined(["" if is_note else text for is_note, text in texts], "; "),
        items.joined([text if is_note else "" for is_note, text in texts], "; "),
    )


def _for_staff(study: Study, findings: list[Finding]) -> list[Alert]:
    worded = (alert(study, finding) for finding in findings)
    return [one._replace(name=with_labels(study, one.name)) for one in worded]


@functools.lru_cache(maxsize=2**15)
def _text(study: Study, finding: str) -> tuple[bool, str]:
    """Whether it is a note, and its words."""
    level, name, quoted = alert(study, _decode(finding))
    return level == "note", name + quoted


def _quoted(study: Study, quote: Quote, values: dict[str, str]) -> str:
    """The values at each place in the visit, as in `128/84 and 168/112`."""
    if not quote.names:
        return ""
    readings = [_readings(study, name, values[name]) for name in quote.names]
    places = [place for place in itertools.zip_longest(*readings, fillvalue="?") if set(place) != {"?"}]
    said = ["".join(map(str.__add__, quote.joints, place)) for place in places or [("?",) * len(readings)]]
    return listed(said)


@functools.lru_cache(maxsize=2**14)
def _readings(study: Study, name: str, text: str) -> list[str]:
    choices = study.variables[name].choices
    readings = [text] if text in choices else text.split(SEPARATOR)
    return [reading if reading in choices else value(reading) for reading in readings]


@functools.lru_cache(maxsize=64)
def _rules(study: Study) -> dict[str, tuple[Rule, list[Quote]]]:
    return {rule.id: (rule, _quotes(rule.show)) for rule in study.rules}


def _quotes(show: str) -> list[Quote]:
    quotes: list[Quote] = []
    for literal, name, _, _ in string.Formatter().parse(show):
        if name and quotes and quotes[-1].names and " " not in literal:
            quotes[-1].names.append(name)
            quotes[-1].joints.append(literal)
        else:
            quotes.append(Quote(literal, [name] if name else [], [""]))
    return quotes
