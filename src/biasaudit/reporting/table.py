"""A table that both a page and a spreadsheet can show."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.auditing.measurement import Measurement


@dataclass(frozen=True)
class Number:
    """A number with its interval, and how to write it."""

    value: float | None
    interval: Sequence[float] | None = None
    form: str = ".3f"
    remark: str = ""

    @classmethod
    def of(cls, measurement: Measurement, form: str | None = None) -> "Number":
        remark = "too few" if measurement.too_few and measurement.value is not None else ""
        return cls(measurement.value, measurement.interval, form or measurement.metric.form, remark)

    @property
    def text(self) -> str:
        return "undefined" if self.value is None else format(self.value, self.form)

    @property
    def range(self) -> str:
        return " to ".join(format(end, self.form) for end in self.interval or ())


_SUFFIXES = ("", " low", " high", " remark")
Cell = Number | str | int | float | None


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def csv(self) -> str:
        """A measure takes four columns. The byte-order mark tells spreadsheets that this is UTF-8."""
        widths = [4 if any(isinstance(row[at], Number) for row in self.rows) else 1 for at in range(len(self.header))]
        header = [
            name + suffix for name, width in zip(self.header, widths, strict=True) for suffix in _SUFFIXES[:width]
        ]
        buffer = io.StringIO()
        writer = csv.writer(buffer)
        writer.writerow(map(_inert, header))
        for row in self.rows:
            writer.writerow(
                _inert(part) for cell, width in zip(row, widths, strict=True) for part in _parts(cell)[:width]
            )
        return "\ufeff" + buffer.getvalue()


def _parts(cell: Cell) -> list[object]:
    if isinstance(cell, Number):
        return [cell.value, *(cell.interval or ("", "")), cell.remark]
    return [cell, None, None, None]


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if risky else value
