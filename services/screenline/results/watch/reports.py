"""All that is known of a study's models in a district. It is worked out again only when something changed."""

import logging
import threading
import time
from contextlib import suppress
from typing import Self

import msgspec
import numpy as np
import pyarrow.compute as pc

from screenline.results.watch import drift, performance, shadow
from screenline.results.watch.drift import Drift
from screenline.results.watch.performance import Performance
from screenline.results.watch.shadow import Rivals, Shadow
from screenline.store import results, watching
from screenline.store.registry import Registry, Release
from screenline.store.tables import records
from screenline.studies.checks import check

FORMAT = 1
"""Raise it when a report's fields or methods change, so that the cached ones are made anew."""
EVERYONE = "(all)"
"""Stands for the districts together, whose outcomes may be enough when each one's are too few."""
REST = 10
"""Seconds between rounds, and also how many times as long as it worked the watcher rests."""

log = logging.getLogger(__name__)


class Watched(msgspec.Struct, frozen=True):
    outcome: str
    serving: str | None
    drift: list[Drift]
    performance: list[Performance]
    shadows: list[Shadow]


class Report(msgspec.Struct, frozen=True):
    district: str
    study: str
    outcomes: list[Watched]


def report(registry: Registry, district: str, study: str) -> Report:
    release, own = registry.serving(study), None if district == EVERYONE else district
    candidates, serving = registry.shadows(release), registry.scoring_versions(release)
    with registry.db.read() as connection:
        basis = watching.basis(connection, own, study, FORMAT, release.id, serving, candidates)
        if cached := watching.cached(connection, district, study, basis):
            return msgspec.json.decode(cached, type=Report)
    rivals = [Rivals(registry, release, candidate) for candidate in candidates]
    watched = [_watch(registry, own, release, outcome, rivals) for outcome in release.study.outcomes]
    made = Report(district, study, watched)
    watching.cache(registry.db, district, study, basis, msgspec.json.encode(made))
    return made


def cached_reports(registry: Registry) -> list[Report]:
    """As they were last worked out, by any copy of the service. One of another release's is left out."""
    found = []
    with registry.db.read() as connection:
        for cached in watching.all_cached(connection):
            with suppress(msgspec.ValidationError):
                found.append(msgspec.json.decode(cached, type=Report))
    return found


def recent(registry: Registry, district: str, study: str, size: int) -> np.ndarray:
    with registry.db.read() as connection:
        return watching.recent(connection, district, study, size)


def _watch(
    registry: Registry, district: str | None, release: Release, outcome: str, rivals: list[Rivals]
) -> Watched:
    study, serving = release.study, registry.scoring_versions(release)[outcome]
    known = performance.known_outcomes(registry, district, study, outcome)
    rivals = [pair for pair in rivals if pair.outcome == outcome]
    stretches = [recent(registry, district, study.name, shadow.WINDOW)] if district and rivals else []
    return Watched(
        outcome,
        serving or None,
        _drifts(registry, district, release, serving) if district and serving else [],
        performance.of_served(registry, study, outcome, known),
        [pair.compare(stretches, known) for pair in rivals],
    )


def _drifts(registry: Registry, district: str, release: Release, version: str) -> list[Drift]:
    study, manifest = release.study, registry.manifest(version)
    ids = recent(registry, district, study.name, drift.WINDOW)
    with registry.db.read() as connection:
        rows = results.answers_of(connection, study, ids, records.c.current)
        scores = watching.scores(connection, rows["id"].to_numpy(), manifest.outcome)
    probability = scores["probability"].filter(pc.equal(scores["model_version"], version))
    return drift.drifts(manifest, check(study, rows), probability.to_numpy(zero_copy_only=False))


class Watcher:
    """Keeps the cached reports fresh, on a thread of its own, while it is entered."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.succeeded_at = time.time()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(5)

    def refresh(self) -> None:
        """One district's failure does not hold the others' figures back."""
        with self.registry.db.read() as connection:
            owners = {(row.district, row.study) for row in watching.owners(connection)}
        failed = False
        for district, study in sorted(owners | {(EVERYONE, study) for _, study in owners}):
            if self._stop.is_set():
                return
            try:
                report(self.registry, district, study)
            except Exception:
                failed = True
                log.exception("a model report failed", extra={"district": district, "study": study})
        if not failed:
            self.succeeded_at = time.time()

    def _run(self) -> None:
        worked = 0.0
        while not self._stop.wait(REST * max(worked, 1)):
            start = time.thread_time()
            try:
                self.refresh()
            except Exception:
                log.exception("watching the models failed, and will be tried again")
            worked = time.thread_time() - start
