"""Reading a table from a file of any format. Every row is read or counted as left out, or the file is refused."""

from collections.abc import Sequence
from pathlib import Path

from biasaudit.data.labels import plain_name
from biasaudit.data.tables.delimited import read_delimited
from biasaudit.data.tables.records import read_json, read_parquet
from biasaudit.data.tables.table import FileOptions, Headings, Table
from biasaudit.data.tables.workbook import read_workbook
from biasaudit.errors import InputError, listed
from biasaudit.files import read_text

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
_UNSUPPORTED = (".xls", ".ods", ".zip", ".tar", ".bz2", ".xz", ".zst", ".arrow", ".feather", ".pkl")


def format_of(path: Path) -> str:
    """The suffix that tells the format: .csv for posts.CSV and for posts.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_file(path: Path, options: FileOptions) -> Table:
    """Reads a table with the reader that its suffix calls for."""
    suffix = format_of(path)
    if suffix in _UNSUPPORTED:
        raise InputError(f"Cannot read {path}: {suffix} files are not supported. Save it as one of {listed(SUFFIXES)}.")
    if suffix == ".xlsx":
        return read_workbook(path, options)
    if suffix == ".parquet":
        return read_parquet(path)
    text = read_text(path, options.encoding)
    if suffix in {".json", ".jsonl", ".ndjson"}:
        return read_json(str(path), text, suffix)
    return read_delimited(str(path), text, suffix, options)


def read_columns(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[tuple[int, dict[str, str]]]:
    """Reads a table with fixed headings into each row's line and cells. An absent optional column is empty."""
    known = (*required, *optional)
    headings = Headings(lambda cells: set(map(plain_name, cells)) & set(known), frozenset(required))
    table = read_file(path, FileOptions(headings, encoding, sheet))
    names = [plain_name(column) for column in table.columns]
    if not set(required) <= set(names) or not table.rows:
        raise InputError(f"{path} needs rows under the headings {listed(required)}. It has {listed(table.columns)}.")
    if repeated := [name for name in known if names.count(name) > 1]:
        raise InputError(f"{path} has several columns named {listed(repeated)}. Keep one.")
    return [
        (line, {name: cells[names.index(name)] if name in names else "" for name in known})
        for line, cells in table.rows
    ]
