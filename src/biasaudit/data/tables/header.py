"""Finding a table's header among its first rows, and checking the rows below it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from biasaudit.data.labels import plain_name
from biasaudit.data.tables.table import Headings, Row, Table
from biasaudit.errors import InputError

SEARCHED_ROWS = 30
# A column with no more values than this holds labels or other categories.
_MOST_CATEGORIES = 20
_SAMPLED_ROWS = 2000


def tabulate(source: str, all_rows: Iterable[Row], headings: Headings | None) -> Table:
    """Makes a table of the rows below the header. Under a header that is not recognised it has no rows."""
    parsed = list(all_rows)
    rows = [row for row in parsed if not row.is_empty]
    if not rows:
        raise InputError(f"{source} is empty. Check the path.")
    left_out = {"empty": len(parsed) - len(rows)}
    place = None if headings is None else _find_header(rows, headings)
    if place is None:
        width = usual_width(len(row.cells) for row in rows[:SEARCHED_ROWS])
        full_rows = [row for row in rows[:SEARCHED_ROWS] if len(row.cells) == width]
        first = next((row for row in full_rows if row.filled > 1), full_rows[0])
        if headings is not None and not _starts_the_data(first, rows, headings):
            return Table(source, [cell.strip() for cell in first.cells], [], header_line=first.line)
        _check_widths(source, rows, width)
        return Table(source, [str(column) for column in range(width)], rows, numbered=True, left_out=left_out)

    header, below = rows[place], rows[place + 1 :]
    columns = [name.strip() for name in header.cells]
    while not columns[-1]:
        columns.pop()
    # Files joined end to end repeat their header.
    body = [row for row in below if row.cells != header.cells]
    _check_widths(source, body, len(columns))
    left_out |= {"above the header": place, "repeating the header": len(below) - len(body)}
    return Table(source, columns, body, header_line=header.line, left_out=left_out)


def usual_width(widths: Iterable[int]) -> int:
    """The most common width. A tie goes to the wider, since titles are narrow."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def holds_a_category(row: Row, column: int, rows: Sequence[Row]) -> bool:
    """Whether the row's cell is one of a few values that recur in its column."""
    others = [other.cells for other in rows[:_SAMPLED_ROWS] if other.cells != row.cells]
    values = {plain_name(cells[column]) for cells in others if len(cells) == len(row.cells)}
    return len(values) <= _MOST_CATEGORIES and plain_name(row.cells[column]) in values - {""}


def _find_header(rows: list[Row], headings: Headings) -> int | None:
    """A post may read "Comment", so a match counts only if the rows above it could not be part of the table."""
    top = rows[:SEARCHED_ROWS]
    several_columns = usual_width(row.filled for row in top) > 1
    for place, row in enumerate(top):
        if not headings.match(row.cells) or (several_columns and row.filled == 1):
            continue
        unmistakable = headings.named_by_user or len(headings.roles_in(row.cells)) > 1
        under_titles = all(above.filled < row.filled for above in top[:place])
        if unmistakable and under_titles:
            return place
        if (unmistakable or under_titles) and not _is_data(row, rows):
            return place
    return None


def _is_data(row: Row, rows: list[Row]) -> bool:
    return any(holds_a_category(row, column, rows) for column in range(len(row.cells)))


def _starts_the_data(row: Row, rows: list[Row], headings: Headings) -> bool:
    # "utterance,toxic" is a header, even above labels that read toxic.
    if "label" in headings.roles_in(row.cells) and not any(" " in cell.strip() for cell in row.cells):
        return False
    return _is_data(row, rows)


def _check_widths(source: str, rows: list[Row], width: int) -> None:
    for line, cells in rows:
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells where the table has {width} columns. "
                "Mend or remove the row; a text that holds the separator needs quotes."
            )
