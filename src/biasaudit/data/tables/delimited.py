"""CSV, TSV and text files."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from biasaudit.data.tables.header import SEARCHED_ROWS, tabulate, usual_width
from biasaudit.data.tables.table import FileOptions, Headings, Row, SharedCells, Table
from biasaudit.errors import InputError
from biasaudit.files import lines_of

_SEPARATORS = "\t;,|"


def read_delimited(source: str, text: str, suffix: str, options: FileOptions) -> Table:
    """Parses `text` with the separator that its first rows show."""
    _refuse_other_formats(source, text)
    csv.field_size_limit(2**31 - 1)
    separator, header = _find_separator(text, suffix, options.headings)
    keep_spaces = _offsets_count_spaces(header, options.headings)

    def parse(literal_quotes: bool) -> Table:
        return tabulate(source, _rows(source, text, separator, literal_quotes, keep_spaces), options.headings)

    if options.literal_quotes or separator != "\t" or '"' not in text:
        return parse(options.literal_quotes)
    # In a tab-separated file quotes may be part of the posts. Read as quoting, they would swallow rows.
    readings, problems = [], []
    for literal_quotes in (False, True):
        try:
            readings.append(parse(literal_quotes))
        except InputError as problem:
            problems.append(problem)
    if not readings:
        raise problems[0]
    if len(readings[0].columns) == 1 and len(readings[0].rows) != len(readings[-1].rows):
        raise InputError(
            f"{source} has one column, and quotation marks that span lines, so one post cannot be told from several. "
            "Save it as .csv or .jsonl."
        )
    return max(readings, key=lambda table: len(table.rows))


def _refuse_other_formats(source: str, text: str) -> None:
    if re.match(r"\s*__label__\S+ ", text):
        raise InputError(f"{source} is in fastText's format. Save it with the label and the text in two columns.")
    if "\0" in text[:4]:
        raise InputError(f"{source} is not UTF-8 text: it starts with null bytes. Save it as UTF-8.")


def _find_separator(text: str, suffix: str, headings: Headings | None) -> tuple[str, list[str]]:
    """The separator that reveals a header, with that header; or else the one that divides most rows alike."""
    lines = list(islice((line for line in lines_of(text) if line.strip()), SEARCHED_ROWS))
    for line in lines if headings else []:
        splits = {separator: next(csv.reader([line], delimiter=separator)) for separator in _SEPARATORS}
        for separator, cells in splits.items():
            if headings and len(cells) > 1 and len(headings.roles_in(cells)) > 1 and headings.match(cells):
                return separator, cells

    def rows_alike(separator: str) -> int:
        rows = list(csv.reader(lines, delimiter=separator))
        width = usual_width(map(len, rows))
        # In a text file, a comma with a space after it is prose.
        is_prose = suffix == ".txt" and separator != "\t" and any(cell[:1] == " " for row in rows for cell in row[1:])
        return 0 if width < 2 or is_prose else sum(len(row) == width for row in rows)

    best = max(_SEPARATORS, key=rows_alike)
    one_column = "," if suffix == ".csv" else "\t"
    return best if rows_alike(best) else one_column, []


def _offsets_count_spaces(header: list[str], headings: Headings | None) -> bool:
    """A rationale's offsets count a text's leading spaces, unless the header shows that every cell has one."""
    has_offsets = headings is not None and "rationale" in headings.roles_in(header)
    return has_offsets and not all(name.startswith(" ") for name in header[1:])


def _rows(source: str, text: str, separator: str, literal_quotes: bool, keep_spaces: bool) -> Iterator[Row]:
    reader = csv.reader(
        lines_of(text),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if literal_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=not keep_spaces,
        strict=True,
    )
    line, shared = 1, SharedCells()
    try:
        for cells in reader:
            yield Row(line, shared(cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{source}, line {line}: a quotation mark is not closed or not doubled ({error}). In quotes, write " as "".'
        ) from error
