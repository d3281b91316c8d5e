"""A table file as numbered rows of strings. Every row is read, or the file is refused."""

import csv
import io
import sys
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from biasaudit.data.labels import plain_name
from biasaudit.errors import InputError, first_line, listed
from biasaudit.files import parse_json, parse_json_lines, read_text

Row = tuple[int, list[str]]  # the line it starts on, and its cells
IsHeader = Callable[[list[str]], bool]

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
_SEPARATORS = "\t;,|"
_HEADER_SEARCH_ROWS = 30


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: list[Row]
    numbered: bool = False  # it has no header, so its columns are named 0, 1, ...
    spaced_header: bool = False  # a space follows each separator


@dataclass(frozen=True)
class Dialect:
    encoding: str = "utf-8"
    literal_quotes: bool = False
    keep_spaces: bool = False  # after a separator


def read_rows(path: Path, is_header: IsHeader | None, dialect: Dialect) -> Table:
    """Rows above the first that `is_header` accepts are titles. Without `is_header`, columns are numbered from 0."""
    suffix = path.suffix.lower()
    if suffix in {".json", ".jsonl", ".ndjson"}:
        return _from_json(path, read_text(path, dialect.encoding))
    if suffix == ".xlsx":
        return _from_workbook(path, is_header)
    if suffix == ".parquet":
        return _from_parquet(path)
    if suffix in {".xls", ".ods", ".gz", ".zip"}:
        raise InputError(f"Cannot read {path}: {suffix} files are not supported. Save it as one of {listed(SUFFIXES)}.")
    return _from_delimited(path, read_text(path, dialect.encoding), is_header, dialect)


def read_columns(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), encoding: str = "utf-8"
) -> list[tuple[int, dict[str, str]]]:
    """For a table with fixed headings: each row's line, and its cells by heading. An absent optional one is empty."""
    table = read_rows(path, lambda cells: set(required) <= set(map(plain_name, cells)), Dialect(encoding))
    names = [plain_name(column) for column in table.columns]
    if not set(required) <= set(names) or not table.rows:
        raise InputError(f"{path} needs rows under the headings {listed(required)}. It has {listed(table.columns)}.")
    if repeated := [name for name in (*required, *optional) if names.count(name) > 1]:
        raise InputError(f"{path} has several columns named {listed(repeated)}. Keep one.")
    return [
        (line, {name: cells[names.index(name)] if name in names else "" for name in (*required, *optional)})
        for line, cells in table.rows
    ]


def rows_in_memory(source: Any, name: str) -> Table:
    """A DataFrame, a Hugging Face dataset or a list of dicts."""
    if hasattr(source, "to_dict") and hasattr(source, "notna"):
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if not isinstance(source, Iterable):
        raise InputError(f"Cannot read a {type(source).__name__}. Give a path, a DataFrame or a Hugging Face dataset.")
    # A dataset stores its classes as numbers.
    classes = {
        key: kind.names for key, kind in (getattr(source, "features", None) or {}).items() if hasattr(kind, "names")
    }
    records = (
        {**row, **{key: dict(enumerate(names)).get(row[key]) for key, names in classes.items()}} if classes else row
        for row in source
    )
    return _from_records(name, list(enumerate(records, 1)))


def _from_delimited(path: Path, text: str, is_header: IsHeader | None, dialect: Dialect) -> Table:
    def promise(separator: str) -> tuple[bool, int]:
        lines = islice(io.StringIO(text, newline=""), _HEADER_SEARCH_ROWS)
        rows = [row for line in lines for row in csv.reader([line], delimiter=separator) if len(row) > 1]
        return bool(is_header and any(map(is_header, rows))), max(Counter(map(len, rows)).values(), default=0)

    csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    separator = max(_SEPARATORS, key=promise)
    tables, problems = [], []
    for literal in [True] if dialect.literal_quotes else [False, True] if separator == "\t" else [False]:
        try:
            tables.append(_tabulate(path, _split(path, text, separator, literal, dialect.keep_spaces), is_header))
        except InputError as problem:
            problems.append(problem)
    if not tables:
        raise problems[0]
    # In a tab-separated file quotes may be part of the posts; read as quoting, they would swallow rows.
    return max(tables, key=lambda table: len(table.rows))


def _split(path: Path, text: str, separator: str, literal_quotes: bool, keep_spaces: bool) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if literal_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=not keep_spaces,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{path}, line {line}: a quotation mark is not closed or not doubled ({error}). In quotes, write " as "".'
        ) from error


def _tabulate(path: Path, numbered: Iterable[Row], is_header: IsHeader | None) -> Table:
    rows = [(line, cells) for line, cells in numbered if any(cell.strip() for cell in cells)]
    if not rows:
        raise InputError(f"{path} is empty. Check data.path.")
    header = None
    if is_header is None:
        columns = [str(position) for position in range(len(rows[0][1]))]
    else:
        top = [cells for _, cells in rows[:_HEADER_SEARCH_ROWS]]
        # A title may be one word, "Comment", so a wider header is preferred.
        header = max(filter(is_header, top), key=lambda cells: sum(map(bool, cells)) > 1, default=None)
        if header is None:  # The caller says which column it misses, and lists these.
            width = Counter(map(len, top)).most_common(1)[0][0]
            return Table(str(path), next(cells for cells in top if len(cells) == width), [])
        columns = [name.strip() for name in header]
        # Files joined end to end repeat their header.
        rows = [(line, cells) for line, cells in rows[top.index(header) :] if cells != header]
        while not columns[-1]:
            columns.pop()
    for line, cells in rows:
        if len(cells) < len(columns) or any(cell.strip() for cell in cells[len(columns) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells where the table has {len(columns)} columns. "
                "Mend or remove the row; a text that holds the separator needs quotes."
            )
    spaced = header is not None and all(name.startswith(" ") for name in header[1:])
    return Table(str(path), columns, rows, numbered=header is None, spaced_header=spaced)


def _from_json(path: Path, text: str) -> Table:
    # Numbers stay as written, so that long ids keep their digits.
    options: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": lambda _: None}
    if not text.strip():
        raise InputError(f"{path} is empty. Check data.path.")
    if text.lstrip().startswith("["):
        records = list(enumerate(parse_json(text, path, **options), 1))
    else:
        records = parse_json_lines(text, path, **options)
    return _from_records(str(path), records)


def _from_parquet(path: Path) -> Table:
    import pyarrow.parquet

    try:
        return _from_records(str(path), list(enumerate(pyarrow.parquet.read_table(path).to_pylist(), 1)))
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet ({first_line(error)}). Save it again.") from error


def _from_records(source: str, records: list[tuple[int, Any]]) -> Table:
    for number, record in records:
        if not isinstance(record, Mapping):
            raise InputError(f'{source}, record {number}: expected an object such as {{"text": ..., "label": ...}}.')
    columns = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [(number, [_cell(record.get(key)) for key in columns]) for number, record in records]
    return Table(source, list(map(str, columns)), [row for row in rows if any(map(str.strip, row[1]))])


def _from_workbook(path: Path, is_header: IsHeader | None) -> Table:
    import openpyxl

    try:
        sheets = openpyxl.load_workbook(path, data_only=True).worksheets
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} as a workbook ({first_line(error)}). Save it again.") from error
    grids = [[[_cell(value) for value in row] for row in sheet.values] for sheet in sheets]
    tables = [_tabulate(path, enumerate(grid, 1), is_header) for grid in grids if any(map(any, grid))]
    filled = [table for table in tables if table.rows]
    if len(filled) > 1:
        raise InputError(f"{path} has {len(filled)} sheets of posts. Save the one to use as a file of its own.")
    return (filled or tables or [Table(str(path), [], [])])[0]


def _cell(value: object) -> str:
    # JSON can hold half of a surrogate pair, where a post was cut inside an emoji; no tokenizer accepts one.
    value = value.tolist() if hasattr(value, "tolist") else value
    return "" if value is None else str(value).encode(errors="replace").decode()
