"""A table as rows of strings, whatever format it came in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from biasaudit.errors import InputError

Meaning = TypeVar("Meaning")


class Row(NamedTuple):
    line: int  # where it starts in its file, or the number of its record
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many of its cells are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))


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

    def cells(self, column: int) -> list[str]:
        """A column from top to bottom, with its classes by name where the file names them."""
        cells = [row.cells[column] for row in self.rows]
        return [names.get(cell, cell) for cell in cells] if (names := self.class_names.get(column)) else cells

    def parse(self, column: int, meaning_of: Callable[[str], Meaning]) -> list[Meaning]:
        """What each cell of a column means. The message of a cell that is refused gets its line."""
        cells, meanings = self.cells(column), {}
        for cell in dict.fromkeys(cells):
            try:
                meanings[cell] = meaning_of(cell)
            except InputError as refusal:
                where = f"{self.source}, line {self.rows[cells.index(cell)].line}, column {self.columns[column]!r}"
                raise InputError(f"{where}: {refusal}") from None
        return list(map(meanings.__getitem__, cells))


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
