"""How well a model's scores matched the outcomes that districts sent later."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow.compute as pc

from screenline import estimates
from screenline.estimates import Band, Estimate
from screenline.models.manifest import Manifest
from screenline.scoring.scorer import HIGH
from screenline.store.care import samples
from screenline.store.catalog import Catalog
from screenline.store.pipeline import results
from screenline.studies.checks import check
from screenline.studies.definition import Study
from screenline.studies.findings import REVIEW
from screenline.studies.readings import value_of
from screenline.usecases.watching.scopes import Scope

WINDOW = 20_000
VERSIONS = 5
SAMPLE = 500
"""How many of the latest records show which inputs a district measures."""


class LivePerformance(msgspec.Struct, frozen=True, kw_only=True):
    version: str
    outcomes: int
    """Of records that it scored. The figures are of those, but for `cases_flagged`."""
    cases: int
    not_scored: int
    known_before: int
    """Outcomes that were here before the model. If it was trained on them, the figures flatter it."""
    on_card: dict[str, float]
    auc: Estimate
    sensitivity: Estimate
    specificity: Estimate
    cases_flagged: Estimate
    """The share of all cases, scored or not, that the model or a rule flagged."""
    observed_to_expected: Estimate
    calibration_slope: Estimate
    calibration: list[Band]


@dataclass(frozen=True)
class Known:
    """Records whose outcome is known."""

    ids: np.ndarray
    case: np.ndarray
    received_at: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.ids[rows], self.case[rows], self.received_at[rows])


@dataclass(frozen=True)
class Verdicts:
    """What a model says of some records."""

    probability: np.ndarray
    """NaN where it gives no score."""
    high: np.ndarray
    flagged: np.ndarray

    @property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.probability)


def known_outcomes(scope: Scope, study: Study, outcome: str) -> Known:
    """In the order of the records' ids. A value that the study no longer allows is left out."""
    rows = scope.outcomes(study.name, outcome, WINDOW).sort_by("visit")
    definition, texts = study.outcomes[outcome], pc.dictionary_encode(rows["value"])
    levels = np.array([value_of(definition.observed, text) for text in texts.dictionary.to_pylist()])
    level = levels[texts.indices.to_numpy()]
    case = level >= (definition.case_level if definition.case_from is None else definition.case_from)
    return Known(rows["visit"].to_numpy(), case, rows["received_at"].to_numpy()).take(~np.isnan(level))


def of_served(catalog: Catalog, study: Study, outcome: str, known: Known) -> list[LivePerformance]:
    """From the stored results, for the latest versions that have any, the newest first."""
    with catalog.db.read() as connection:
        stored = samples.scores(connection, known.ids, outcome)
    served = pc.unique(stored["version"]).to_pylist()
    found = []
    newest_first = [model for model in reversed(catalog.versions(study.name)) if model.version in served]
    for model in newest_first[:VERSIONS]:
        rows = stored.filter(pc.equal(stored["version"], model.version))
        columns = (
            rows["probability"],
            pc.equal(rows["risk"], HIGH).fill_null(False),
            pc.greater_equal(rows["level"], REVIEW),
        )
        verdicts = Verdicts(*(column.to_numpy(zero_copy_only=False) for column in columns))
        theirs = known.take(known.ids.searchsorted(rows["visit"].to_numpy()))
        found.append(measure(catalog, model.version, theirs, verdicts))
    return found


def measure(catalog: Catalog, version: str, known: Known, verdicts: Verdicts) -> LivePerformance:
    manifest, scored = catalog.manifest(version), verdicts.scored
    y, probability, high = known.case[scored], verdicts.probability[scored], verdicts.high[scored]
    added_at = next(model.added_at for model in catalog.versions(manifest.study) if model.version == version)
    blank = _usually_blank(catalog, manifest, known.ids[scored][-SAMPLE:]) if _patterns(manifest) else []
    # Nurses give outcomes only of those who were flagged, and among those alone no case is ever missed.
    misses_would_show = (~verdicts.flagged).sum() >= estimates.FEWEST

    def of_everyone(estimate: Estimate) -> Estimate:
        return estimate if misses_would_show else estimates.TOO_FEW

    return LivePerformance(
        version=version,
        outcomes=len(y),
        cases=int(y.sum()),
        not_scored=len(scored) - len(y),
        known_before=int((known.received_at[scored] < np.datetime64(added_at.replace(tzinfo=None))).sum()),
        on_card=promised(manifest, blank),
        auc=of_everyone(estimates.area(y, probability)),
        sensitivity=of_everyone(estimates.share_true(high[y])),
        specificity=of_everyone(estimates.share_true(~high[~y])),
        cases_flagged=of_everyone(estimates.share_true(verdicts.flagged[known.case])),
        observed_to_expected=estimates.observed_to_expected(y, probability),
        calibration_slope=estimates.calibration_slope(y, probability),
        calibration=estimates.calibration_bands(y, probability),
    )


def on_card(manifest: Manifest) -> dict[str, float]:
    """The AUC and sensitivity that cross-validation on real records gave."""
    stated = manifest.metrics if manifest.origin == "trained" else {}
    return {name: stated[name] for name in ("auc", "sensitivity") if isinstance(stated.get(name), float)}


def promised(manifest: Manifest, blank: Collection[str]) -> dict[str, float]:
    """The same for records with these blanks. A district may be like any cohort, so the lowest is taken."""
    for pattern in _patterns(manifest):
        if set(pattern["without"]) == set(blank) and (cohorts := pattern["cohorts"].values()):
            return {
                "auc": min(cohort["auc"][0] for cohort in cohorts),
                "sensitivity": min(cohort["sensitivity"] for cohort in cohorts),
            }
    return on_card(manifest)


def _patterns(manifest: Manifest) -> list[dict[str, Any]]:
    """The card's figures for each set of blank inputs that it was tested with."""
    return manifest.metrics.get("patterns", []) if on_card(manifest) else []


def _usually_blank(catalog: Catalog, manifest: Manifest, visits: np.ndarray) -> list[str]:
    """The model's inputs that most of these visits lack."""
    study = catalog.serving(manifest.study).study
    with catalog.db.read() as connection:
        rows = results.answers_of(connection, study, visits)
    columns = check(study, rows).columns
    names = [read.name for read in manifest.inputs if read.name in columns]
    return [name for name in names if 2 * np.isnan(columns[name].value).sum() > len(rows)]
