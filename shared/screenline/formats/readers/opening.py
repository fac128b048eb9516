"""Gives the tables of whatever was sent, with those that belong together joined."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from screenline.errors import Refused
from screenline.formats.chunks import Chunk, Table
from screenline.formats.columns.planner import Planner
from screenline.formats.columns.registries import DHIS2
from screenline.formats.columns.shapes.repeats import Form, Forms, note_lone_repeats
from screenline.formats.readers.fhir.gathering import Fhir
from screenline.formats.readers.fhir.rows import Removals, Rows
from screenline.formats.readers.frames import read_frame
from screenline.formats.readers.json.trackers import Trackers
from screenline.formats.readers.unpacking import File, Unpacker
from screenline.formats.spool import whole
from screenline.formats.summary import Summary

if TYPE_CHECKING:
    from pandas import DataFrame

Sources: TypeAlias = "File | Sequence[File] | DataFrame"


class Opener:
    def __init__(self, planner: Planner, summary: Summary, removals: Removals | None = None) -> None:
        self.planner, self.summary = planner, summary
        self.fhir, self.trackers = Fhir(planner, summary), Trackers(planner, summary)
        self._removals = removals
        self.files = Unpacker(planner, summary, self.fhir, self.trackers)

    @property
    def name(self) -> str:
        """Of the file or sheet being read, when there are several."""
        return self.files.name

    def tables(self, sources: Sources) -> Generator[Table]:
        """Each must be read to its end before the next is asked for. All FHIR is one table, the last."""
        if hasattr(sources, "iloc"):
            yield read_frame(cast("DataFrame", sources))
            return
        files: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
        found = False
        fullest: Chunk | None = None
        with closing(self._joined(self.files.tables(files))) as tables:
            for first, rest in tables:
                if self.name in self.files.optional and not self._may_hold_records(first):
                    self.summary.not_read("file", self.name)
                    fullest = max(fullest, first, key=_cells)
                    continue
                found = True
                yield itertools.chain([first] if first else [], rest)
        self.files.name = ""
        if self.fhir.opened:
            yield Rows(self.fhir, self._removals).table()
        elif not found:
            if fullest:
                # Only its start, so that a person can see its columns and match them.
                yield iter([fullest])
            raise Refused(f"no file holds any of the columns of {self.planner.study.name}")

    def _joined(self, tables: Iterator[Table]) -> Generator[tuple[Chunk | None, Table]]:
        """Each table's first chunk and the rest. Among several, one that another may add to waits for them all."""
        forms, events = Forms(self.planner, self.summary), []
        for table in tables:
            first = next(table, None)
            headers = first.headers if first else ()
            registry = self.planner.plan(headers).registry
            link = next((link for link in registry.repeats if link.key in headers), None)
            if first and self.name and link:
                forms.forms.append(Form(self.name, whole(itertools.chain([first], table)), link))
            elif first and self.name and registry is DHIS2:
                events.append((self.name, whole(itertools.chain([first], table))))
            else:
                if link and link.parent_key in headers:
                    note_lone_repeats(self.summary)
                yield first, table
        with_people = ((name, self.trackers.with_people(chunk)) for name, chunk in events)
        for name, chunk in itertools.chain(forms.joined(), with_people):
            self.files.name = name
            yield chunk, iter(())

    def _may_hold_records(self, first: Chunk | None) -> bool:
        """A registry's export of a quiet day may lack the study's columns, or have none at all."""
        plan = self.planner.plan(first.headers if first else ())
        is_quiet = first and not len(first.rows) and (plan.registry.name or not plan.headers)
        return bool(plan.fields or plan.pivot or is_quiet)


def _cells(chunk: Chunk | None) -> int:
    return len(chunk.headers) * len(chunk.rows) if chunk else 0
