"""How records and people are told apart."""

import pyarrow as pa
import pyarrow.compute as pc


def scope_to_file(records: pa.RecordBatch, file_hash: str) -> pa.RecordBatch:
    """A row's number names it only within its file, so the file's hash joins such a record's source."""
    if not records["numbered"].true_count:
        return records
    scoped = pc.binary_join_element_wise(records["source"], file_hash, "#")
    source = pc.if_else(records["numbered"], scoped, records["source"])
    return records.set_column(records.schema.get_field_index("source"), "source", source)


def registry_of(source: str) -> str:
    """A source without any file's hash: what a subject's id belongs to."""
    return source.partition("#")[0]


def person(study: str, source: str, record_id: str, subject_id: str | None) -> str:
    """What a person's flags share. Without a subject's id, the record's id has to stand for her."""
    return f"{subject_id}\t{registry_of(source)}" if subject_id else f"{record_id}\t{source}\t{study}"
