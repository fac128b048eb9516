"""Sets what was found beside what the paper printed: on a page, and in CSV files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from screenline.training.pages.page import Block, Table, cell
from screenline.training.reproduce.figures import Cell, Figures, Finding, Summary, middle
from screenline.training.reproduce.protocol import Printed

LONG = ["outcome", "table", "row", "column", "ours", "paper", "gap", *Summary._fields[1:]]


@dataclass(frozen=True)
class Findings:
    """Of one outcome."""

    outcome: str
    printed: Printed
    rows_used: str
    sections: dict[str, list[Finding]]

    @property
    def tables(self) -> list[Figures]:
        return [
            found for section in self.sections.values() for found in section if isinstance(found, Figures)
        ]

    def long(self) -> Iterator[dict[str, Any]]:
        """A record for each number."""
        for table in self.tables:
            for row, cells in table.rows.items():
                for column, value in cells.items():
                    if not isinstance(ours := middle(value), str):
                        paper = self.printed.get(table.name, {}).get(row, {}).get(column)
                        where = {"outcome": self.outcome, "table": table.name, "row": row, "column": column}
                        gap = {} if paper is None else {"paper": paper, "gap": ours - paper}
                        yield (
                            where
                            | {"ours": ours}
                            | gap
                            | (value._asdict() if isinstance(value, Summary) else {})
                        )


def blocks(findings: list[Finding], printed: Printed) -> Iterator[Block]:
    for found in findings:
        if isinstance(found, Figures):
            yield from _beside(found, printed.get(found.name, {})) if found.shown else ()
        elif found:
            yield found


def _beside(table: Figures, printed: dict[str, dict[str, int | float]]) -> Iterator[Block]:
    """The paper's row stands under ours. Its rows that we have none for come last."""
    rows: list[list[str]] = []
    for name in {**table.rows, **printed}:
        if name in table.rows:
            rows.append([name, *(_spell(table.rows[name].get(column), table) for column in table.columns)])
        if name in printed:
            rows.append([f"{name} (paper)", *(cell(printed[name].get(column)) for column in table.columns)])
    yield Table([table.corner, *table.columns], rows)
    if printed and printed == table.rows:
        yield "Every figure equals the paper's."


def _spell(value: Cell | None, table: Figures) -> str:
    if not isinstance(value, Summary):
        return cell(value)
    if table.spread == "deviation":
        return f"{cell(value.mean)} ±\N{NO-BREAK SPACE}{cell(value.deviation)}"
    low, high = (value.low, value.high) if table.spread == "interval" else (value.least, value.most)
    return f"{cell(value.mean)} ({low:.2f}\N{WORD JOINER}–\N{WORD JOINER}{high:.2f})"


def long_table(everything: list[Findings]) -> pd.DataFrame:
    return pd.DataFrame([record for findings in everything for record in findings.long()], columns=LONG)


def write_tables(everything: list[Findings], folder: Path) -> None:
    _write(long_table(everything), folder / "figures.csv")
    for findings in everything:
        for table in findings.tables:
            rows = [
                {table.corner: name} | {key: middle(value) for key, value in row.items()}
                for name, row in table.rows.items()
            ]
            _write(pd.DataFrame(rows), folder / findings.outcome / (re.sub(r"\W+", "-", table.name) + ".csv"))


def _write(frame: pd.DataFrame, path: Path) -> None:
    """A name from a study file must not become a formula in a spreadsheet."""

    def text(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    path.parent.mkdir(parents=True, exist_ok=True)
    frame.map(text).rename(columns=text).to_csv(path, index=False, float_format="%.6g")
