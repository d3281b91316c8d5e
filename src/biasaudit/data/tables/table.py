"""A table as rows of strings, whatever format it came in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple


class Row(NamedTuple):
    line: int  # where it starts in its file, or the number of its record
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many of its cells are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: list[Row]
    header_line: int | None = None  # None where the format names the columns, or nothing does
    numbered: bool = False  # it has no header, so its columns are named 0, 1, ...
    left_out: dict[str, int] = field(default_factory=dict)  # rows, by reason
    nested_columns: frozenset[int] = frozenset()  # they hold lists or objects
    class_names: dict[int, dict[str, str]] = field(default_factory=dict)  # for a column of numbers, what each means


@dataclass(frozen=True)
class Headings:
    """How to recognise a table's header."""

    roles_in: Callable[[list[str]], set[str]]  # the roles that a row's cells would name
    required: frozenset[str]
    named_by_user: bool = False

    def match(self, cells: list[str]) -> bool:
        return self.required <= self.roles_in(cells)


@dataclass(frozen=True)
class FileOptions:
    headings: Headings | None  # None says that there is no header
    encoding: str | None = None  # None is UTF-8, for a file that has no setting for it
    sheet: str | None = None
    literal_quotes: bool = False
