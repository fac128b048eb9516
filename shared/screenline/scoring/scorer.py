"""Records in, results out: the one scoring step that every interface runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from screenline.models.inputs import model_inputs, require_fit
from screenline.models.model import RISKS, Model
from screenline.scoring import wording
from screenline.scoring.results import KEYS, NO_RISK, Results, Status
from screenline.studies.checks import Checked, check
from screenline.studies.definition import Study
from screenline.studies.findings import NONE, REVIEW, UNKNOWN, Problem, ProblemKind
from screenline.studies.requirements import lacking
from screenline.studies.row_lists import Items
from screenline.studies.rules import find

HIGH = RISKS.index("high")


@dataclass(frozen=True)
class Scorer:
    study: Study
    models: Mapping[str, Model]
    """By outcome. An outcome without one still gets its rules' flags."""
    demo: bool = False
    no_model: ProblemKind = "no_model"
    """The problem of an outcome that `models` lacks."""

    def __post_init__(self) -> None:
        for model in self.models.values():
            require_fit(model.manifest, self.study)

    def results(self, records: pa.RecordBatch) -> list[Results]:
        """As data, for each outcome."""
        return self._results(check(self.study, records), records)

    def score(self, records: pa.RecordBatch) -> pa.RecordBatch:
        """In words: a row for each record and outcome, in the records' order, led by the keys that they have."""
        return self.results_and_words(records)[1]

    def results_and_words(
        self, records: pa.RecordBatch, keys: Sequence[str] = KEYS, explained: bool = True
    ) -> tuple[list[Results], pa.RecordBatch]:
        """What `results` and `score` give, for the cost of one. `explained` is as in `wording.in_words`."""
        checked = check(self.study, records)
        leading = records.select([name for name in keys if records.schema.get_field_index(name) >= 0])
        results = self._results(checked, records)
        parts = [wording.in_words(self.study, one, checked.columns, leading, explained) for one in results]
        if len(parts) == 1:
            return results, parts[0]
        by_record = np.arange(len(parts) * len(records)).reshape(len(parts), -1).T.ravel()
        return results, pa.concat_batches(parts).take(by_record)

    def _results(self, checked: Checked, records: pa.RecordBatch) -> list[Results]:
        ruled, findings = find(self.study, checked.columns, records)
        return [self._of_outcome(outcome, checked, ruled, findings) for outcome in self.study.result_outcomes]

    def _of_outcome(self, outcome: str, checked: Checked, ruled: np.ndarray, findings: Items) -> Results:
        size, problems, model = len(ruled), checked.problems.copy(), self._model(outcome)
        inputs = tuple(read.name for read in model.manifest.inputs) if model else ()
        risk = np.full(size, NO_RISK, np.int8)
        probability, baseline = np.full(size, np.nan), np.full(size, np.nan)
        contributions = np.full((size, len(inputs)), np.nan)
        wanted = checked.eligible & ~checked.invalid

        if outcome and not model:
            assessed, mendable = np.zeros(size, bool), checked.undecided
            problems.add_where(wanted, Problem("only_synthetic" if outcome in self.models else self.no_model))
        else:
            assessed = wanted & ~lacking(self.study, checked, wanted, problems) & ~checked.undecided
            for name in checked.bounded.keys() & set(inputs):
                assessed &= ~checked.bounded[name]
            mendable = checked.undecided | (checked.eligible & ~assessed)
        if model:
            x, assessed = model_inputs(model.manifest, replace(checked, eligible=assessed), problems)
            mendable |= problems.having(self._opens_work)
        if model and len(rows := np.flatnonzero(assessed)):
            prediction = model.predict(x[rows])
            if not np.isfinite(prediction.probability).all():
                raise FloatingPointError(f"model {model.version} gave a probability that is not a number")
            risk[rows], probability[rows] = prediction.risk, prediction.probability
            baseline[rows], contributions[rows] = prediction.baseline, prediction.contributions
            if model.manifest.origin == "synthetic":
                problems.add(rows, Problem("demo_only"))

        status = np.full(size, Status.NOT_SCORED, np.int8)
        status[assessed] = Status.SCORED if outcome else Status.CHECKED
        status[~checked.eligible] = Status.NOT_ELIGIBLE
        status[checked.invalid] = Status.INVALID
        without_rules = np.where(assessed, NONE, UNKNOWN).astype(np.int8)
        without_rules[risk == HIGH] = REVIEW
        level = np.maximum(ruled, without_rules)
        return Results(
            outcome=outcome,
            study_version=self.study.version,
            model_version=model.version if model else None,
            inputs=inputs,
            level=level,
            opens_work=(level >= REVIEW) | mendable,
            status=status,
            findings=findings,
            problems=problems.items(),
            risk=risk,
            probability=probability,
            baseline=baseline,
            contributions=contributions,
        )

    def _opens_work(self, found: Problem) -> bool:
        """Whether the model's reason to give no score needs a person."""
        # A file of format 1 was written when such a value always opened work, so it may have no rule for one.
        is_unguarded = self.study.format == 1 and found.kind in ("beyond_training", "unseen_choice")
        return is_unguarded or found.kind in ("missing", "no_inputs")

    def _model(self, outcome: str) -> Model | None:
        model = self.models.get(outcome)
        return model if model and (self.demo or model.manifest.origin != "synthetic") else None
