"""Recognises a registry's export by its headers. What each one needs is data, in registries.toml."""

import re
from collections.abc import Collection, Container, Sequence
from pathlib import Path

import msgspec

from screenline.formats.mapping import Pivot
from screenline.formats.words import fold
from screenline.studies.definition import Section

ANY_VALUE = "(any value)"
"""In `skip`, it stands for every cell that is not empty."""


class Repeats(Section, frozen=True):
    """How the table of a repeat group names its parent's rows."""

    key: str
    parent_key: str
    parent_table: str = ""
    """The column that names the parent's table, where each table counts its keys from 1."""


class Registry(Section, frozen=True):
    name: str = ""
    signs: tuple[tuple[str, ...], ...] = ()
    keys: dict[str, tuple[str, ...]] = {}
    skip: dict[str, dict[str, tuple[str, ...]]] = {}
    pivot: Pivot | None = None
    join: bool = False
    """A person's own row is joined to those of her repeated forms."""
    hyphen_groups: bool = False
    own_ids: bool = False
    """It makes each id itself, so an id names one visit wherever it is sent from."""
    whole_events: bool = False
    """A row is a whole form, so an answer that it leaves out is blank."""
    local_clock: bool = False
    """Some of its exports give edit times on the district's clock with no zone, and others in UTC."""
    repeats: tuple[Repeats, ...] = ()
    dates: tuple[str, ...] = ()
    """The headers of a form's own date, the best first. `{form}` is the name of the form with the study's fields."""
    form_end: str = ""
    """What follows a form's name in the header of its last column."""

    def form_date(self, headers: Sequence[str], taken: Collection[int]) -> int | None:
        """Where the date stands of the form that holds the last of the `taken` columns."""
        last = max(taken, default=0)
        ends = (header for header in headers[last:] if self.form_end and header.endswith(self.form_end))
        form = next(ends, "").removesuffix(self.form_end)
        # In a form group, `start` may be that of anything.
        names = [re.sub(r".*[-/](?=today$)", "", header[-200:]) for header in headers]
        wanted = (name.format(form=form) for name in self.dates)
        return next((names.index(name) for name in wanted if name in names), None)


REGISTRIES = msgspec.toml.decode(
    Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, list[Registry]]
)["registries"]
PROBLEM_ROWS = REGISTRIES[0]
DHIS2 = next(registry for registry in REGISTRIES if registry.name == "DHIS2")


def recognise(folded: Container[str]) -> Registry:
    for registry in REGISTRIES:
        if any(all(fold(header) in folded for header in signs) for signs in registry.signs):
            return registry
    return Registry()
