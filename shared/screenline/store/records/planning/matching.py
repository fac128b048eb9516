"""Finds the stored visit that each incoming row speaks of. Two people must never be taken for one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from screenline.care.merging import AGE, ages_differ
from screenline.care.visit_dates import is_rougher, resaved
from screenline.store.records import statements
from screenline.store.records.incoming import Key, Row, former_ids, former_key
from screenline.store.records.planning import likeness
from screenline.store.records.planning.candidates import Candidates
from screenline.store.records.planning.likeness import same_values
from screenline.store.records.sources import is_numbered
from screenline.store.records.statements import StoredVisit, as_visits

Way = Callable[[Row], Iterable[StoredVisit]]
"""Gives the visits that a row could speak of, the likeliest first."""
Fits = Callable[[Row, StoredVisit], bool]


def key_of(visit: StoredVisit) -> Key:
    return visit.source, visit.record_id, visit.observed_at, visit.repeat


class Matcher:
    """For the rows that `plain` has not paired."""

    def __init__(self, candidates: Candidates, rows: pa.RecordBatch) -> None:
        stored, aliases, self._mended, named, self.joined, self.distinct_ids = candidates
        if len(stored):
            their_ids = pa.concat_arrays([rows["record_id"], pa.array(former_ids(rows), pa.string())])
            under_ids = pc.is_in(stored["record_id"], their_ids)
            stored = stored.filter(pc.or_(under_ids, pc.is_in(stored["id"], pa.array(named, pa.int64()))))
        self.by_id = {visit.id: visit for visit in as_visits(stored)} if len(stored) and len(rows) else {}
        self._by_key: dict[Key, list[StoredVisit]] = defaultdict(list)
        self._by_record_id: dict[str, list[StoredVisit]] = defaultdict(list)
        self._by_subject: dict[tuple[str, str | None, str], list[StoredVisit]] = defaultdict(list)
        for visit in self.by_id.values():
            if visit.subject_id:
                self._by_subject[visit.record_id, visit.observed_at, visit.subject_id].append(visit)
            self._by_key[key_of(visit)].append(visit)
            self._by_record_id[visit.record_id].append(visit)
        for alias in aliases:
            if alias.visit in self.by_id:
                key = alias.source, alias.record_id, alias.observed_at, alias.repeat
                self._by_key[key].append(self.by_id[alias.visit])

    def knows(self, key: Key, visit: int) -> bool:
        return any(one.id == visit for one in self._by_key.get(key, ()))

    def match(
        self, rows: list[Row], taken: set[int], repeated: Callable[[], set[int]]
    ) -> list[StoredVisit | None]:
        """The surer ways of matching go first. No two rows of an upload get the same visit.

        `taken` are the visits of this batch's other rows. `repeated` gives those that the upload's other batches
        hold: one that they only repeated bears no sign of that.
        """
        found: list[StoredVisit | None] = [None] * len(rows)

        def try_each(ways: list[Way], fits: Fits, places: Iterable[int]) -> None:
            for way in ways:
                places = [place for place in places if not found[place]]
                for place in places:
                    row = rows[place]
                    for visit in way(row):
                        of_this_upload = visit.arrived_at == row.arrived_at
                        if visit.id in taken or of_this_upload or not fits(row, visit):
                            continue
                        if _has_its_key(row, visit) or visit.id not in repeated():
                            found[place] = visit
                            taken.add(visit.id)
                            break

        among_several: list[Way] = [self._by_its_person, self._by_its_former_values]
        if self.distinct_ids and len(self._by_record_id) == len(self.by_id):
            among_several = []
        ways: list[Way] = [self._by_its_key, self._by_its_origin, self._by_its_id, self._by_its_rough_time]
        try_each([*among_several, *ways], lambda row, visit: row.facility == visit.facility, range(len(rows)))

        stored_at = {visit.facility for visit in self.by_id.values()}
        left = [place for place, row in enumerate(rows) if not found[place] and _may_cross(row, stored_at)]
        by_values: list[Way] = [self._by_its_values, self._by_its_former_values, self._by_its_likeness]
        try_each([*by_values, self._by_its_person, *ways, self._by_its_day], self._fits_elsewhere, left)
        return found

    def without_subject(self, row: Row) -> list[StoredVisit]:
        """The stored visits under the row's record id that name no person."""
        sources = self.joined.with_others(row.source)
        under_id = self._by_record_id.get(row.record_id, ())
        return [one for one in under_id if one.source in sources and one.revision and not one.subject_id]

    def _fits_elsewhere(self, row: Row, visit: StoredVisit) -> bool:
        """Whether a row may be of a visit whose facility is not its own. Clinics each count from 1."""
        if row.facility == visit.facility:
            return False
        if visit.id in (row.same_as, self._mended.get(row.mends or 0)):
            return True
        if row.id_names_visit:
            return row.has_random_id or not row.facility or not likeness.is_another_woman(row, visit)
        if row.facility:
            return not visit.facility and likeness.may_be_hers(row, visit)
        # The row names no facility, so it must be plain which one it means.
        possible = [one for one in self._by_its_day(row) if likeness.may_be_hers(row, one)]
        likely = [one for one in possible if same_values(row, one)] or possible
        return visit in likely and len({one.facility for one in likely}) == 1

    def _by_its_day(self, row: Row) -> list[StoredVisit]:
        """Whatever their repeat: while a file's facilities were not read, their rows were each other's repeats."""
        sources = self.joined.with_others(row.source)
        under_id = self._by_record_id.get(row.record_id, ())
        return [one for one in under_id if one.source in sources and one.observed_at == row.key_date]

    def _by_its_values(self, row: Row) -> list[StoredVisit]:
        return [one for one in self._by_its_day(row) if same_values(row, one)]

    def _by_its_likeness(self, row: Row) -> list[StoredVisit]:
        """A repeat that is counted within one facility says nothing of the visits that have none."""
        found = self._by_its_day(row) if row.facility else []
        return sorted(found, key=lambda one: likeness.compare(row, one).other)

    def _by_its_person(self, row: Row) -> list[StoredVisit]:
        """Two women may share an id and a date. Each keeps her visit, however the file is sorted."""
        if not row.subject_id:
            return []
        sources = self.joined.with_others(row.source)
        hers = self._by_subject.get((row.record_id, row.key_date, row.subject_id), ())
        in_sources = [one for one in hers if one.source in sources]
        return sorted(_twins_by_likeness(row, in_sources), key=lambda one: one.repeat != row.repeat)

    def _by_its_former_values(self, row: Row) -> Iterator[StoredVisit]:
        """0.1.0 read some women's ids as one, and stored them as repeats. Their values tell them apart."""
        if row.former_key:
            former, sources = former_key(row), self.joined.with_others(row.source)
            for visit in self._by_record_id.get(former.record_id or "", ()):
                same_key = visit.source in sources and visit.observed_at == former.observed_at
                if visit.migrated and same_key and same_values(row, visit):
                    yield visit

    def _by_its_key(self, row: Row) -> Iterator[StoredVisit]:
        # Rows may be numbered otherwise when a file is read again, so `_by_its_origin` finds those.
        if row.same_as and is_numbered(row.source):
            return
        for source in self.joined.with_others(row.source):
            under_key = self._by_key.get((source, row.record_id, row.key_date, row.repeat), [])
            yield from _twins_by_likeness(row, under_key)

    def _by_its_rough_time(self, row: Row) -> list[StoredVisit]:
        """A spreadsheet drops seconds and zones, and an export may drop the time. Only the first may correct."""
        sources = self.joined.with_others(row.source)
        near = [
            one
            for one in self._by_record_id.get(row.record_id, ())
            if is_rougher(row.key_date, one.observed_at) or is_rougher(one.observed_at, row.key_date)
            if one.source in sources and likeness.may_be_hers(row, one)
        ]
        is_resaved = len(near) == 1 and row.key_date in resaved(near[0].observed_at)
        return [one for one in near if is_resaved or one.answers == row.answers]

    def _by_its_origin(self, row: Row) -> Iterator[StoredVisit]:
        """The same row of the same file, or the visit that a problem row was made from."""
        visit = self.by_id.get(row.same_as or 0)
        if visit:
            stored, said = statements.unpack_visit(visit), statements.said_by(row)
            if AGE in stored.mended or not ages_differ(stored, said):
                yield visit
        visit = self.by_id.get(self._mended.get(row.mends or 0, 0))
        if visit and (visit.source, visit.record_id) == (row.source, row.record_id):
            yield visit

    def _by_its_id(self, row: Row) -> Iterator[StoredVisit]:
        sources = self.joined.with_others(row.source)
        for visit in self._by_record_id.get(row.record_id, ()) if row.id_names_visit else ():
            in_source = visit.source in sources or likeness.same_in_another_source(row, visit)
            if in_source and visit.repeat == row.repeat:
                yield visit
        former = former_key(row)
        for visit in self._by_record_id.get(former.record_id or "", ()):
            of_0_1_0 = visit.migrated and visit.source in sources
            if of_0_1_0 and likeness.as_it_was_read(row, visit, former.observed_at):
                yield visit


def _twins_by_likeness(row: Row, found: list[StoredVisit]) -> list[StoredVisit]:
    """A facility has two visits under one key if it was sent under two names. The one more like the row goes first."""
    twins = [one for one in found if _has_its_key(row, one)] if len(found) > 1 else []
    if len(twins) < 2:
        return found
    return [*sorted(twins, key=lambda one: likeness.compare(row, one).other), *found]


def _has_its_key(row: Row, visit: StoredVisit) -> bool:
    return row.key == key_of(visit) and row.facility == visit.facility


def _may_cross(row: Row, stored_at: set[int | None]) -> bool:
    """A quick test of whether `_fits_elsewhere` could hold for any visit."""
    if len(stored_at) < 2 and row.facility in stored_at:
        return False
    return None in stored_at or row.facility is None or row.id_names_visit or bool(row.same_as or row.mends)
