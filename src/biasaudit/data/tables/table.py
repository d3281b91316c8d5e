"""A table as rows of strings, whatever format it came in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeVar

from biasaudit.errors import InputError

Meaning = TypeVar("Meaning")
_WIDE = 7
_CELLS_REMEMBERED = 2**14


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


class SharedCells:
    """Makes equal cells one object. In a wide table most are 0.0 or the like, and each would take 50 bytes."""

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}

    def __call__(self, cells: list[str]) -> list[str]:
        if len(cells) < _WIDE:
            return cells
        if len(self._seen) > _CELLS_REMEMBERED:
            self._seen.clear()
        cells[:] = map(self._seen.setdefault, cells, cells)
        return cells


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
        cells, meanings = self.cells(column), list[Meaning]()
        recur = 2 * len(set(cells[:_CELLS_REMEMBERED])) < len(cells[:_CELLS_REMEMBERED])
        try:
            for meaning in map(cache(meaning_of) if recur else meaning_of, cells):
                meanings.append(meaning)
        except InputError as refusal:
            line = self.rows[len(meanings)].line
            raise InputError(f"{self.source}, line {line}, column {self.columns[column]!r}: {refusal}") from None
        return meanings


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
