"""What a mapping file may say: how one registry's export differs from a study's fields."""

import functools
import tomllib
from pathlib import Path
from typing import Literal

import msgspec

from screenline.errors import Refused
from screenline.studies.definition import Section

FORMAT = 1
Code = str | int | float | bool


class Source(Section, frozen=True):
    """Where a field comes from, and how it is written there."""

    column: str | tuple[str, ...] = ""
    """A header, or several to join: the parts of an id, or a value and its unit. If none, it is looked for."""
    unit: str = ""
    values: dict[str, Code] = {}
    blank: tuple[Code, ...] = ()
    reversed: bool = False
    """The file holds this item's score turned round, not its answer."""


class Pivot(Section, frozen=True):
    """For a file with a row for each value: the columns that say which value it is, and what."""

    names: str
    values: str
    units: str = ""


class Mapping(Section, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str = ""
    """Set on loading. It is part of each stored record's key."""
    study: str = ""
    sheet: str = ""
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal[".", ","] | None = None
    blank: tuple[Code, ...] = ()
    ignore: tuple[str, ...] = ()
    columns: dict[str, str | tuple[str, ...] | Source] = {}
    skip: dict[str, tuple[Code, ...]] = {}
    keep: dict[str, tuple[Code, ...]] = {}
    pivot: Pivot | None = None

    def source(self, target: str) -> Source:
        source = self.columns.get(target, UNMAPPED)
        return source if isinstance(source, Source) else Source(source)

    def headers(self, target: str) -> tuple[str, ...]:
        column = self.source(target).column
        return column if isinstance(column, tuple) else (column,) * bool(column)


UNMAPPED = Source()
NO_MAPPING = Mapping()


def load_mapping(path: str | Path) -> Mapping:
    """A mapping file, named after the file."""
    path = Path(path)
    return parse_mapping(path.read_text("utf-8-sig", "replace"), path.stem)


@functools.lru_cache(maxsize=256)
def parse_mapping(text: str, name: str) -> Mapping:
    try:
        document = tomllib.loads(text)
        if document.get("format", FORMAT) != FORMAT:
            raise ValueError(f"it has format {document['format']}, and this release reads format {FORMAT}")
        return msgspec.convert(document | {"name": name}, Mapping)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Refused(f'"{name}" is not a valid mapping: {error}') from None
