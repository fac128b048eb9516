"""The files of one request."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from screenline.errors import Refused
from screenline.formats.mapping import Mapping, parse_mapping
from screenline.store.engine.database import Database

MAPPING_BYTES = 1_000_000


@dataclass(frozen=True)
class MappingFile:
    name: str
    """The source of its records. It is empty for a clerk's choices about a file that has no mapping."""
    text: str

    def __post_init__(self) -> None:
        if self.name and not re.fullmatch(r"\w[\w .()-]{0,99}", self.name):
            raise Refused("a mapping's name has up to 100 letters, digits, spaces, dots and hyphens")
        if len(self.text) > MAPPING_BYTES:
            raise Refused(f"a mapping file may have up to {MAPPING_BYTES:,} bytes")
        parse_mapping(self.text, self.name)

    @property
    def parsed(self) -> Mapping:
        return parse_mapping(self.text, self.name)


@dataclass
class SentFiles:
    files: list[IO[bytes]]
    mapping: MappingFile | None = None
    """What to read them with."""
    name: str = ""
    """What the sender called them."""
    study_is_sure: bool = False
    """Set for a pull, whose few records may show little of the study."""
    source_is_sure: bool = False
    """The sender has said which clinic or register they are from."""

    @property
    def source(self) -> str:
        return self.mapping.name if self.mapping else ""

    @property
    def size(self) -> int:
        return sum(file.seek(0, os.SEEK_END) - file.seek(0) for file in self.files)

    @cached_property
    def digest(self) -> str:
        digests = []
        for file in self.files:
            file.seek(0)
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
            file.seek(0)
        return " ".join(digests)

    def file_hash(self, db: Database, district: str) -> str:
        """The same for the same bytes in one district. It tells nothing of them."""
        return db.digest("file", district, self.digest).hex()[:16]
