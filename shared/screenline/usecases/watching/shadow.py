"""Compares a candidate with the serving model. It only reads, so a broken candidate harms nothing."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline import estimates
from screenline.care.access import Caller
from screenline.errors import NotFound, Unavailable
from screenline.estimates import TOO_FEW, Estimate
from screenline.logs import cause
from screenline.models.model import RISKS
from screenline.scoring.results import KEYS
from screenline.scoring.scorer import HIGH, Scorer
from screenline.store.care import samples
from screenline.store.catalog import Catalog, Deployment
from screenline.store.pipeline import results
from screenline.studies.findings import REVIEW
from screenline.usecases.context import Context
from screenline.usecases.pipeline.rescoring import visits_to_rescore
from screenline.usecases.watching.performance import Known, LivePerformance, Verdicts, known_outcomes, measure
from screenline.usecases.watching.scopes import Scope

WINDOW = 5_000
CHANGES = ("newly_flagged", "no_longer_flagged", "gain_a_score", "lose_their_score")
FIGURES = ("AUC", "sensitivity", "specificity")
NO_RISK = len(RISKS)

log = logging.getLogger(__name__)


class Shadow(msgspec.Struct, frozen=True, kw_only=True):
    version: str
    failure: str | None = None
    records: int = 0
    newly_flagged: int = 0
    no_longer_flagged: int = 0
    """With `newly_flagged`, what would change on the worklist. A rule's flag stands under either model."""
    gain_a_score: int = 0
    lose_their_score: int = 0
    agreement: Estimate = TOO_FEW
    """The share with the same risk level, of the records that both score."""
    candidate: LivePerformance | None = None
    serving: LivePerformance | None = None
    auc_gain: Estimate = TOO_FEW
    """The candidate's AUC less the serving model's, on the outcomes of records that both score."""

    def workload(self) -> str:
        if not self.records:
            return "No record is stored yet, so its workload cannot be shown."
        added = (self.newly_flagged - self.no_longer_flagged) / self.records
        return (
            f"Of {self.records:,} stored records it would newly flag {self.newly_flagged:,} and no longer flag "
            f"{self.no_longer_flagged:,}: {100 * added:+.1f} flags for each 100 records. "
            f"{self.lose_their_score:,} would lose their score, and {self.gain_a_score:,} would gain one."
        )

    def described(self) -> str:
        lines = {name.replace("_", " "): f"{getattr(self, name):,}" for name in ("records", *CHANGES)}
        lines["same risk level"] = f"{self.agreement}"
        for role, model in {"serving": self.serving, "candidate": self.candidate}.items():
            if model:
                lines[f"{role} model"] = f"{model.version}, on {model.outcomes:,} outcomes"
                lines |= {f"  {role} {name}": f"{getattr(model, name.lower())}" for name in FIGURES}
        lines["AUC gain"] = f"{self.auc_gain}"
        if self.candidate and self.candidate.known_before:
            lines["caution"] = (
                f"the candidate came after {self.candidate.known_before:,} of these outcomes; "
                "if it was trained on them, its figures flatter it"
            )
        return "\n".join(f"{name}: {text}" for name, text in lines.items())


@dataclass(frozen=True)
class Opinion(Verdicts):
    risk: np.ndarray
    """An index into `RISKS`, or `NO_RISK`."""


@dataclass(frozen=True)
class Rivals:
    catalog: Catalog
    deployment: Deployment
    candidate: str

    @property
    def outcome(self) -> str:
        return self.catalog.manifest(self.candidate).outcome

    @property
    def serving(self) -> str:
        """Empty where no model scores."""
        return self.catalog.scoring_versions(self.deployment).get(self.outcome, "")

    def compare(self, batches: Iterable[np.ndarray], known: Known) -> Shadow:
        """On these batches of visits, and on the known outcomes. A failure is reported, not raised."""
        try:
            return msgspec.structs.replace(self._on_records(batches), **self._on_outcomes(known))
        except Unavailable:
            raise
        except Exception as error:
            log.exception(
                "shadow model %s failed", self.candidate, extra={"study": self.deployment.study.name}
            )
            return Shadow(version=self.candidate, failure=cause(error))

    def differences(self, ids: np.ndarray) -> pa.RecordBatch:
        """Those of these records that one model would flag and the other would not."""
        ids, old, new = self._opinions(ids)
        columns = {"id": ids, "change": np.where(new.flagged, "newly flagged", "no longer flagged")}
        for name, opinion in {"serving": old, "candidate": new}.items():
            columns[f"{name}_risk"] = pa.array([*RISKS, None]).take(opinion.risk)
            columns[f"{name}_probability"] = pa.array(opinion.probability, mask=~opinion.scored)
        return pa.record_batch(columns).filter(old.flagged != new.flagged)

    def _on_records(self, batches: Iterable[np.ndarray]) -> Shadow:
        counts: Counter[str] = Counter()
        for ids, old, new in map(self._opinions, batches):
            rows = {
                "newly_flagged": new.flagged & ~old.flagged,
                "no_longer_flagged": old.flagged & ~new.flagged,
                "gain_a_score": new.scored & ~old.scored,
                "lose_their_score": old.scored & ~new.scored,
                "both": old.scored & new.scored,
                "alike": old.scored & (old.risk == new.risk),
            }
            counts.update({name: int(these.sum()) for name, these in rows.items()}, records=len(ids))
        agreement = estimates.share(counts.pop("alike", 0), counts.pop("both", 0))
        return msgspec.structs.replace(Shadow(version=self.candidate, agreement=agreement), **counts)

    def _on_outcomes(self, known: Known) -> dict[str, object]:
        ids, old, new = self._opinions(known.ids)
        known, both = known.take(known.ids.searchsorted(ids)), old.scored & new.scored
        return {
            "candidate": measure(self.catalog, self.candidate, known, new),
            "serving": measure(self.catalog, self.serving, known, old) if self.serving else None,
            "auc_gain": estimates.area_gain(known.case[both], new.probability[both], old.probability[both]),
        }

    def _opinions(self, ids: np.ndarray) -> tuple[np.ndarray, Opinion, Opinion]:
        """Those of the records that are current, and what the serving model and the candidate say of them."""
        study = self.deployment.study
        with self.catalog.db.read() as connection:
            rows = results.answers_of(connection, study, ids)

        def opinion(version: str) -> Opinion:
            models = {self.outcome: self.catalog.model(version)} if version else {}
            found = next(
                one for one in Scorer(study, models, demo=True).results(rows) if one.outcome == self.outcome
            )
            risk = np.where(found.scored, found.risk, NO_RISK)
            return Opinion(found.probability, risk == HIGH, found.level >= REVIEW, risk)

        return rows["_visit"].to_numpy(), opinion(self.serving), opinion(self.candidate)


def compare_on_all_records(
    context: Context, study: str, version: str, progress: Callable[[int], object]
) -> Shadow:
    """Of every district. `progress` is told how many have been compared."""
    rivals = Rivals(context.catalog, context.catalog.serving(study), version)

    def batches() -> Iterator[np.ndarray]:
        done = 0
        for ids in visits_to_rescore(context, study, everything=True):
            yield ids
            done += len(ids)
            progress(done)

    return rivals.compare(
        batches(), known_outcomes(Scope(context.db, None), rivals.deployment.study, rivals.outcome)
    )


def export_differences(context: Context, caller: Caller, study: str, version: str) -> pa.RecordBatch:
    """The caller's recent records that a shadow model would flag differently, with their keys."""
    deployment = context.catalog.serving(study)
    if version not in context.catalog.shadows(deployment):
        raise NotFound(f"{study} has no shadow model of that version")
    ids = Scope(context.db, caller).recent(study, WINDOW)
    rows = Rivals(context.catalog, deployment, version).differences(ids)
    with context.db.read() as connection:
        keys = samples.keys_of(connection, rows["id"].to_numpy())
    rows = rows.take(pc.index_in(keys["visit"], rows["id"])).drop_columns(["id"])
    context.note_reading(
        caller, "shadow differences exported", f"{study} {version}", keys["visit"].to_pylist()
    )
    return pa.record_batch([*keys.select(KEYS).columns, *rows.columns], [*KEYS, *rows.schema.names])
