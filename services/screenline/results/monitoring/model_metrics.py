"""The cached reports as metrics. A figure that has too few records behind it has no series."""

from collections.abc import Iterator

from screenline.estimates import Estimate, Interval
from screenline.results.monitoring.metric_names import Metric, Sample
from screenline.store.catalog import Catalog
from screenline.usecases.watching.performance import LivePerformance
from screenline.usecases.watching.reports import EVERYONE, OutcomeReport, cached_reports
from screenline.usecases.watching.shadow import CHANGES, Shadow

Labels = tuple[str, ...]
FIGURES = {
    "auc": Metric.LIVE_AUC,
    "sensitivity": Metric.LIVE_SENSITIVITY,
    "specificity": Metric.LIVE_SPECIFICITY,
    "observed_to_expected": Metric.LIVE_OBSERVED_TO_EXPECTED_RATIO,
    "calibration_slope": Metric.LIVE_CALIBRATION_SLOPE,
}


def samples(catalog: Catalog) -> Iterator[Sample]:
    for report in cached_reports(catalog):
        for report_of_outcome in report.outcomes:
            where = report.district, report.study, report_of_outcome.outcome
            yield from _drift(where, report_of_outcome)
            for performance in report_of_outcome.performance:
                yield from _performance((*where, performance.version), performance)
            for shadow in report_of_outcome.shadows:
                yield from _shadow((*where, shadow.version), shadow)


def _drift(where: Labels, report_of_outcome: OutcomeReport) -> Iterator[Sample]:
    for drift in report_of_outcome.drift:
        if drift.psi is not None and drift.threshold is not None:
            labels = (*where, report_of_outcome.serving or "", drift.name)
            yield Metric.DRIFT_PSI, labels, drift.psi
            yield Metric.DRIFT_THRESHOLD_PSI, labels, drift.threshold


def _performance(labels: Labels, performance: LivePerformance) -> Iterator[Sample]:
    yield Metric.LIVE_OUTCOMES, labels, performance.outcomes
    for name, value in performance.on_card.items():
        yield Metric[f"PROMISED_{name.upper()}"], labels, value
    for name, metric in FIGURES.items():
        yield from _estimate(metric, labels, getattr(performance, name))


def _shadow(labels: Labels, shadow: Shadow) -> Iterator[Sample]:
    yield Metric.SHADOW_FAILING, labels, float(shadow.failure is not None)
    yield from _estimate(Metric.SHADOW_AGREEMENT_RATIO, labels, shadow.agreement)
    yield from _estimate(Metric.SHADOW_AUC_GAIN, labels, shadow.auc_gain)
    if labels[0] != EVERYONE:
        yield Metric.SHADOW_RECORDS, labels, shadow.records
        for change in CHANGES:
            yield Metric.SHADOW_CHANGES, (*labels, change), getattr(shadow, change)


def _estimate(metric: Metric, labels: Labels, estimate: Estimate) -> Iterator[Sample]:
    if isinstance(estimate, Interval):
        for bound in estimate.__struct_fields__:
            yield metric, (*labels, bound), getattr(estimate, bound)
