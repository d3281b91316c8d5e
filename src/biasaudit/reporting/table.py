"""A table that both a page and a spreadsheet can show."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.auditing.result import AuditResult


@dataclass(frozen=True)
class Measure:
    """A number with its interval, and how to write it."""

    value: float | None
    interval: Sequence[float] | None = None
    form: str = ".3f"
    remark: str = ""

    @classmethod
    def of(cls, result: AuditResult, key: str, form: str = ".3f") -> "Measure":
        value = result.metrics.get(key)
        return cls(value, result.intervals.get(key), form, "too few" * (key in result.too_few and value is not None))

    @property
    def text(self) -> str:
        return "undefined" if self.value is None else format(self.value, self.form)

    @property
    def range(self) -> str:
        return " to ".join(format(end, self.form) for end in self.interval or ())


Cell = Measure | str | int | float | None


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def csv(self) -> str:
        """A measure takes four columns. The byte-order mark tells spreadsheets that this is UTF-8."""
        measured = [any(isinstance(row[column], Measure) for row in self.rows) for column in range(len(self.header))]
        buffer = io.StringIO()
        writer = csv.writer(buffer)
        suffixes = {False: [""], True: ["", " low", " high", " remark"]}
        writer.writerow(_inert(n + s) for n, wide in zip(self.header, measured, strict=True) for s in suffixes[wide])
        for row in self.rows:
            writer.writerow(_inert(p) for cell, wide in zip(row, measured, strict=True) for p in _parts(cell, wide))
        return "\ufeff" + buffer.getvalue()


def _parts(cell: Cell, wide: bool) -> list[object]:
    if isinstance(cell, Measure):
        return [cell.value, *(cell.interval or ("", "")), cell.remark]
    return [cell, *[None] * 3 * wide]


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if risky else value
