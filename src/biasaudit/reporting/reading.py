"""How the data was read, in sentences."""

from collections.abc import Iterator, Sequence

from biasaudit.data.reading import Reading, TableReading
from biasaudit.errors import listed

TABLES_NAMED = 3


def describe_reading(
    reading: Reading, labels: Sequence[str], toxic_labels: Sequence[str], most: int | None = None
) -> Iterator[str]:
    """Says which columns were used, which labels count as toxic, and which rows and files were left out.

    No list has more than `most` names.
    """
    yield from (_describe_table(table, most) for table in reading.tables[:TABLES_NAMED])
    if others := reading.tables[TABLES_NAMED:]:
        yield f"Also read {listed((table.file_name for table in others), most)}."
    if reading.unread_files:
        yield f"Files not read, since their names give no split: {listed(reading.unread_files, most)}."
    sides = []
    if labels:
        harmless = [label for label in labels if label not in toxic_labels]
        sides = [
            f"Toxic labels: {listed(toxic_labels, most) or 'none'}.",
            f"Harmless: {listed(harmless, most) or 'none'}.",
        ]
    left_out = ", ".join(f"{rows:,} {reason}" for reason, rows in reading.left_out.items())
    yield " ".join([*sides, f"Rows left out: {left_out or 'none'}."])


def _describe_table(table: TableReading, most: int | None) -> str:
    header = ""
    if table.numbered:
        header = ", with no header"
    elif table.header_line is not None:
        header = f", under the header on line {table.header_line}"
    roles = ", ".join(f"{role} from {heading!r}" for role, heading in table.columns.items())
    for role, headings in [("groups", table.group_columns), ("slices", table.slice_columns)]:
        roles += f", {role} from {listed(headings, most)}" if headings else ""
    unused = f" Not used: {listed(table.unused_columns, most)}." if table.unused_columns else ""
    return f"Read {table.rows:,} rows of {table.source}{header}: {roles}.{unused}"
