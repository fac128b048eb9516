"""Records in, results out: the one scoring step that every interface runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.models.inputs import model_inputs, require_fit
from screenline.models.model import RISKS, Model
from screenline.scoring.reasons import reasons
from screenline.studies.checks import Checked, check
from screenline.studies.columns import Remarks
from screenline.studies.definition import Study
from screenline.studies.rules import FLAGS, REVIEW, UNKNOWN, fire

STATUSES = ("scored", "not_scored", "not_eligible", "invalid")
PROBLEMS = ("invalid", "not_scored")
"""The statuses of a problem row, which someone could fix and send again."""
KEYS = ("record_id", "subject_id", "observed_at")
RESULT = pa.schema(
    {
        "outcome": pa.string(),
        "flag": pa.string(),
        "status": pa.string(),
        "risk": pa.string(),
        "probability": pa.float64(),
        "alerts": pa.string(),
        "reasons": pa.string(),
        "problem": pa.string(),
        "model_version": pa.string(),
        "study_version": pa.string(),
        "baseline": pa.float64(),
        "contributions": pa.map_(pa.string(), pa.float64()),
    }
)
NO_MODEL = "there is no model: train one with `screenline train {study} FILE -o DIR`"
ONLY_SYNTHETIC = (
    "the only model is synthetic and scores only under --demo: "
    "train a real one with `screenline train {study} FILE -o DIR`"
)


@dataclass(frozen=True)
class Scorer:
    study: Study
    models: Mapping[str, Model]
    """By outcome. An outcome without one still gets its rules' flags."""
    demo: bool = False
    no_model: str = NO_MODEL

    def __post_init__(self) -> None:
        for model in self.models.values():
            require_fit(model.manifest, self.study)

    def score(self, records: pa.RecordBatch) -> pa.RecordBatch:
        """One result for each record and outcome, in the records' order, led by the keys that they have."""
        checked = check(self.study, records)
        level, alerts = fire(self.study, checked.columns, records)
        keys = records.select([name for name in KEYS if name in records.schema.names])
        schema = pa.schema([*keys.schema, *RESULT])
        parts = [
            pa.record_batch(keys.columns + self._results(outcome, checked, level, alerts), schema=schema)
            for outcome in self.study.outcomes
        ]
        if len(parts) == 1:
            return parts[0]
        by_record = np.arange(len(parts) * len(records)).reshape(len(parts), -1).T.ravel()
        return pa.concat_batches(parts).take(by_record)

    def _results(self, outcome: str, checked: Checked, level: np.ndarray, alerts: pa.Array) -> list[pa.Array]:
        size, problems = len(level), checked.problems.copy()
        scored, found = self._predict(outcome, checked, problems)
        if not scored.all():
            place = pa.array(scored.cumsum() - 1, mask=~scored)
            found = {name: values.take(place) for name, values in found.items()}
        flag = np.maximum(level, np.where(scored, 0, UNKNOWN))
        if "risk" in found:
            high = pc.equal(found["risk"], "high").fill_null(False).to_numpy(zero_copy_only=False)
            flag = np.maximum(flag, high * REVIEW)
        status = np.where(checked.invalid, 3, np.where(checked.eligible, ~scored, 2))
        found |= {
            "outcome": pa.repeat(outcome, size),
            "flag": pa.array(FLAGS).take(flag),
            "status": pa.array(STATUSES).take(status),
            "alerts": alerts,
            "problem": problems.joined(),
            "study_version": pa.repeat(self.study.version, size),
        }
        if model := self._model(outcome):
            found["model_version"] = pa.repeat(model.version, size)
        return [found[field.name] if field.name in found else pa.nulls(size, field.type) for field in RESULT]

    def _model(self, outcome: str) -> Model | None:
        model = self.models.get(outcome)
        return model if model and (self.demo or model.manifest.origin != "synthetic") else None

    def _predict(
        self, outcome: str, checked: Checked, problems: Remarks
    ) -> tuple[np.ndarray, dict[str, pa.Array]]:
        """Which rows have a score, and the model's columns for those rows alone."""
        model = self._model(outcome)
        if model is None:
            why = ONLY_SYNTHETIC if outcome in self.models else self.no_model
            problems.add(
                np.flatnonzero(checked.eligible & ~checked.invalid), why.format(study=self.study.name)
            )
            return np.zeros(problems.size, bool), {}
        x, scored = model_inputs(model.manifest.inputs, checked, problems)
        if not len(rows := np.flatnonzero(scored)):
            return scored, {}
        prediction = model.predict(x[rows])
        if not np.isfinite(prediction.probability).all():
            raise FloatingPointError(f"model {model.version} gave a probability that is not a number")
        if model.manifest.origin == "synthetic":
            problems.add(rows, "demo only: the model is synthetic, so this score says nothing about a person")
        columns = {read.name: checked.columns[read.name] for read in model.manifest.inputs}
        return scored, {
            "risk": pa.array(RISKS).take(prediction.risk),
            "probability": pa.array(prediction.probability),
            "reasons": reasons(self.study, columns, rows, prediction.contributions),
            "baseline": pa.repeat(float(prediction.baseline), len(rows)),
            "contributions": named_contributions(list(columns), prediction.contributions),
        }


def named_contributions(names: Sequence[str], contributions: np.ndarray) -> pa.MapArray:
    rows, width = contributions.shape
    keys = pa.array(names).take(np.tile(np.arange(width, dtype=np.int32), rows))
    offsets = np.arange(rows + 1, dtype=np.int32) * np.int32(width)
    return pa.MapArray.from_arrays(offsets, keys, contributions.ravel())
