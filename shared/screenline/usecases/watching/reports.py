"""All that is known of a study's models in a district. It is worked out again only when something changed."""

from contextlib import suppress

import msgspec
import pyarrow.compute as pc

from screenline.care.access import Caller
from screenline.store.care import samples
from screenline.store.catalog import Catalog, Deployment
from screenline.store.pipeline import health, results
from screenline.studies.checks import check
from screenline.usecases.context import Context
from screenline.usecases.watching import drift, performance, shadow
from screenline.usecases.watching.drift import Drift
from screenline.usecases.watching.performance import LivePerformance
from screenline.usecases.watching.scopes import Scope
from screenline.usecases.watching.shadow import Rivals, Shadow

FORMAT = 2
"""Raise it when a report's fields or methods change, so that the cached ones are made anew."""
EVERYONE = "(all)"
"""Stands for the districts together, whose outcomes may be enough when each one's are too few."""


class OutcomeReport(msgspec.Struct, frozen=True):
    outcome: str
    serving: str | None
    drift: list[Drift]
    performance: list[LivePerformance]
    shadows: list[Shadow]


class Report(msgspec.Struct, frozen=True):
    district: str
    study: str
    outcomes: list[OutcomeReport]


def report(catalog: Catalog, district: str, study: str) -> Report:
    deployment, own = catalog.serving(study), None if district == EVERYONE else district
    candidates, serving = catalog.shadows(deployment), catalog.scoring_versions(deployment)
    with catalog.db.read() as connection:
        basis = samples.basis(connection, own, study, FORMAT, deployment.id, serving, candidates)
        if cached := samples.cached(connection, district, study, basis):
            return msgspec.json.decode(cached, type=Report)
    scope = Scope(catalog.db, Caller.operator(own) if own else None)
    made = Report(district, study, _of_outcomes(catalog, scope, deployment))
    with catalog.db.write(durable=False) as connection:
        samples.cache(connection, district, study, basis, msgspec.json.encode(made))
    return made


class DistrictReport(Report, frozen=True):
    unacknowledged_urgent_age_seconds: float | None


def overview(context: Context, caller: Caller, only: str | None = None) -> list[DistrictReport]:
    """For each study that the caller has records of. Only a whole district's figures are cached."""
    catalog, scope = context.catalog, Scope(context.db, caller)
    if only:
        catalog.serving(only)

    def of_study(study: str) -> DistrictReport:
        if scope.limited:
            outcomes = _of_outcomes(catalog, scope, catalog.serving(study))
        else:
            outcomes = report(catalog, caller.district, study).outcomes
        since = scope.urgent_since(study)
        return DistrictReport(
            caller.district, study, outcomes, health.age(context.now(), since) if since else None
        )

    return [of_study(study) for study in scope.studies() if only in (None, "", study)]


def cached_reports(catalog: Catalog) -> list[Report]:
    """As they were last worked out, by any copy of the service. One of another release's is left out."""
    found = []
    with catalog.db.read() as connection:
        for cached in samples.all_cached(connection):
            with suppress(msgspec.ValidationError):
                found.append(msgspec.json.decode(cached, type=Report))
    return found


def subjects(catalog: Catalog) -> list[tuple[str, str]]:
    """Each district and study that has records, and each such study for `EVERYONE`."""
    with catalog.db.read() as connection:
        owners = {(row.district, row.study) for row in samples.owners(connection)}
    return sorted(owners | {(EVERYONE, study) for _, study in owners})


def _of_outcomes(catalog: Catalog, scope: Scope, deployment: Deployment) -> list[OutcomeReport]:
    rivals = [Rivals(catalog, deployment, candidate) for candidate in catalog.shadows(deployment)]
    return [_of_outcome(catalog, scope, deployment, outcome, rivals) for outcome in deployment.study.outcomes]


def _of_outcome(
    catalog: Catalog, scope: Scope, deployment: Deployment, outcome: str, rivals: list[Rivals]
) -> OutcomeReport:
    study, serving = deployment.study, catalog.scoring_versions(deployment)[outcome]
    known = performance.known_outcomes(scope, study, outcome)
    rivals = [pair for pair in rivals if pair.outcome == outcome]
    visits = [scope.recent(study.name, shadow.WINDOW)] if scope.caller and rivals else []
    return OutcomeReport(
        outcome,
        serving or None,
        _drifts(catalog, scope, deployment, serving) if scope.caller and serving else [],
        performance.of_served(catalog, study, outcome, known),
        [pair.compare(visits, known) for pair in rivals],
    )


def _drifts(catalog: Catalog, scope: Scope, deployment: Deployment, version: str) -> list[Drift]:
    study, manifest = deployment.study, catalog.manifest(version)
    ids = scope.recent(study.name, drift.WINDOW)
    with catalog.db.read() as connection:
        rows = results.answers_of(connection, study, ids)
        scores = samples.scores(connection, rows["_visit"].to_numpy(), manifest.outcome)
    probability = scores["probability"].filter(pc.equal(scores["version"], version))
    return drift.drifts(manifest, check(study, rows), probability.to_numpy(zero_copy_only=False))
