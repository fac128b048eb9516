"""Reads a labelled file and scores it, by the code that serves."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from screenline.errors import Refused
from screenline.formats.mapping import Mapping, load_mapping
from screenline.formats.readers.opening import Sources
from screenline.formats.reading import read
from screenline.models.inputs import model_inputs
from screenline.models.model import Model
from screenline.scoring.offline import scorer_for
from screenline.scoring.results import Results
from screenline.scoring.scorer import HIGH, Scorer
from screenline.studies.checks import check, expected
from screenline.studies.columns import Column
from screenline.studies.definition import Study
from screenline.studies.loading import load_study
from screenline.studies.rules import find
from screenline.training.bins import counts_in_bins
from screenline.training.recipe import recipe_of
from screenline.validation.unscored import causes

Models = str | Path | Model | Sequence[str | Path | Model] | None
SAME_FILE = 0.03
"""The share of its counts by which a file may differ from one that a model was fitted on, and be taken for it."""


@dataclass(frozen=True)
class Cohort:
    """A file's records, with their labels for one outcome and what its model makes of them. It is never stored."""

    study: Study
    model: Model
    columns: dict[str, Column]
    person: np.ndarray
    """Rows that bear one person's id share a number."""
    label: np.ndarray
    """The index of the observed choice, or 0 and 1 for an outcome that is observed as a score. NaN if unknown."""
    unreadable_labels: int
    rule_level: np.ndarray
    """The highest level that a rule reached."""
    served: Results
    x: np.ndarray
    """The model's inputs."""
    probability: np.ndarray
    risk: np.ndarray
    """With `probability`, as served, or as a recalibration would change them."""

    @property
    def outcome(self) -> str:
        return self.model.manifest.outcome

    @property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.label)

    @property
    def case(self) -> np.ndarray:
        return self.label >= self.study.outcomes[self.outcome].case_level

    @property
    def high(self) -> np.ndarray:
        return self.risk == HIGH

    @property
    def tested(self) -> np.ndarray:
        """The rows that the model can be judged on."""
        return self.labelled & self.served.scored

    def counts(self) -> tuple[tuple[int, ...], ...]:
        return counts_in_bins(self.model.manifest.inputs, self.x[self.labelled])

    def was_fitted_on(self) -> bool:
        """Whether the model was fitted on these rows, in any order or format. A part of them is not recognised.

        Optional inputs are not compared, so that the same rows with fewer columns are recognised too.
        """
        manifest = self.model.manifest
        required = [place for place, read in enumerate(manifest.inputs) if not read.accepts_blank]

        def compared(counts: Sequence[Sequence[int]]) -> np.ndarray:
            return np.concatenate([counts[place] for place in required] or counts)

        all_training_rows = [read.spread.counts if read.spread else () for read in manifest.inputs]
        ours = compared(self.counts())
        return any(
            np.abs(ours - theirs).sum() < SAME_FILE * theirs.sum()
            for theirs in map(compared, (all_training_rows, *manifest.fitted_files))
        )


def read_cohorts(
    study: str | Path | Study,
    file: Sources,
    mapping: str | Path | Mapping | None,
    model: Models,
    outcomes: Sequence[str],
    demo: bool,
) -> tuple[list[Cohort], list[str], list[str]]:
    """A cohort for each outcome that can be judged, why each other one cannot, and the reader's notes.

    An outcome that is asked for by name must be one that can be judged.
    """
    study = study if isinstance(study, Study) else load_study(study)
    if not study.outcomes:
        raise Refused(f"{study.name} has only rules, so it has no model to measure")
    for name in outcomes:
        recipe_of(study, name)  # Refuses a name that is no outcome.
    models = [model] if isinstance(model, str | Path | Model) else model or []
    scorer = scorer_for(study, models, demo)
    mapping = load_mapping(mapping) if isinstance(mapping, str | Path) else mapping
    with read(study.with_outcomes(), file, mapping) as reading:
        if not reading.summary.received:
            raise Refused("the file has a header but no records")
        records = next(reading.batches(reading.summary.received))

    cohorts, refusals = [], []
    for served in scorer.results(records):
        if served.outcome in (outcomes or study.outcomes):
            try:
                cohorts.append(_cohort(scorer, records, served))
            except Refused as refusal:
                refusals.append(refusal)
    if refusals and (outcomes or not cohorts):
        hints = dict.fromkeys(refusal.hint for refusal in refusals if refusal.hint)
        raise Refused("; ".join(map(str, refusals)), hint=" ".join(hints))
    return cohorts, [f"Left out, as {refusal}." for refusal in refusals], reading.summary.notes


def _cohort(scorer: Scorer, records: pa.RecordBatch, served: Results) -> Cohort:
    study, outcome = scorer.study, served.outcome
    model = scorer.models.get(outcome)
    if model is None:
        raise Refused(f"{study.name} ships no model for {outcome}", hint="Give a bundle with --model.")
    if served.model_version is None:
        raise Refused(
            f"the model for {outcome} is synthetic", hint="Give another with --model, or add --demo."
        )

    checked = check(study.with_outcomes(), records)
    label, definition = checked.columns[outcome].value, study.outcomes[outcome]
    unknown = np.isnan(label)
    if records[outcome].null_count == len(records):
        raise Refused(
            f"no column holds the outcome {outcome}",
            hint=f'Give its column that header, or write {outcome} = "HEADER" under [columns] in a mapping.',
        )
    if unknown.all():
        raise Refused(f"no label for {outcome} can be read: each must be {expected(definition.observed)}")
    if not (served.scored & ~unknown).any():
        why = "; ".join(f"{cause} ({count:,})" for cause, count in causes(study, served, ~unknown).items())
        raise Refused(f"the model for {outcome} scores none of the labelled records: {why}")
    if definition.case_from is not None:
        label = np.where(unknown, np.nan, label >= definition.case_from)

    # Checked again without the labels, as an unreadable label would make its row invalid.
    checked = check(study, records)
    return Cohort(
        study=study,
        model=model,
        columns=checked.columns,
        person=_people(records),
        label=label,
        unreadable_labels=int(unknown.sum()) - records[outcome].null_count,
        rule_level=find(study, checked.columns, records)[0],
        served=served,
        x=model_inputs(model.manifest, checked, checked.problems)[0],
        probability=served.probability,
        risk=served.risk,
    )


def _people(records: pa.RecordBatch) -> np.ndarray:
    """By the person's id, or else by the record's, which in many registers names a person too."""
    subject, record = (
        pc.dictionary_encode(records[name], null_encoding="encode").indices.to_numpy()
        for name in ("subject_id", "record_id")
    )
    has_subject = records["subject_id"].is_valid().to_numpy(zero_copy_only=False)
    return np.where(has_subject, subject, len(records) + record)
