"""One person's explanation as HTML: a whole page, and the pieces that other pages reuse.

The pieces need no script, style attribute or stylesheet, so they work under a strict content security policy.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa
from markupsafe import Markup

from screenline.models.inputs import model_inputs
from screenline.models.model import Model
from screenline.scoring import wording
from screenline.scoring.questions import Outlook, ask, askable
from screenline.scoring.results import Results
from screenline.scoring.scorer import Scorer
from screenline.studies.checks import Checked, check
from screenline.studies.definition import Study
from screenline.studies.findings import findings_in, problems_in
from screenline.studies.row_lists import RowLists
from screenline.studies.rules import is_abnormal

MOST_BARS = 8
"""On each side. The smaller contributions share the last bar."""
DECIMALS = 3
"""A contribution that would be shown as 0 gets no bar."""
PROTECTS, RAISES = "Protects", "Raises risk"
ABNORMAL = "Not normal, though the model does not count it as a risk"
Record = Mapping[str, Any]
"""A person's fields, as canonical text."""


@dataclass(frozen=True)
class View:
    """Another library's account of the same prediction."""

    title: str
    note: str
    contributions: dict[str, float]


Views = Callable[[Study, Model, np.ndarray], Sequence[View]]


def chart(study: Study, record: Record, contributions: Mapping[str, float], caption: str = "") -> Markup:
    """A table with a bar for each answer, what protects coming first."""
    columns = _check(study, record).columns

    def phrase(name: str) -> str:
        if name not in columns:  # The study has changed since this result.
            return name
        distinct, [index] = wording.phrases(study, name, columns[name], np.array([0]))
        return distinct[index]

    def heading_of(name: str, value: float) -> str:
        if value > 0:
            return RAISES
        return ABNORMAL if name in columns and is_abnormal(study, name, columns)[0] else PROTECTS

    groups: dict[str, list[str]] = {PROTECTS: [], RAISES: []}
    for name, value in sorted(contributions.items(), key=lambda item: -abs(item[1])):
        if round(value, DECIMALS):
            groups.setdefault(heading_of(name, value), []).append(name)

    sides = {}
    for heading, names in groups.items():
        rest = names[MOST_BARS - 1 :] if len(names) > MOST_BARS else []
        bars = [(phrase(name), contributions[name]) for name in names if name not in rest]
        if rest:
            bars.append((f"{len(rest)} other answers together", sum(contributions[name] for name in rest)))
        sides[heading] = bars
    longest = max((abs(value) for bars in sides.values() for _, value in bars), default=1)
    return _render("chart", sides=sides, longest=longest, caption=caption or "What each answer contributes")


def what_if(outlook: Outlook) -> Markup:
    """The question to ask next, and a table of what each answer would give."""
    return _render("what_if", outlook=outlook)


def page(
    scorer: Scorer, records: pa.RecordBatch, views: Views | None = None, notes: Sequence[str] = ()
) -> str:
    """A self-contained page for these visits of one person."""
    visits = []
    for place, record in enumerate(records.to_pylist()):
        results, words = scorer.results_and_words(records.slice(place, 1))
        pairs = zip(words.to_pylist(), results, strict=True)
        visits.append((record, [_section(scorer, record, result, found, views) for result, found in pairs]))
    return _render("explanation", study=scorer.study, visits=visits, notes=notes)


def _section(
    scorer: Scorer, record: Record, result: dict[str, Any], found: Results, views: Views | None
) -> dict[str, Any]:
    study, outcome = scorer.study, found.outcome
    findings = findings_in(result["findings"])
    section = result | {
        "label": study.outcome_label(outcome) if outcome else "result",
        "alerts": wording.alerts(study, findings),
        "notes": wording.notes(study, findings),
        "problem": wording.problems(study, problems_in(found.problems.json[0].as_py()), for_staff=True),
    }
    # Beside an urgent finding, a chance could only reassure.
    if result["flag"] == "urgent" and result["risk"] != "high":
        return section
    if outcome in askable(scorer) and result["status"] != "invalid" and result["flag"] != "urgent":
        section["what_if"] = what_if(ask(scorer, {name: record.get(name) for name in study.fields}, outcome))
    if result["status"] == "scored":
        model, contributions = scorer.models[outcome], dict(result["contributions"])
        x, _ = model_inputs(model.manifest, _check(study, record), RowLists(1))
        section |= {
            "manifest": model.manifest,
            "score": result["baseline"] + sum(contributions.values()),
            "chart": chart(study, record, contributions),
            "views": [
                (view, chart(study, record, view.contributions, view.title))
                for view in (views(study, model, x[0]) if views else ())
            ],
        }
    return section


def _check(study: Study, record: Record) -> Checked:
    return check(
        study, pa.record_batch({name: pa.array([record.get(name)], pa.string()) for name in study.fields})
    )


def _percent(probability: float) -> str:
    """Never 0% or 100%, which no model can know."""
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else f"{probability:.0%}"


def _signed(value: float) -> str:
    return f"{value:+.{DECIMALS}f}".replace("-", "−")


def _render(name: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(f"{name}.html").render(values))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"percent": _percent, "signed": _signed}
