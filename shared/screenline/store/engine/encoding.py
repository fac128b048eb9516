"""How answers, results and lists of ids are held in the database."""

import json
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from screenline.scoring.results import NO_RISK, Results
from screenline.studies.definition import Study
from screenline.studies.row_lists import FEW, Items

_decode_answers = msgspec.json.Decoder(list[dict[str, str]]).decode


def answer_names(study: Study) -> list[str]:
    return [*study.fields, "assumed"]


def pack_answers(records: pa.RecordBatch, names: Iterable[str]) -> pa.Array:
    """A JSON object for each record. Keys are sorted and blanks left out, so equal answers give equal text."""
    members = [pa.repeat("", len(records))]
    for name in sorted(names):
        if records[name].null_count < len(records):
            distinct = pc.dictionary_encode(records[name])
            spelled = [f',"{name}":{json.dumps(text)}' for text in distinct.dictionary.to_pylist()]
            members.append(pa.array(spelled, pa.string()).take(distinct.indices))
    joined = pc.binary_join_element_wise(*members, "", null_handling="replace")
    return pc.binary_join_element_wise("{", pc.ascii_ltrim(joined, ","), "}", "")


def unpack_answers(answers: pa.Array) -> pa.RecordBatch:
    """A column for each name that any of them has."""
    if len(answers) <= FEW:
        decoded = _decode_answers(f"[{','.join(answers.to_pylist())}]")
        return pa.RecordBatch.from_struct_array(pa.array(decoded, None if decoded else pa.struct([])))
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(answers)], answers), "\n")[0].as_buffer()
    whole = pyarrow.json.ReadOptions(use_threads=False, block_size=lines.size + 1)
    table = pyarrow.json.read_json(pa.BufferReader(lines), whole)
    texts = pa.schema(dict.fromkeys(table.schema.names, pa.string()))
    if table.schema != texts:  # Arrow took a field's texts for dates.
        table = pyarrow.json.read_json(pa.BufferReader(lines), whole, pyarrow.json.ParseOptions(texts))
    return table.combine_chunks().to_batches()[0]


def with_answers(rows: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
    """Fetched rows, with a column for each named answer in place of `answers`."""
    rest, answers = rows.drop_columns(["answers"]), unpack_answers(rows["answers"])
    found = dict(zip(answers.schema.names, answers.columns, strict=True))
    blank = pa.nulls(len(rows), pa.string())
    named = [found.get(name, blank) for name in names]
    return pa.record_batch(rest.columns + named, rest.schema.names + names)


def pack_results(results: Results) -> pa.RecordBatch:
    """As rows of the `results` table, less the revision and the deployment."""
    size, unscored = len(results.level), ~results.scored
    numbers = np.column_stack([results.baseline, results.contributions]).astype("<f8")
    offsets = np.arange(size + 1, dtype=np.int32) * np.int32(numbers.shape[1] * 8)
    explanation = pa.Array.from_buffers(
        pa.binary(), size, [None, pa.py_buffer(offsets), pa.py_buffer(numbers)]
    )
    return pa.record_batch(
        {
            "outcome": pa.repeat(results.outcome, size),
            "with_model": pa.repeat(results.model_version is not None, size),
            "level": pa.array(results.level, pa.int8()),
            "opens_work": results.opens_work,
            "status": pa.array(results.status, pa.int8()),
            "risk": pa.array(results.risk, pa.int8(), mask=unscored),
            "probability": pa.array(results.probability, mask=unscored),
            "findings": results.findings.json,
            "problems": results.problems.json,
            "explanation": pc.if_else(unscored, None, explanation),
        }
    )


def unpack_results(
    rows: pa.RecordBatch, study: Study, version: str | None, inputs: tuple[str, ...]
) -> Results:
    """From rows of one outcome, which this version of the study and of the model made."""
    numbers = np.full((len(rows), 1 + len(inputs)), np.nan)
    packed = b"".join(rows["explanation"].drop_null().to_pylist())
    explained = rows["explanation"].is_valid().to_numpy(zero_copy_only=False)
    numbers[explained] = np.frombuffer(packed, "<f8").reshape(-1, 1 + len(inputs))
    return Results(
        outcome=rows["outcome"][0].as_py(),
        study_version=study.version,
        model_version=version,
        inputs=inputs,
        level=rows["level"].to_numpy(),
        opens_work=rows["opens_work"].to_numpy(zero_copy_only=False),
        status=rows["status"].to_numpy(),
        findings=Items.from_json(rows["findings"]),
        problems=Items.from_json(rows["problems"]),
        risk=rows["risk"].fill_null(NO_RISK).to_numpy(),
        probability=rows["probability"].to_numpy(zero_copy_only=False),
        baseline=numbers[:, 0],
        contributions=numbers[:, 1:],
    )


def pack_ids(ids: Sequence[int] | np.ndarray) -> bytes:
    return np.asarray(ids, "<i8").tobytes()


def unpack_ids(packed: bytes) -> np.ndarray:
    return np.frombuffer(packed, "<i8")
