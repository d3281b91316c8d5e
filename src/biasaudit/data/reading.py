"""How the data was read, so that its user can check it."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class TableReading:
    source: str
    rows: int
    header_line: int | None
    numbered: bool  # it has no header
    columns: dict[str, str]  # headings, by role
    unused_columns: tuple[str, ...]
    group_columns: tuple[str, ...] = ()
    slice_columns: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        return self.source.rpartition("/")[2]


@dataclass(frozen=True)
class Reading:
    tables: tuple[TableReading, ...] = ()
    left_out: dict[str, int] = field(default_factory=dict)  # rows, by reason
    unread_files: tuple[str, ...] = ()

    def leaving_out(self, reason: str, rows: int) -> "Reading":
        return replace(self, left_out={**self.left_out, reason: rows}) if rows else self
