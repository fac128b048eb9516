"""Says which field a header names, and in which unit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from screenline.formats import units
from screenline.formats.words import fold
from screenline.studies.columns import spell
from screenline.studies.definition import Field, Study

BRACKETS = re.compile(r"\(([^()]*)\)|\[((?:[^\[\]]|\[[^\[\]]*\])*)\]")
NUMBERED_QUESTION = re.compile(r"\s*([a-z][\w -]{0,12}\d)(?:[.:)]| [-–])\s+(?!total|score|sum)\S+\s+\S", re.I)
HARMLESS = {"yesno", "yn", "sitting", "resting", "random", "oral", "axillary", "atvisit", "required"}
"""What may stand in brackets after a name without changing its meaning."""
SOMEONE_ELSE = re.compile("fo?et(al|us)|baby|child|infant|newborn|husband|partner|father|gestation|previous")
"""In a form group of such a name, `age` and `pulse` are not the patient's own."""


class Named(NamedTuple):
    field: str
    unit: str = ""
    role: str = "value"
    """Or `unit`, for a column that holds the units of another; or `pair`, for one of `120/80`."""
    unknown: str = ""
    """What the header adds to the name that may be a unit, but is none of this field's."""


class Names:
    """A study's fields, by every folded header that stands for one."""

    def __init__(self, study: Study) -> None:
        self.fields = study.fields
        self._known: dict[str, Named] = {}
        others: dict[str, set[Named]] = {}
        for name, field in study.fields.items():
            for alias in filter(None, map(fold, (name, field.label, *field.aliases, *field.loinc))):
                self._learn(alias, Named(name), field)
                others.setdefault(alias, set()).add(Named(name))
            for alias in map(fold, field.paired_as):
                self._learn(alias, Named(name, role="pair"), field)
        for alias, named in others.items():
            self._known[alias] = named.pop() if len(named) == 1 else Named("")
        self._known |= {fold(name): Named(name) for name in study.fields}

    def __call__(self, header: str, hyphen_groups: bool = False) -> Named | None:
        doubtful = None
        for tail in tails(header, hyphen_groups):
            named = self._known.get(fold(tail)) or self._qualified(tail) or self._question(tail)
            if named and named.field:
                if not named.unknown:
                    return named
                doubtful = doubtful or named
        return doubtful

    def _learn(self, alias: str, named: Named, field: Field) -> None:
        self._known.setdefault(alias, named)
        for spelling, unit in units.spellings(field).items():
            for joint in ("", "in"):
                self._known.setdefault(alias + joint + spelling, named._replace(unit=unit))
        if field.unit:
            self._known.setdefault(alias + "value", named)
            for word in ("unit", "units", "uom"):
                self._known.setdefault(alias + word, named._replace(role="unit"))

    def _qualified(self, header: str) -> Named | None:
        named = self._known.get(fold(BRACKETS.sub("", header)))
        if not named or not named.field:
            return None
        field = self.fields[named.field]
        spellings = units.spellings(field)
        harmless = HARMLESS | {"", fold("-".join(map(spell, field.range)))}
        for part in ",".join(map("".join, BRACKETS.findall(header))).split(","):
            unit = spellings.get(fold(part)) or spellings.get(fold(part).removeprefix("in"))
            if unit and named.unit in ("", unit):
                named = named._replace(unit=unit)
            elif fold(part) not in harmless and self._known.get(fold(part)) != Named(named.field):
                return named._replace(unknown=part.strip())
        return named

    def _question(self, header: str) -> Named | None:
        numbered = NUMBERED_QUESTION.match(header)
        return self._known.get(fold(numbered[1])) if numbered else None


def tails(header: str, hyphen_groups: bool = False) -> Iterator[str]:
    """A header, then what is left of it without each of its form groups in turn."""
    yield (header := header[:500])
    outside = BRACKETS.sub(lambda brackets: " " * len(brackets[0]), header)
    for joint in re.finditer(r"[/:-]|\.(?!\s)" if hyphen_groups else r"[/:]|\.(?!\s)", outside):
        if SOMEONE_ELSE.search(fold(header[: joint.start()])):
            return
        yield header[joint.end() :]
