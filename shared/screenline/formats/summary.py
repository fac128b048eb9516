"""What a reading found. It is stored with the upload, so it holds no patient's answer."""

import msgspec

from screenline.formats.words import tidy


class Origin(msgspec.Struct, frozen=True):
    """Which column became a field or a key, in which unit, and why in that one."""

    field: str
    column: str
    unit: str = ""
    why: str = ""

    def __str__(self) -> str:
        return f'{self.field} from "{self.column}"' + (f" in {self.unit} ({self.why})" if self.unit else "")


class Summary(msgspec.Struct):
    received: int = 0
    """The number of records."""
    skipped: dict[str, int] = {}
    """How many rows or entries are no record, by cause."""
    registry: str = ""
    columns: list[Origin] = []
    missing: dict[str, list[str]] = {}
    """The fields that have no column, each with the nearest headers."""
    repeated_ids: int = 0
    """How many records have the id and date of an earlier one."""
    has_ids: bool = False
    has_subjects: bool = False
    has_dates: bool = False
    notes: list[str] = []
    """All that the user should be told, in sentences."""

    def skip(self, cause: str, count: int = 1) -> None:
        if count:
            self.skipped[cause] = self.skipped.get(cause, 0) + int(count)

    @property
    def absent_keys(self) -> list[str]:
        """The optional keys that no record has, which its results leave out."""
        had = {"subject_id": self.has_subjects, "observed_at": self.has_dates}
        return [key for key, given in had.items() if not given]

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def listed(items: list[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def quoted(headers: list[str]) -> str:
    return listed([f'"{tidy(header[:80])}"' for header in headers])
